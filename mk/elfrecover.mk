LIBS_elfrecover += -ldw
FUZZ_SOURCES_recover = $(filter-out %/main.c,$(call sources_of,elfrecover))
LIBS_recover += -ldw
