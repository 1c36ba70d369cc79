/*
 * Where functions and cold parts begin and end.  The unwind table says so for all that a compiler
 * wrote.  The code between its entries becomes parts too, which never move, so that what it refers
 * to is seen.
 */
#include <sys/param.h>

#include "elfrecover/analysis.h"
#include "lib/arch/insn.h"
#include "lib/elf/eh_frame.h"

static int
compare_parts(const void *left, const void *right)
{
	const struct part *const a = left, *const b = right;

	return COMPARE(a->address, b->address)
		       ?: COMPARE(b->size, a->size)
		       ?: COMPARE(a->lsda, b->lsda)
			  ?: COMPARE(a->starts_in_frame, b->starts_in_frame);
}

static bool
add_described_parts(struct analysis *analysis)
{
	const struct section *const section = image_section_by_name(analysis->image, ".eh_frame");
	AUTO(eh_frame_deinit) struct eh_frame frame = {0};
	bool has_any = false;

	if (section && !eh_frame_parse(&frame, (struct located_bytes){section->bytes,
								      section->header.sh_addr}))
		return fail("%s; copy the file again", failure());
	vec_for_each (entry, &frame.functions) {
		if (!entry->size || !is_in_code(analysis, entry->start.value))
			continue;
		has_any |= entry->start.value != analysis->image->header.e_entry;
		vec_push(&analysis->parts, (struct part){
						   .address = entry->start.value,
						   .size = MIN(entry->size, INT32_MAX),
						   .lsda = entry->lsda.value,
						   .has_unwind_entry = true,
						   .starts_in_frame = entry->starts_in_frame,
					   });
	}
	vec_sort(&analysis->parts, compare_parts);
	return has_any ||
	       fail_as(FAILURE_UNSUPPORTED,
		       "no unwind table describes its code, so no function can be found; "
		       "if it has any, build it with -fasynchronous-unwind-tables");
}

/* Entries that overlap become one part. */
static void
merge_overlaps(struct analysis *analysis)
{
	const struct address_range *range = analysis->code.items;
	struct part *last = NULL;

	vec_for_each (part, &analysis->parts) {
		while (part->address >= range->end)
			range++;
		if (part_end(part) > range->end) {
			part->size = range->end - part->address;
			doubt(part, DOUBT_RUNS_ON);
		}
		if (!last || part->address >= part_end(last)) {
			last = last ? last + 1 : analysis->parts.items;
			*last = *part;
		} else if (part->address != last->address || part->size != last->size) {
			last->size = MAX(part_end(last), part_end(part)) - last->address;
			doubt(last, DOUBT_SEVERAL_ENTRIES);
		}
	}
	analysis->parts.count = last ? (size_t)(last - analysis->parts.items) + 1 : 0;
}

/* gold, and some assemblers, start long padding with a jump over it. */
static uint64_t
skip_padding(const struct image *image, uint64_t start, uint64_t end)
{
	struct instruction instruction;

	for (uint64_t at = start; at < end;) {
		const struct bytes code = image_range(image, at, end - at).bytes;

		if (code.size && !code.data[0]) {
			at++;
		} else if (insn_decode(code, at, &instruction) &&
			   (instruction.kind == INSN_NOP || instruction.flow == FLOW_TRAP ||
			    (at == start && instruction.flow == FLOW_JUMP &&
			     instruction.target == end))) {
			at = instruction_end(&instruction);
		} else {
			return at;
		}
	}
	return end;
}

static void
add_undescribed(struct analysis *analysis, uint64_t start, uint64_t end)
{
	start = skip_padding(analysis->image, start, end);
	if (start < end)
		vec_push(&analysis->parts,
			 (struct part){start, end - start, .doubt = DOUBT_NO_UNWIND_ENTRY});
}

bool
find_parts(struct analysis *analysis)
{
	if (!add_described_parts(analysis))
		return false;
	merge_overlaps(analysis);

	const size_t described = analysis->parts.count;
	size_t next = 0;

	vec_for_each (range, &analysis->code) {
		uint64_t at = range->start;

		for (; next < described && analysis->parts.items[next].address < range->end;
		     next++) {
			release_pages_before(analysis, &analysis->parts.items[next]);
			add_undescribed(analysis, at, analysis->parts.items[next].address);
			at = part_end(&analysis->parts.items[next]);
		}
		add_undescribed(analysis, at, range->end);
	}
	vec_sort(&analysis->parts, compare_parts);
	index_parts(analysis);
	return true;
}

