# libFuzzer targets, under AddressSanitizer and UndefinedBehaviorSanitizer.
#
#   make fuzz FUZZ=NAME FUZZ_SECONDS=600    run one target; its corpus stays in build/fuzz/
#   make check-fuzz                         run each briefly from its seeds, the same way each time
#
# t/fuzz/NAME.c is a target, and t/fuzz/NAME.sh writes its seeds into the current directory.  A
# target that needs sources from outside src/lib/ names them in FUZZ_SOURCES_NAME.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_RUNS ?= 10000
FUZZ_TARGETS = $(basename $(notdir $(wildcard t/fuzz/*.c)))
FUZZ ?= $(FUZZ_TARGETS)

fuzz_build = build/fuzz
fuzz_flags = -std=gnu11 -pthread -O1 -gline-tables-only $(SANITIZE)
fuzz_objects = $(patsubst %.c,$(fuzz_build)/%.o,$(1))
fuzz_options = -timeout=60 -rss_limit_mb=2048 -artifact_prefix=$(fuzz_build)/$*- \
	-close_fd_mask=3 -print_final_stats=1 $(addprefix -dict=,$(wildcard t/fuzz/$*.dict)) \
	$(FUZZ_OPTIONS_$*)

.PHONY: fuzz check-fuzz

fuzz: $(addprefix fuzz/,$(FUZZ))
check-fuzz:
	@$(MAKE) --no-print-directory -Otarget -j$(TEST_JOBS) $(addprefix check-fuzz/,$(FUZZ))

$(fuzz_build)/%.o: %.c Makefile mk/fuzz.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) $(ALL_CPPFLAGS) $(fuzz_flags) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(fuzz_build)/libocolos.a: $(call fuzz_objects,$(call sources_of,lib) $(call sources_of,cli))
	rm -f $@
	$(AR) qcs $@ $^

$(addprefix $(fuzz_build)/,$(FUZZ_TARGETS)): $(fuzz_build)/%: $(fuzz_build)/t/fuzz/%.o \
		$$(call fuzz_objects,$$(FUZZ_SOURCES_$$*)) $(fuzz_build)/libocolos.a
	$(FUZZ_CC) $(fuzz_flags) -fsanitize=fuzzer -o $@ $^ $(LIBS_$*) $(LIBS)

# A seed script may use the tools, which are on its PATH, and the checkout, which is TOP.
$(fuzz_build)/seeds/%: t/fuzz/%.sh | all
	rm -rf $@ $@.new && mkdir -p $@.new
	cd $@.new && TOP='$(CURDIR)' PATH='$(abspath $(BIN))':"$$PATH" sh -eu '$(CURDIR)/$<'
	mv $@.new $@

fuzz/%: $(fuzz_build)/% $(fuzz_build)/seeds/%
	mkdir -p $(fuzz_build)/corpus/$*
	$< $(fuzz_options) -max_total_time=$(FUZZ_SECONDS) $(fuzz_build)/corpus/$* $(word 2,$^)

check-fuzz/%: $(fuzz_build)/% $(fuzz_build)/seeds/%
	@rm -rf $<.found && mkdir $<.found
	@$< $(fuzz_options) -seed=1 -runs=$(FUZZ_RUNS) -max_total_time=3 $<.found $(word 2,$^) \
		>$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "fuzz $*: $$(grep '^Done' $<.log)"

-include $(shell find $(fuzz_build)/src $(fuzz_build)/t -name '*.d' 2>/dev/null)
