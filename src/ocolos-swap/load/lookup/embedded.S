/* ocolos-lookup.so, which mk/loading.mk builds from library/. */
	.section .rodata
	.globl	lookup_library, lookup_library_end
	.hidden	lookup_library, lookup_library_end
lookup_library:
	.incbin	LOOKUP_LIBRARY
lookup_library_end:

	.section .note.GNU-stack, "", @progbits
