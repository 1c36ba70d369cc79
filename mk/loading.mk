# ocolos-lookup.so runs inside targets, with no C library and whatever their processor, so it takes
# none of the user's flags.  Its folder lies too deep to count among ocolos-swap's sources.
LOOKUP = src/ocolos-swap/load/lookup
LOOKUP_LIBRARY = $(BUILD)/$(LOOKUP)/ocolos-lookup.so

$(LOOKUP_LIBRARY): $(LOOKUP)/library/lookup.c $(LOOKUP)/library/lookup.lds $(LOOKUP)/registry.h \
		mk/loading.mk
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Isrc $(WARNINGS) -O2 -fPIC -ffreestanding -fno-stack-protector \
		-fasynchronous-unwind-tables -fcf-protection -shared -nostdlib -o $@ $< \
		-Wl,-T,$(word 2,$^),--build-id,--eh-frame-hdr,--hash-style=sysv,-z,defs,-z,norelro \
		-Wl,-z,max-page-size=4096

$(BUILD)/$(LOOKUP)/embedded.o: $(LOOKUP_LIBRARY)
$(BUILD)/$(LOOKUP)/embedded.o: ALL_CPPFLAGS += -DLOOKUP_LIBRARY='"$(LOOKUP_LIBRARY)"'

# Old releases of glibc for t/t5315, and an unwinder that runs on them.  This takes micromamba.
OLD_GLIBC = 2.17 2.28 2.34
TEST_SYSROOTS ?= $(abspath build/sysroots)
export TEST_SYSROOTS

.PHONY: old-glibc
old-glibc: $(addprefix $(TEST_SYSROOTS)/,$(OLD_GLIBC))

$(TEST_SYSROOTS)/%:
	micromamba create -qy -p $@ -c conda-forge sysroot_linux-64=$* libgcc || { rm -rf $@; false; }