static void
split_at(struct analysis *analysis, uint64_t address)
{
	const struct part *const part = part_containing(analysis, address);

	if (part && !part->has_unwind_entry)
		mark(analysis, MARK_CALLED, address);
}

/* Whatever leads into such code is taken to lead to a function. */
void
split_undescribed_code(struct analysis *analysis)
{
	const size_t count = analysis->parts.count;

	split_at(analysis, analysis->image->header.e_entry);
	for (size_t i = 0; i < analysis->names->count; i++)
		if (symbol_is_function(&analysis->names->items[i]))
			split_at(analysis, analysis->names->items[i].address);
	vec_for_each (word, &analysis->words)
		if (word->is_certain)
			split_at(analysis, word->target);
	vec_for_each (reference, &analysis->references)
		if (reference->kind <= REFERENCE_ADDRESS)
			split_at(analysis, reference->target);
	for (size_t i = 0; i < count; i++) {
		const struct part whole = analysis->parts.items[i];
		const uint64_t end = part_end(&whole);

		for (uint64_t at = whole.address, next; !whole.has_unwind_entry && at < end;
		     at = next) {
			next = next_marked(analysis, MARK_CALLED, at + 1, end);
			if (at == whole.address)
				analysis->parts.items[i].size = next - at;
			else
				vec_push(&analysis->parts,
					 (struct part){at, next - at, .doubt = whole.doubt,
						       .runs_on = whole.runs_on});
		}
	}
	vec_sort(&analysis->parts, compare_parts);
	index_parts(analysis);
}

static void
note_name(struct analysis *analysis, const struct symbol *symbol)
{
	struct part *part = part_containing(analysis, symbol->address);

	if (symbol->type == STT_OBJECT)
		mark(analysis, MARK_NAMED, symbol->address);
	if (!part || symbol->type == STT_TLS || symbol->section >= SHN_LORESERVE)
		return;
	if (symbol->type == STT_OBJECT && symbol->size) {
		doubt(part, DOUBT_DATA_IN_CODE);
	} else if (symbol->address != part->address) {
		if (symbol_is_function(symbol) || symbol->binding != STB_LOCAL)
			doubt(part, DOUBT_SEVERAL_ENTRIES);
	} else if (symbol_is_function(symbol)) {
		*(parent_name_length(symbol->name) ? &part->has_cold_name
						   : &part->has_function_name) = true;
		/* BOLT believes the greater of the two sizes. */
		if (symbol->size > part->size)
			for (; part <= &vec_last(&analysis->parts) &&
			       part->address - symbol->address < symbol->size;
			     part++)
				doubt(part, DOUBT_RUNS_ON);
	}
}

static void
note_pointer(struct analysis *analysis, uint64_t address)
{
	struct part *const part = part_containing(analysis, address);

	if (part && part->address == address)
		part->is_pointed_to = true;
}

void
note_entries(struct analysis *analysis)
{
	mark(analysis, MARK_CALLED, analysis->image->header.e_entry);
	vec_for_each (resolver, &analysis->resolvers)
		mark(analysis, MARK_CALLED, *resolver);
	for (size_t i = 0; i < analysis->names->count; i++)
		note_name(analysis, &analysis->names->items[i]);
	vec_for_each (word, &analysis->words)
		note_pointer(analysis, word->target);
	vec_for_each (reference, &analysis->references)
		if (reference->kind == REFERENCE_ADDRESS || reference->kind == REFERENCE_IMMEDIATE)
			note_pointer(analysis, reference->target);
	vec_for_each (part, &analysis->parts) {
		part->is_called = is_marked(analysis, MARK_CALLED, part->address);
		if (part != analysis->parts.items && part[-1].runs_on &&
		    part_end(part - 1) == part->address && !part->is_called &&
		    !part->is_pointed_to && !part->has_function_name && !part->starts_in_frame)
			doubt(part, DOUBT_RUNS_ON);
		if (next_marked(analysis, MARK_CALLED, part->address + 1, part_end(part)) <
		    part_end(part))
			doubt(part, DOUBT_SEVERAL_ENTRIES);
	}
}
