# Other hosts.  `make filters` builds the tools that only read and write files, which run on any
# 64-bit little-endian Linux: `make filters CC=aarch64-linux-gnu-gcc`.

ALL_CPPFLAGS += -include src/lib/base/compat.h

FILTERS = batdump batrev fdatadiff fdatamerge lbrmap
# These name x86-64's registers and system calls, and no filter uses them.
TRACING = $(addprefix src/lib/proc/,sleep.c tracee.c tripwire.c)
LEFT_OUT = $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),,$(TRACING))

.PHONY: filters syntax syntax-filters

filters: $(addprefix $(BIN)/,$(FILTERS) perf2fdata)

# Whether all would compile, which takes the libraries' headers alone.
syntax: SOURCES = $(foreach part,lib cli $(TOOLS),$(call sources_of,$(part)))
syntax-filters: SOURCES = \
	$(filter-out $(LEFT_OUT),$(foreach part,lib cli $(FILTERS),$(call sources_of,$(part))))
syntax syntax-filters:
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -fsyntax-only $(filter %.c,$(SOURCES))

# Zydis 3 has no encoder and another decoder, and would fail with pages of errors.
$(foreach part,lib cli $(TOOLS),$(call objects_of,$(part))): | $(BUILD)/zydis-is-new

$(BUILD)/zydis-is-new:
	@mkdir -p $(@D)
	@echo '_Static_assert(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) >= 4, "Zydis is too old");' | \
		$(CC) $(CPPFLAGS) $(CFLAGS) -include Zydis/Zydis.h -fsyntax-only -x c - || { \
		echo 'Zydis 4.0 or later is needed: run "make deps", or build it from source and' \
			'give its place in CPPFLAGS and LDFLAGS' >&2; exit 1; }
	@touch $@
