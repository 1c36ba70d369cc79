#include "lib/replay/locator.h"

#include "lib/bolt/generation_note.h"

enum { MOST_EARLY_ANONYMOUS = 64, LONGEST_BACKLOG = 1 << 16 };

void
locator_deinit(struct locator *locator)
{
	perf_batch_deinit(&locator->backlog);
	orphans_deinit(&locator->orphans);
	process_table_deinit(&locator->processes);
	identifier_deinit(&locator->identifier);
}

/*
 * Anonymous memory at the build's addresses is its code all the same: text that was copied to huge
 * pages, or BOLT's new code as the Ocolos prototype loads it.
 */
static bool
fill_in_anonymous(struct locator *locator, struct sampled_process *process)
{
	if (!process->space.has_bias)
		return true;
	vec_for_each (range, &process->anonymous)
		if (!address_space_fill_in(&process->space,
					   variants_mappable(locator->identifier.variants), *range))
			return false;
	vec_deinit(&process->anonymous);
	return true;
}

/* `lookahead` is NULL for a mapping that is no record, here and below. */
static bool
map_variant(struct locator *locator, struct sampled_process *process,
	    const struct perf_mapping *mapping, const struct file_match *match,
	    const struct lookahead *lookahead)
{
	const struct variant *const variant = match->variant;
	const struct image *const image = variant_image(variant);
	struct address_space *const space = &process->space;

	process->version++;
	if (lookahead)
		orphans_see_variant(&locator->orphans, process, mapping);
	if (variant->fault)
		return address_space_map(space, variant, mapping->start, mapping->length,
					 mapping->start);
	if (!image_is_generation(image)) {
		process->is_complete = true;
		process->build_path = text_key_of(mapping->path.data, mapping->path.length);
	}
	/* Records made up for perf2bolt put a fixed-address program at 0. */
	if (!mapping->start && !image_is_pie(image))
		return address_space_map_whole(space, variant, 0);
	return address_space_map(space, variant, mapping->start, mapping->length, match->bias) &&
	       fill_in_anonymous(locator, process);
}

static void
stop_guessing(struct sampled_process *process)
{
	if (process->source == SPACE_GUESSED) {
		address_space_clear(&process->space);
		process->mark = 0;
	}
	process->source = SPACE_MAPPED;
}

static bool
map_anonymous(struct locator *locator, struct sampled_process *process,
	      const struct perf_mapping *mapping, struct lookahead *lookahead)
{
	struct file_match match = {0};

	if (!locator->identifier.variants->named)
		return true;
	if (!process->space.has_bias &&
	    !identify_anonymous(&locator->identifier, mapping, lookahead, &match))
		return false;
	if (match.variant) {
		stop_guessing(process);
		return map_variant(locator, process, mapping, &match, lookahead);
	}
	if (process->space.has_bias || process->anonymous.count < MOST_EARLY_ANONYMOUS)
		vec_push(&process->anonymous,
			 (struct address_range){mapping->start, mapping->start + mapping->length});
	return fill_in_anonymous(locator, process);
}

static bool
map(struct locator *locator, struct sampled_process *process, const struct perf_mapping *mapping,
    struct lookahead *lookahead)
{
	struct file_match match = {0};

	if (perf_mapping_is_anonymous(mapping))
		return map_anonymous(locator, process, mapping, lookahead);
	stop_guessing(process);
	if (mapping->path.data[0] != '[' &&
	    !identify_file(&locator->identifier, mapping, lookahead, &match))
		return false;
	if (match.variant)
		return map_variant(locator, process, mapping, &match, lookahead);
	/* Where there are records of forks, the children of this process will be no orphans. */
	if (lookahead && !(process->is_complete && locator->saw_forks))
		orphans_see_other_file(&locator->orphans, mapping);
	return address_space_unmap(&process->space, mapping->start, mapping->length);
}

static bool
apply(struct locator *locator, const struct perf_record *record, struct lookahead *lookahead)
{
	if (record->kind != PERF_MAPPING)
		return process_table_apply(&locator->processes, record);

	struct perf_mapping mapping = record->mapping;
	AUTO_FREE char *path = xstrndup(mapping.path.data, mapping.path.length);
	struct sampled_process *const process = process_by_pid(&locator->processes, mapping.pid);

	mapping.path = text_of(path);
	return process && map(locator, process, &mapping, lookahead);
}

/* Files that were mapped earlier may turn out to be the build: a stripped one, for instance. */
static bool
apply_backlog(struct locator *locator, struct lookahead *lookahead)
{
	AUTO(perf_batch_deinit) struct perf_batch backlog = locator->backlog;

	locator->backlog = (struct perf_batch){0};
	if (backlog.records.count == LONGEST_BACKLOG)
		return true;
	orphans_deinit(&locator->orphans);
	process_table_deinit(&locator->processes);
	perf_batch_seal(&backlog);
	vec_for_each (record, &backlog.records)
		if (!apply(locator, record, lookahead))
			return false;
	return true;
}

bool
locator_apply(struct locator *locator, const struct perf_record *record,
	      struct lookahead *lookahead)
{
	const struct variants *const variants = locator->identifier.variants;

	if (record->kind == PERF_BUILD_ID)
		return identifier_list_build_id(&locator->identifier, &record->mapping);
	locator->saw_mappings |= record->kind == PERF_MAPPING;
	locator->saw_forks |= record->kind == PERF_FORK;
	/* Samples may trail an exit, and a new owner of the pid comes with a fork. */
	if (record->kind == PERF_EXIT)
		return true;
	if (variants->named)
		return apply(locator, record, lookahead);
	if (!locator->backlog.records.count)
		perf_batch_clear(&locator->backlog);
	if (locator->backlog.records.count < LONGEST_BACKLOG)
		perf_batch_add(&locator->backlog, record);
	return apply(locator, record, lookahead) &&
	       (!variants->named || apply_backlog(locator, lookahead));
}

static bool
map_all(struct locator *locator, struct sampled_process *process,
	const struct perf_mappings *mappings)
{
	vec_for_each (mapping, mappings)
		if (!map(locator, process, mapping, NULL))
			return false;
	return true;
}

static bool
ask_resolver(struct locator *locator, struct sampled_process *process)
{
	struct resolver *const resolver = locator->identifier.resolver;
	const struct variants *const variants = locator->identifier.variants;
	const bool was_known = variants->named, was_complete = process->is_complete;
	AUTO_FREE struct perf_mappings mappings = {0};

	resolver->list_mappings(resolver, process->pid, &mappings);
	if (!map_all(locator, process, &mappings) ||
	    (!was_known && variants->named && !map_all(locator, process, &mappings)))
		return false;
	/* The pid may have gone to some other process. */
	if (!process->space.has_bias) {
		address_space_clear(&process->space);
		process->source = SPACE_GUESSED;
		process->is_complete = was_complete;
	}
	return true;
}

bool
locate_sample(struct locator *locator, struct located_sample *located)
{
	struct sampled_process *const process = located->process;

	located->is_unmapped = false;
	if (process->is_complete && process->source == SPACE_MAPPED)
		return true;
	if (!process->is_complete && !locator->identifier.resolver->has_saved_maps &&
	    !orphans_adopt(&locator->orphans, locator->identifier.variants, process,
			   &located->sample))
		return false;
	if (process->source == SPACE_UNTRIED && !ask_resolver(locator, process))
		return false;
	if (process->source == SPACE_GUESSED && !locator_guess(locator, located))
		return false;
	located->is_unmapped |= sample_is_contested(process, &located->sample);
	return true;
}
