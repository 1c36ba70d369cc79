#include "lib/replay/address_space.h"

#include "lib/bolt/generation_note.h"
#include "lib/proc/procfs.h"

/* A thread shares its process's space. */
struct task {
	int64_t id;
	struct space *space;
};

void
spaces_deinit(struct spaces *spaces)
{
	vec_for_each (space, &spaces->all) {
		vec_deinit(&(*space)->regions);
		free(*space);
	}
	vec_deinit(&spaces->all);
	table_deinit(&spaces->tasks);
	spaces->last_mapped = NULL;
}

static struct task *
task_of(struct spaces *spaces, int64_t id)
{
	struct task *const task = table_find(&spaces->tasks, &id);

	if (task)
		return task;
	if (spaces->tasks.count < MOST_TASKS)
		return table_add(&spaces->tasks, struct task, &id);
	fail("more than %d processes and threads; split the input", MOST_TASKS);
	return NULL;
}

/* With `own`, the id is known to be a pid, though it may once have been another's thread. */
static struct space *
space_of(struct spaces *spaces, int32_t id, bool own)
{
	struct task *const task = task_of(spaces, id);

	if (task && (!task->space || (own && task->space->pid != id))) {
		task->space = xcalloc(1, sizeof(*task->space));
		task->space->pid = id;
		vec_push(&spaces->all, task->space);
	}
	return task ? task->space : NULL;
}

static void
clear(struct space *space)
{
	vec_deinit(&space->regions);
	*space = (struct space){.pid = space->pid};
}

static void
inherit(struct space *space, const struct space *parent)
{
	if (space == parent)
		return;
	clear(space);
	if (parent->source != SPACE_MAPPED)
		return;
	vec_for_each (region, &parent->regions)
		vec_push(&space->regions, *region);
	space->source = SPACE_MAPPED;
	space->has_bias = parent->has_bias;
	space->bias = parent->bias;
}

bool
space_overlay(struct space *space, uint64_t start, uint64_t size, const uint64_t *to_place)
{
	const uint64_t end = start + size;
	struct region pieces[3];
	size_t count = 0;

	if (end <= start)
		return true;

	/* The regions in [first, last) give way to the pieces. */
	const struct region *const regions = space->regions.items;
	const size_t last = count_up_to(regions, space->regions.count, start, end - 1);
	size_t first = last;
	while (first && regions[first - 1].start + regions[first - 1].size > start)
		first--;
	if (first < last && regions[first].start < start)
		pieces[count++] =
			(struct region){regions[first].start, start - regions[first].start,
					regions[first].to_place};
	if (to_place)
		pieces[count++] = (struct region){start, size, *to_place};
	if (first < last && regions[last - 1].start + regions[last - 1].size > end)
		pieces[count++] =
			(struct region){end, regions[last - 1].start + regions[last - 1].size - end,
					regions[last - 1].to_place};
	if (!count && first == last)
		return true;
	if (space->regions.count + count > MOST_REGIONS)
		return fail("process %d maps the program over %d times; the input is not a real "
			    "recording",
			    space->pid, MOST_REGIONS);
	vec_reserve(&space->regions, count);
	memmove(space->regions.items + first + count, space->regions.items + last,
		(space->regions.count - last) * sizeof(*pieces));
	memcpy(space->regions.items + first, pieces, count * sizeof(*pieces));
	space->regions.count += count - (last - first);
	return true;
}

static void
set_bias(struct space *space, const struct member *member, uint64_t bias)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};

	if (image_is_generation(member_image(member))) {
		if (space->has_bias || !generation_note_read(&note, member_image(member)))
			return;
		bias += note.executable_bias;
	}
	if (!space->has_bias || space->bias != bias)
		space->announced = false;
	space->has_bias = true;
	space->bias = bias;
}

/* Cuts the range off where its link-time addresses would no longer fit in a place. */
static bool
add_region(struct space *space, const struct member *member, uint64_t start, uint64_t size,
	   uint64_t bias)
{
	const uint64_t limit = UINT64_C(1) << PLACE_ADDRESS_BITS;
	const uint64_t to_place = member->place_base - bias;

	if (start - bias >= limit)
		return true;
	return space_overlay(space, start,
			     size < limit - (start - bias) ? size : limit - (start - bias),
			     &to_place);
}

bool
space_add_member(struct space *space, const struct member *member, uint64_t bias)
{
	vec_for_each (segment, &member_image(member)->segments)
		if (segment_is_code(segment) &&
		    !add_region(space, member, segment->p_vaddr + bias, segment->p_filesz, bias))
			return false;
	set_bias(space, member, bias);
	return true;
}

static bool
map_member(struct spaces *spaces, struct space *space, const struct identity *identity,
	   const struct perf_mapping *mapping)
{
	const struct member *const member = identity->member;

	if (member->unusable)
		return add_region(space, member, mapping->start, mapping->length, mapping->start);
	spaces->last_mapped = space;
	/* Records made up for perf2bolt put a fixed-address program at 0. */
	if (!mapping->start && !image_is_pie(member_image(member)))
		return space_add_member(space, member, 0);
	set_bias(space, member, identity->bias);
	return add_region(space, member, mapping->start, mapping->length, identity->bias);
}

