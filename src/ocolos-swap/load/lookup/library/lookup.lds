/* Offsets equal addresses, so that one mmap loads it, and the registry follows what is loaded. */
PHDRS
{
	code PT_LOAD FILEHDR PHDRS FLAGS(5);
	data PT_LOAD FLAGS(6);
	dynamic PT_DYNAMIC;
	note PT_NOTE;
	unwind PT_GNU_EH_FRAME;
	stack PT_GNU_STACK FLAGS(6);
}

SECTIONS
{
	. = SIZEOF_HEADERS;
	.note.gnu.build-id : { *(.note.gnu.build-id) } :code :note
	.hash : { *(.hash) } :code
	.dynsym : { *(.dynsym) }
	.dynstr : { *(.dynstr) }
	.text : { *(.text*) *(.rodata*) }
	.eh_frame_hdr : { *(.eh_frame_hdr) } :code :unwind
	.eh_frame : { KEEP(*(.eh_frame)) LONG(0) } :code
	. = ALIGN(4096);
	.dynamic : { *(.dynamic) } :data :dynamic
	.data : { *(.data* .bss* .got* .plt* .rela*) } :data
	HIDDEN(registry = ADDR(.dynamic) + 2 * 4096);
	/DISCARD/ : { *(.note.*) *(.comment) }
}

ASSERT(ADDR(.dynamic) == 4096, "the file would run into the registry")
ASSERT(SIZEOF(.data) == 0, "nothing relocates ocolos-lookup.so or lets it write")
