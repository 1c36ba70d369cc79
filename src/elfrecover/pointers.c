/* Pointers to functions and to labels, and the last check: that all code has a known way in. */
#include "elfrecover/analysis.h"
#include "lib/arch/insn.h"

enum { FEWEST_LABELS = 2, NEARBY = 64, WORD = sizeof(uint64_t) };

/* The function of the family in whose middle an instruction starts at that address, or NULL. */
static struct part *
owner_of_label(const struct analysis *analysis, uint64_t address)
{
	const struct part *const part = part_containing(analysis, address);

	if (!part || address == part->function->address ||
	    !is_marked(analysis, MARK_INSTRUCTION, address))
		return NULL;
	return part->function;
}

static bool
is_function(const struct analysis *analysis, uint64_t address)
{
	const struct part *const part = part_containing(analysis, address);

	return part && address == part->function->address;
}

static void
relocate_word(struct analysis *analysis, const struct word *word)
{
	if (word->is_explicit)
		vec_push(&analysis->relocations,
			 (struct recovered_relocation){word->place, word->target,
						       .form = RELOCATION_WORD});
}

static void
note_possible_way_in(struct analysis *analysis, uint64_t address)
{
	struct part *const part = part_containing(analysis, address);

	if (!owner_of_label(analysis, address))
		return;
	part->may_be_entered = true;
	if (address != part->address && address - part->address < RECOVERY_ENTRY_BYTES)
		vec_push(&analysis->ways_in, address);
}

/* How many words from `first` on are an array of one function's labels, which may have holes. */
static size_t
count_labels(const struct analysis *analysis, const struct word *first, const struct part *owner)
{
	const struct word *word = first + 1;

	while (word <= &vec_last(&analysis->words) && !word->is_case &&
	       word->place >= word[-1].place + WORD &&
	       owner_of_label(analysis, word->target) == owner &&
	       is_null(analysis, word[-1].place + WORD, word->place) &&
	       !(is_marked(analysis, MARK_NAMED, word->place) && word - first >= FEWEST_LABELS))
		word++;
	return (size_t)(word - first);
}

static bool
has_label_of_its_own(const struct analysis *analysis, const struct word *first, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!is_marked(analysis, MARK_TARGET, first[i].target))
			return true;
	return false;
}

/*
 * Numbers do not happen to be an array that the program names, of places that its function has no
 * other way to reach.  Returns how many words it has dealt with.
 */
static size_t
take_labels(struct analysis *analysis, const struct word *first, struct part *owner,
	    struct addresses *labels)
{
	const size_t count = count_labels(analysis, first, owner);
	const bool is_plausible = owner->family_jumps_through_pointer && count >= FEWEST_LABELS &&
				  is_marked(analysis, MARK_NAMED, first->place);

	if (!first->is_certain && !(is_plausible && has_label_of_its_own(analysis, first, count))) {
		if (is_plausible)
			doubt(owner, DOUBT_LABEL_ESCAPES);
		for (size_t i = 0; i < count; i++)
			note_possible_way_in(analysis, first[i].target);
		return count;
	}
	if (!owner->family_jumps_through_pointer)
		doubt(owner, DOUBT_LABEL_ESCAPES);
	for (size_t i = 0; i < count; i++) {
		vec_push(labels, first[i].target);
		relocate_word(analysis, &first[i]);
	}
	if (count >= FEWEST_LABELS) {
		const uint64_t end = first[count - 1].place + WORD;

		vec_push(&analysis->objects,
			 (struct data_object){first->place, end - first->place});
		vec_push(&analysis->tables, (struct address_range){first->place, end});
		analysis->found.label_tables++;
	}
	return count;
}

static bool
is_text(uint64_t bytes)
{
	for (; bytes; bytes >>= 8)
		if ((uint8_t)bytes < ' ' || (uint8_t)bytes > '~')
			return false;
	return true;
}

/* The last three letters of a string make a fixed address, and so do pairs of short numbers. */
static bool
is_coincidence(const struct analysis *analysis, const struct word *word)
{
	struct cursor before = image_range(analysis->image, word->place - 1, 1);
	const uint8_t last_byte = cursor_u8(&before);

	if (word->is_certain)
		return false;
	if (last_byte && is_text(last_byte) && is_text(word->target))
		return true;
	return (is_text(word->target) || !(uint16_t)word->target) &&
	       is_constant_data(analysis, word->place) &&
	       (word == analysis->words.items || word->place - word[-1].place > NEARBY) &&
	       (word == &vec_last(&analysis->words) || word[1].place - word->place > NEARBY);
}

