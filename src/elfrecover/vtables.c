/*
 * C++ vtables that have no symbol.  A vtable's slots may be pointed at new code, since no program
 * compares them.  C's arrays of functions may not, and only run-time type information tells the two
 * apart: the word before a vtable's first slot leads to the description of a class.
 */
#include <ctype.h>

#include "elfrecover/analysis.h"

enum {
	WORD = sizeof(uint64_t),
	HEAD = 2 * WORD, /* the offset to the whole object, and its type */
	DESTRUCTORS = 2 * WORD,
	LONGEST_CLASS_NAME = 1 << 16,
};

struct search {
	struct analysis *analysis;
	struct symbol_list objects; /* that have names already */
};

static bool
is_object(const struct symbol *symbol)
{
	return symbol->type == STT_OBJECT && symbol->size && symbol->section < SHN_LORESERVE;
}

static const struct symbol *
object_containing(const struct search *search, uint64_t address)
{
	const struct symbol *const symbol = symbol_below(&search->objects, address);

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

/* What follows the prefix in the name of the symbol that a word points into, or NULL. */
static const char *
named_target(const struct search *search, const struct word *word, const char *prefix)
{
	const struct symbol *const symbol = word->symbol
						    ? &search->analysis->dynamic.items[word->symbol]
						    : object_containing(search, word->target);

	return symbol && strncmp(symbol->name, prefix, strlen(prefix)) == 0
		       ? symbol->name + strlen(prefix)
		       : NULL;
}

/* The name in a std::type_info, or NULL. */
static const char *
stored_name(const struct analysis *analysis, uint64_t type)
{
	const struct word *const name = word_at(analysis, type + WORD);

	if (!name)
		return NULL;

	struct cursor text = cursor_over(image_bytes_at(analysis->image, name->target));
	if (text.bytes.size > LONGEST_CLASS_NAME)
		text.bytes.size = LONGEST_CLASS_NAME;

	/* GCC puts a star before the name of a class that is local to its file. */
	const char *const string = cursor_string(&text);
	return isalnum((unsigned char)string[*string == '*']) ? string + (*string == '*') : NULL;
}

static bool
describes_classes(const char *name)
{
	return name && strncmp(name, "N10__cxxabiv1", strlen("N10__cxxabiv1")) == 0 &&
	       strstr(name, "_class_type_infoE");
}

/* The mangled name of the class whose std::type_info the word points to, or NULL. */
static const char *
class_of(const struct search *search, const struct word *word)
{
	const struct analysis *const analysis = search->analysis;
	const struct word *const kind = word_at(analysis, word->target);

	if (!kind)
		return named_target(search, word, "_ZTI");

	/* Where the C++ library is linked in, its own vtables have no symbols either. */
	const struct word *const type_of_kind = word_at(analysis, kind->target - WORD);
	if (describes_classes(named_target(search, kind, "_ZTV")) ||
	    (type_of_kind && describes_classes(stored_name(analysis, type_of_kind->target))))
		return stored_name(analysis, word->target);
	return NULL;
}

static bool
is_offset_to_top(const struct analysis *analysis, uint64_t place)
{
	struct cursor stored = image_range(analysis->image, place, WORD);
	const int64_t offset = (int64_t)cursor_u64(&stored);

	return !stored.bad && !word_at(analysis, place) && offset <= 0 && offset > INT32_MIN &&
	       offset % WORD == 0;
}

static bool
is_method(const struct analysis *analysis, const struct word *word)
{
	const struct part *const part = part_containing(analysis, word->target);

	if (part)
		return word->target == part->function->address;
	if (word->symbol)
		return analysis->dynamic.items[word->symbol].type != STT_OBJECT;
	/* At a fixed address, another file's function is its stub in the PLT. */
	const struct section *const section =
		image_section_containing(analysis->image, word->target);
	return section && (section->header.sh_flags & SHF_EXECINSTR);
}

/*
 * Counts the slots that follow a word.  GCC leaves an abstract class's two destructors null, so
 * they may come in several runs.  If the program names a later slot, an array follows the vtable.
 * That may be named by any of its elements, so the whole run does not count.
 */
static size_t
count_slots(const struct analysis *analysis, const struct word *type)
{
	const uint64_t first = type->place + WORD;
	uint64_t end = first, proved_end = first;

	for (const struct word *slot = type + 1;
	     slot <= &vec_last(&analysis->words) && is_method(analysis, slot); slot++) {
		if (slot->place == end + DESTRUCTORS && is_null(analysis, end, slot->place))
			proved_end = end;
		else if (slot->place != end)
			break;
		if (next_marked(analysis, MARK_NAMED, end == first ? end + 1 : end,
				slot->place + 1) <= slot->place)
			return (proved_end - first) / WORD;
		end = slot->place + WORD;
	}
	return (end - first) / WORD;
}

void
find_vtables(struct analysis *analysis)
{
	struct search search = {analysis};

	symbol_list_init(&search.objects, analysis->names, is_object);
	vec_for_each (type, &analysis->words) {
		if (!type->is_explicit || is_in_code(analysis, type->target) ||
		    !is_constant_data(analysis, type->place))
			continue;

		const size_t slots = count_slots(analysis, type);
		if (!slots || object_containing(&search, type->place) ||
		    is_marked(analysis, MARK_NAMED, type->place) ||
		    !is_offset_to_top(analysis, type->place - WORD))
			continue;

		const char *const name = class_of(&search, type);
		if (!name)
			continue;
		vec_push(&analysis->objects,
			 (struct data_object){type->place - WORD, HEAD + slots * WORD, name});
		analysis->found.vtables++;
	}
	symbol_list_deinit(&search.objects);
}
