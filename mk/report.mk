LIBS_ocolos-loop += -ljansson

$(BUILD)/t/unit/interval-coverage: $(BUILD)/src/ocolos-loop/prove/interval.o