static void
examine_words(struct analysis *analysis)
{
	AUTO_FREE struct addresses labels = {0};

	for (size_t i = 0, taken; i < analysis->words.count; i += taken) {
		const struct word *const word = &analysis->words.items[i];

		taken = 1;
		if (word->is_case || !is_in_code(analysis, word->target))
			continue;

		struct part *const owner = owner_of_label(analysis, word->target);
		if (owner) {
			taken = take_labels(analysis, word, owner, &labels);
		} else if (!is_function(analysis, word->target)) {
			if (word->is_certain) {
				doubt(part_containing(analysis, word->target), DOUBT_DATA_IN_CODE);
				relocate_word(analysis, word);
			}
		} else if (!is_coincidence(analysis, word)) {
			relocate_word(analysis, word);
			analysis->found.pointers += word->is_explicit;
		}
	}
	vec_for_each (label, &labels)
		mark(analysis, MARK_TARGET, *label);
}

/* Whether the instruction that holds the reference is its target. */
static bool
takes_own_address(const struct analysis *analysis, const struct reference *reference)
{
	return reference->target < reference->place &&
	       is_marked(analysis, MARK_INSTRUCTION, reference->target) &&
	       next_marked(analysis, MARK_INSTRUCTION, reference->target + 1, reference->place) ==
		       reference->place;
}

static void
examine_address(struct analysis *analysis, const struct reference *reference, struct part *user)
{
	struct part *const part = part_containing(analysis, reference->target);
	struct part *const owner = owner_of_label(analysis, reference->target);

	if (takes_own_address(analysis, reference)) {
		/* The large code model starts so, and goes on to add distances that we cannot see.
		 */
		doubt(user, DOUBT_LABEL_ESCAPES);
		analysis->note.has_exact_pointers = false;
	} else if (reference->kind == REFERENCE_ADDRESS &&
		   is_function(analysis, reference->target)) {
		/* llvm-bolt may not see it, and the function would then have two addresses. */
		if (user->doubt == DOUBT_UNDECODABLE)
			analysis->note.has_exact_pointers = false;
	} else if (reference->kind == REFERENCE_ACCESS || !owner) {
		doubt(part, DOUBT_DATA_IN_CODE);
	} else if (owner != user->function || !owner->family_jumps_through_pointer) {
		doubt(part, DOUBT_LABEL_ESCAPES);
	} else {
		mark(analysis, MARK_TARGET, reference->target);
	}
}

static bool
is_table(const struct analysis *analysis, uint64_t address)
{
	const size_t count =
		count_up_to(analysis->tables.items, analysis->tables.count, start, address);

	return count && analysis->tables.items[count - 1].start == address;
}

static void
examine_constant(struct analysis *analysis, const struct reference *reference, struct part *user)
{
	const bool is_immediate = reference->kind == REFERENCE_IMMEDIATE;
	const enum relocation_form form = reference->size == WORD ? RELOCATION_WORD
					  : is_immediate          ? RELOCATION_IMMEDIATE
								  : RELOCATION_DISPLACEMENT;

	if (is_table(analysis, reference->target) ||
	    (is_immediate && is_function(analysis, reference->target)))
		vec_push(&analysis->relocations,
			 (struct recovered_relocation){reference->place, reference->target,
						       .form = (uint8_t)form});
	else if (owner_of_label(analysis, reference->target) == user->function)
		doubt(user, DOUBT_LABEL_ESCAPES);
	else
		note_possible_way_in(analysis, reference->target);
}

/* Whether there is code after a jump or a return that nothing is known to lead to. */
static bool
has_unexplained_code(const struct analysis *analysis, const struct part *part)
{
	const uint64_t end = part_end(part);
	struct instruction instruction;

	for (uint64_t at = part->address;
	     (at = next_marked(analysis, MARK_AFTER_BREAK, at + 1, end)) < end;)
		for (; at < end && !is_marked(analysis, MARK_TARGET, at);
		     at = instruction_end(&instruction))
			if (!insn_decode(image_bytes_at(analysis->image, at), at, &instruction) ||
			    (instruction.kind != INSN_NOP && instruction.flow != FLOW_TRAP))
				return true;
	return false;
}

static void
check_ways_in(struct analysis *analysis, struct part *part)
{
	const uint64_t end = part_end(part);

	release_pages_before(analysis, part);
	for (uint64_t at = part->address; (at = next_marked(analysis, MARK_TARGET, at, end)) < end;
	     at++)
		if (!is_marked(analysis, MARK_INSTRUCTION, at))
			doubt(part, DOUBT_UNDECODABLE);
	if ((part->function->family_jumps || part->may_be_entered) &&
	    has_unexplained_code(analysis, part))
		doubt(part, DOUBT_UNREACHED_CODE);
}

void
find_pointers(struct analysis *analysis)
{
	analysis->note.has_exact_pointers = image_is_pie(analysis->image);
	examine_words(analysis);
	sort_ranges(analysis->tables.items, analysis->tables.count);
	vec_for_each (reference, &analysis->references) {
		struct part *const user = part_containing(analysis, reference->place);

		if (reference->kind == REFERENCE_ADDRESS || reference->kind == REFERENCE_ACCESS)
			examine_address(analysis, reference, user);
		else if (reference->kind >= REFERENCE_IMMEDIATE)
			examine_constant(analysis, reference, user);
	}
	vec_for_each (part, &analysis->parts)
		check_ways_in(analysis, part);
}
