# The part of ocolos-swap that works on files alone, for the tests that need no process.
GENERATION_OBJECTS = $(patsubst %,$(BUILD)/src/ocolos-swap/%.o,bolt_options eh flow generation \
	generation_file plan relocation relocation_code relocation_tables relocation_unwind slots \
	survey x86_operands)

$(BUILD)/t/helper/make-generation: $(GENERATION_OBJECTS)

FUZZ_SOURCES_eh_frame = src/ocolos-swap/eh.c
FUZZ_SOURCES_lsda = src/ocolos-swap/eh.c
FUZZ_SOURCES_plan = src/ocolos-swap/plan.c
