LIBS_ocolos-swap += -ldw
