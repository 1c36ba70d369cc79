# Every src/TOOL/ becomes bin/TOOL, linked with src/lib/ and src/cli/.  The fragments in mk/
# add the other targets.  CC, CPPFLAGS, CFLAGS and LDFLAGS are the user's; ours go in the
# ALL_ variables.

PACKAGE = ocolos-tools
VERSION = 0.1.0

BUILD ?= build
BIN ?= bin
CFLAGS ?= -O2 -g
TEST_JOBS ?= $(shell nproc)

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers
ALL_CPPFLAGS = -D_GNU_SOURCE -DOCOLOS_VERSION='"$(VERSION)"' -Isrc $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
ALL_LDFLAGS = -Wl,--as-needed $(LDFLAGS)
LIBS = -lelf -lz -lZydis -lm

TOOLS = $(patsubst src/%/main.c,%,$(sort $(wildcard src/*/main.c)))
sources_of = $(sort $(foreach depth,* */* */*/*,$(wildcard src/$(1)/$(depth).[cS])))
objects_of = $(patsubst %,$(BUILD)/%.o,$(basename $(call sources_of,$(1))))
LIBRARY = $(BUILD)/libocolos.a
LEFT_OUT_OBJECTS = $(LEFT_OUT:%.c=$(BUILD)/%.o)
TEST_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard t/helper/*.c t/unit/*.c))
T ?= $(sort $(wildcard t/t[0-9]*.sh))

.PHONY: all check check-sanitize test-programs clean
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.SECONDARY:

all: $(addprefix $(BIN)/,$(TOOLS) perf2fdata)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.S Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Appending keeps members of one name, such as the two reader.o, apart.
$(LIBRARY): $$(filter-out $$(LEFT_OUT_OBJECTS),$(call objects_of,lib)) $(call objects_of,cli)
	rm -f $@
	$(AR) qcs $@ $^

$(addprefix $(BIN)/,$(TOOLS)): $(BIN)/%: $$(call objects_of,%) $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS_$*) $(LIBS) $(LDLIBS)

$(BIN)/perf2fdata: $(BIN)/fdatamerge
	ln -sf fdatamerge $@

$(TEST_PROGRAMS): %: %.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(LIBRARY) $(LIBS_$(@F)) $(LIBS) $(LDLIBS)

test-programs: $(TEST_PROGRAMS)

check: all test-programs
	TEST_BIN='$(abspath $(BIN))' TEST_BUILD='$(abspath $(BUILD))' \
		prove -j$(TEST_JOBS) $(PROVE_FLAGS) $(T)

SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
check-sanitize:
	TEST_SANITIZE=1 $(MAKE) BUILD=build/sanitize BIN=build/sanitize/bin \
		CFLAGS='-O1 -g $(SANITIZE)' check

clean:
	rm -rf build bin

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/src $(BUILD)/t -name '*.d' 2>/dev/null)
