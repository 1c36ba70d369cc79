LIBS_ocolos-loop += -ljansson
