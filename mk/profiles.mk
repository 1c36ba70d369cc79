LIBS += -lyaml

build/fuzz/seeds/perfdata: | build/t/helper/write-perf-data
