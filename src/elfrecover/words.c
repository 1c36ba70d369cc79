/*
 * The addresses in data.  Where the file can be loaded anywhere, its dynamic relocations list them
 * all.  At a fixed address, nothing tells them from numbers.
 */
#include "elfrecover/analysis.h"
#include "lib/arch/arch.h"

#ifndef SHT_RELR
#define SHT_RELR 19
#endif

static bool
name_starts(const struct section *section, const char *prefix)
{
	return strncmp(section->name, prefix, strlen(prefix)) == 0;
}

static void
add_word(struct analysis *analysis, struct word word)
{
	const struct section *const section = image_section_containing(analysis->image, word.place);

	if (!section || section->header.sh_type == SHT_NOBITS)
		return;
	if (section->header.sh_flags & SHF_EXECINSTR) {
		doubt(part_containing(analysis, word.place), DOUBT_RELOCATED_AT_START);
		word.is_explicit = false;
	} else {
		word.is_explicit = !name_starts(section, ".got");
	}
	mark(analysis, MARK_NAMED, word.target);
	vec_push(&analysis->words, word);
}

static void
read_relocation(struct analysis *analysis, struct cursor *cursor)
{
	struct word word = {.place = cursor_u64(cursor), .is_certain = true};
	const uint64_t info = cursor_u64(cursor), addend = cursor_u64(cursor);
	const enum reloc_kind kind = reloc_kind_of(ELF64_R_TYPE(info));

	if (kind == RELOC_BIASED) {
		word.target = addend;
	} else if (ELF64_R_TYPE(info) == R_X86_64_IRELATIVE) {
		vec_push(&analysis->resolvers, addend);
	} else if ((kind == RELOC_WORD || kind == RELOC_GOT_SLOT) &&
		   ELF64_R_SYM(info) < analysis->dynamic.count) {
		const struct symbol *const symbol = &analysis->dynamic.items[ELF64_R_SYM(info)];

		word.symbol = (uint32_t)ELF64_R_SYM(info);
		/* An IFUNC's symbol is its resolver's, and the word gets what that returns. */
		if (symbol->section != SHN_UNDEF && symbol->type != STT_GNU_IFUNC)
			word.target = symbol->address + addend;
	}
	add_word(analysis, word);
}

static void
add_packed_word(struct analysis *analysis, uint64_t place)
{
	struct cursor stored = image_range(analysis->image, place, sizeof(uint64_t));

	add_word(analysis, (struct word){place, cursor_u64(&stored), .is_certain = true});
}

/* An even entry is a place.  An odd one is a bitmap of the 63 words after the last. */
static void
read_packed_relocations(struct analysis *analysis, struct cursor cursor)
{
	for (uint64_t next = 0; cursor_left(&cursor) >= sizeof(uint64_t);) {
		const uint64_t entry = cursor_u64(&cursor);

		if (entry % 2 == 0) {
			add_packed_word(analysis, entry);
			next = entry + sizeof(uint64_t);
			continue;
		}
		for (int bit = 1; bit < 64; bit++, next += sizeof(uint64_t))
			if (entry >> bit & 1)
				add_packed_word(analysis, next);
	}
}

static bool
lists_functions(const struct section *section)
{
	const uint32_t type = section->header.sh_type;

	return type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY || type == SHT_PREINIT_ARRAY;
}

static bool
holds_variables(const struct section *section)
{
	return (section->header.sh_type == SHT_PROGBITS || lists_functions(section)) &&
	       !(section->header.sh_flags & SHF_EXECINSTR) && !name_starts(section, ".eh_frame") &&
	       !name_starts(section, ".gcc_except_table") && !name_starts(section, ".sframe") &&
	       !name_starts(section, ".got.plt");
}

static void
guess_words(struct analysis *analysis, const struct section *section)
{
	/* The kernel restarts a sequence that is described here, so such code must not be missed.
	 */
	const bool is_certain = lists_functions(section) || name_starts(section, "__rseq_cs");
	struct cursor cursor = cursor_over(section->bytes);

	cursor_bytes(&cursor, -section->header.sh_addr % sizeof(uint64_t));
	while (cursor_left(&cursor) >= sizeof(uint64_t)) {
		const uint64_t place = section->header.sh_addr + cursor.offset;
		const uint64_t value = cursor_u64(&cursor);

		if (value && image_segment_containing(analysis->image, value))
			add_word(analysis, (struct word){place, value, .is_certain = is_certain});
	}
}

static int
compare_words(const void *left, const void *right)
{
	const struct word *const a = left, *const b = right;

	return COMPARE(a->place, b->place)
		       ?: COMPARE(b->is_certain, a->is_certain)
		       ?: COMPARE(a->target, b->target) ?: COMPARE(a->symbol, b->symbol);
}

void
read_words(struct analysis *analysis)
{
	size_t kept = 0;

	vec_for_each (section, &analysis->image->sections) {
		struct cursor cursor = cursor_over(section->bytes);

		if (!(section->header.sh_flags & SHF_ALLOC))
			continue;
		mark(analysis, MARK_NAMED, section->header.sh_addr);
		if (section->header.sh_type == SHT_RELA)
			while (cursor_left(&cursor) >= sizeof(Elf64_Rela))
				read_relocation(analysis, &cursor);
		else if (section->header.sh_type == SHT_RELR)
			read_packed_relocations(analysis, cursor);
		else if (!image_is_pie(analysis->image) && holds_variables(section))
			guess_words(analysis, section);
	}
	vec_sort(&analysis->words, compare_words);
	vec_for_each (word, &analysis->words)
		if (!kept || analysis->words.items[kept - 1].place != word->place)
			analysis->words.items[kept++] = *word;
	analysis->words.count = kept;
}
