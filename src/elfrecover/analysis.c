#include "elfrecover/analysis.h"

#include <sys/param.h>

/* With fewer names, some kind of symbol has been stripped. */
enum { PERCENT_NAMED_IF_COMPLETE = 98 };

static bool
holds_functions(const struct section *section)
{
	return (section->header.sh_flags & SHF_ALLOC) &&
	       (section->header.sh_flags & SHF_EXECINSTR) && section->bytes.size &&
	       strncmp(section->name, ".plt", strlen(".plt")) != 0 &&
	       strcmp(section->name, ".iplt") != 0;
}

static bool
survey_addresses(struct analysis *analysis)
{
	const struct image *const image = analysis->image;
	struct address_range *const span = &analysis->span;
	uint64_t covered = 1;

	span->start = UINT64_MAX;
	vec_for_each (segment, &image->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_vaddr > INT64_MAX)
			return fail("it is loaded among the kernel's addresses; name a program");
		span->start = MIN(span->start, segment->p_vaddr);
		span->end = MAX(span->end, segment->p_vaddr + segment->p_filesz);
	}
	if (span->end - span->start > INT32_MAX)
		return fail_as(FAILURE_UNSUPPORTED,
			       "it spans more than 2 GiB, which is beyond llvm-bolt's reach");
	vec_for_each (section, &image->sections)
		if (holds_functions(section))
			vec_push(&analysis->code,
				 (struct address_range){section->header.sh_addr,
							section->header.sh_addr +
								section->bytes.size});
	sort_ranges(analysis->code.items, analysis->code.count);
	vec_for_each (range, &analysis->code) {
		if (range->start < covered ||
		    image_range(image, range->start, range->end - range->start).bad)
			return fail("its sections and its segments disagree; copy the file again");
		covered = range->end;
	}
	for (int kind = 0; kind < MARK_COUNT; kind++)
		analysis->marks[kind] =
			xcalloc((span->end - span->start) / 64 + 1, sizeof(uint64_t));
	return true;
}

/* llvm-bolt leaves a function and its cold parts together. */
static void
record_doubts(struct analysis *analysis)
{
	vec_for_each (part, &analysis->parts)
		if (part == part->function && family_is_doubted(part))
			for (struct part *member = part; member; member = member->next)
				doubt(member, DOUBT_TIED);
	vec_for_each (part, &analysis->parts)
		if (part->doubt)
			vec_push(&analysis->note.doubted,
				 (struct doubted_function){part->address, part->doubt});
	sort_addresses(&analysis->ways_in);
	vec_for_each (address, &analysis->ways_in)
		vec_push(&analysis->note.ways_in, *address);
}

static bool
has_real_names(const struct analysis *analysis)
{
	size_t described = 0, named = 0;
	bool has_locals = false;

	for (size_t i = 0; i < analysis->names->count; i++)
		has_locals |= symbol_is_function(&analysis->names->items[i]) &&
			      analysis->names->items[i].binding == STB_LOCAL;
	vec_for_each (part, &analysis->parts) {
		described += part->has_unwind_entry;
		named += part->has_unwind_entry && (part->has_function_name || part->has_cold_name);
	}
	return has_locals && named * 100 >= described * PERCENT_NAMED_IF_COMPLETE;
}

/* What only the steps need. */
static void
release_evidence(struct analysis *analysis)
{
	symbols_deinit(&analysis->dynamic);
	for (int kind = 0; kind < MARK_COUNT; kind++) {
		free(analysis->marks[kind]);
		analysis->marks[kind] = NULL;
	}
	vec_deinit(&analysis->references);
	vec_deinit(&analysis->words);
	vec_deinit(&analysis->resolvers);
	vec_deinit(&analysis->ways_in);
	vec_deinit(&analysis->tables);
}

bool
analysis_run(struct analysis *analysis, const struct image *image, const struct symbols *names)
{
	*analysis = (struct analysis){.image = image, .names = names};
	if (!check_recoverable(image) || !survey_addresses(analysis) || !find_parts(analysis))
		return fail_context("%s", image->path);
	symbols_init_dynamic(&analysis->dynamic, image);
	read_words(analysis);
	image_release_pages(image);
	scan_code(analysis);
	split_undescribed_code(analysis);
	note_entries(analysis);
	find_families(analysis);
	find_jump_tables(analysis);
	find_pointers(analysis);
	find_vtables(analysis);
	record_doubts(analysis);
	analysis->note.has_real_names = has_real_names(analysis);
	release_evidence(analysis);
	return true;
}

void
analysis_deinit(struct analysis *analysis)
{
	release_evidence(analysis);
	vec_deinit(&analysis->code);
	vec_deinit(&analysis->parts);
	free(analysis->parts_before);
	vec_deinit(&analysis->relocations);
	vec_deinit(&analysis->objects);
	recovery_note_deinit(&analysis->note);
}