/*
 * Anonymous memory at the program's addresses is its code all the same: text that was copied to
 * huge pages, or BOLT's new code as the Ocolos prototype loads it.
 */
static bool
map_anonymous(struct spaces *spaces, struct space *space, const struct perf_mapping *mapping)
{
	const struct member *const named = spaces->family->named;

	if (!named || !space->has_bias || image_is_generation(member_image(named)))
		return true;
	vec_for_each (segment, &member_image(named)->segments) {
		uint64_t start = segment->p_vaddr + space->bias, end = start + segment->p_filesz;

		if (start < mapping->start)
			start = mapping->start;
		if (end > mapping->start + mapping->length)
			end = mapping->start + mapping->length;
		if (segment_is_code(segment) && start < end && !region_containing(space, start) &&
		    !add_region(space, named, start, end - start, space->bias))
			return false;
	}
	return true;
}

static bool
is_anonymous(struct text path)
{
	return !path.length || text_starts_with(path, "//anon") ||
	       text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "[anon");
}

static bool
apply_mapping(struct spaces *spaces, struct space *space, const struct perf_mapping *mapping)
{
	struct identity identity = {0};

	if (is_anonymous(mapping->path))
		return map_anonymous(spaces, space, mapping);
	if (space->source == SPACE_GUESSED)
		clear(space);
	space->source = SPACE_MAPPED;
	if (mapping->path.data[0] != '[' && !family_identify(spaces->family, mapping, &identity))
		return false;
	return identity.member ? map_member(spaces, space, &identity, mapping)
			       : space_overlay(space, mapping->start, mapping->length, NULL);
}

static bool
apply_task(struct spaces *spaces, const struct perf_record *record)
{
	const struct perf_task *const task = &record->task;
	struct space *const space = space_of(spaces, task->pid, true);
	struct task *const thread = space ? task_of(spaces, task->tid) : NULL;

	if (!thread)
		return false;
	thread->space = space;
	if (record->kind == PERF_EXEC) {
		clear(space);
		space->has_execed = true;
	} else if (record->kind == PERF_FORK && task->parent_pid != task->pid) {
		const struct space *const parent = space_of(spaces, task->parent_pid, true);

		if (!parent)
			return false;
		inherit(space, parent);
	}
	return true;
}

bool
spaces_apply(struct spaces *spaces, const struct perf_record *record)
{
	/* Samples may trail an exit, and a new owner of the pid comes with a fork. */
	if (record->kind == PERF_EXIT)
		return true;
	if (record->kind != PERF_MAPPING)
		return apply_task(spaces, record);

	struct space *const space = space_of(spaces, record->mapping.pid, true);
	return space && apply_mapping(spaces, space, &record->mapping);
}

/* `owner` is the live process whose maps these are, or 0. */
static bool
apply_maps(struct spaces *spaces, struct space *space, const struct maps *maps, int32_t owner)
{
	vec_for_each (line, maps) {
		const struct perf_mapping mapping = {
			.pid = owner,
			.start = line->start,
			.length = line->end - line->start,
			.offset = line->offset,
			.path = {line->path, strlen(line->path)},
			.deleted = line->deleted,
		};

		if ((line->protection & PROT_EXEC) && !apply_mapping(spaces, space, &mapping))
			return false;
	}
	if (!space->has_bias)
		clear(space);
	return true;
}

static bool
touches(const struct space *space, const struct perf_sample *sample)
{
	for (size_t i = 0; i < sample->branch_count; i++)
		if (region_containing(space, sample->branches[i].from))
			return true;
	return sample->has_ip && region_containing(space, sample->ip);
}

/* By default perf prints a sample's tid, which only task records tie to a process. */
static bool
is_thread_of_last(const struct spaces *spaces, const struct space *space,
		  const struct perf_sample *sample)
{
	return spaces->last_mapped && !space->has_execed && !space->has_bias &&
	       touches(spaces->last_mapped, sample);
}

static bool
try_maps(struct spaces *spaces, struct space *space)
{
	AUTO(maps_deinit) struct maps live = {0};
	struct space *const last_mapped = spaces->last_mapped;
	bool applied = true;

	if (spaces->saved_maps)
		applied = apply_maps(spaces, space, spaces->saved_maps, 0);
	else if (space->pid > 0 && maps_read_process(&live, space->pid))
		applied = apply_maps(spaces, space, &live, space->pid);
	spaces->last_mapped = last_mapped;
	if (space->source == SPACE_UNTRIED)
		space->source = SPACE_GUESSED;
	return applied;
}

struct space *
spaces_for_sample(struct spaces *spaces, const struct perf_sample *sample)
{
	struct space *const space = space_of(spaces, sample->pid, false);

	if (!space || space->source == SPACE_MAPPED)
		return space;
	if (!spaces->saved_maps && is_thread_of_last(spaces, space, sample))
		inherit(space, spaces->last_mapped);
	if (space->source == SPACE_UNTRIED && !try_maps(spaces, space))
		return NULL;
	return space->source == SPACE_MAPPED || space_guess(spaces, space, sample) ? space : NULL;
}
