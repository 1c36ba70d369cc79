LIBS += -lyaml

build/fuzz/seeds/perfdata: | build/t/helper/write-perf-data
FUZZ_SOURCES_pre_aggregated = src/fdatamerge/edges.c src/fdatamerge/pre_aggregated.c
