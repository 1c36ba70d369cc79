#include "ocolos-swap/plan.h"

#include "lib/note.h"

enum { PAIR_BYTES = 16 };

const char *
obstacle_name(enum obstacle obstacle)
{
	static const char *const names[OBSTACLE_COUNT] = {
		[OBSTACLE_NONE] = "none",
		[OBSTACLE_COMPUTED_GOTO] = "computed-goto",
		[OBSTACLE_UNDECODABLE] = "undecodable",
		[OBSTACLE_RUNS_ON] = "runs-past-its-end",
		[OBSTACLE_UNCLEAR_OPERAND] = "unclear-operand",
		[OBSTACLE_TIED] = "tied-to-left-code",
		[OBSTACLE_TRANSACTION] = "transaction",
		[OBSTACLE_SKIPPED_PREFIX] = "skipped-prefix",
		[OBSTACLE_FLOW_DIFFERS] = "flow-differs",
		[OBSTACLE_SHORT_ENTRY] = "short-entry",
		[OBSTACLE_TARGET_IN_ENTRY] = "target-in-entry",
		[OBSTACLE_ENTRY_ACROSS_PAGES] = "entry-across-pages",
	};

	return names[obstacle];
}

static void
put_pair(struct buffer *out, uint64_t first, uint64_t second)
{
	buffer_put_uint(out, first, 8);
	buffer_put_uint(out, second, 8);
}

void
plan_write(const struct plan *plan, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer descriptor = {0};

	buffer_put_uint(&descriptor, PLAN_VERSION, 4);
	buffer_put_uint(&descriptor, plan->eh_frame, 8);
	buffer_put_uint(&descriptor, plan->entries.count, 4);
	vec_for_each (entry, &plan->entries)
		put_pair(&descriptor, entry->address, entry->target);
	buffer_put_uint(&descriptor, plan->leftovers.count, 4);
	vec_for_each (leftover, &plan->leftovers)
		put_pair(&descriptor, leftover->function, leftover->obstacle);
	buffer_put_uint(&descriptor, plan->pinned.count, 4);
	vec_for_each (range, &plan->pinned)
		put_pair(&descriptor, range->start, range->end);
	buffer_put_uint(&descriptor, plan->virtuals.count, 4);
	vec_for_each (entry, &plan->virtuals)
		put_pair(&descriptor, entry->address, entry->target);
	buffer_put_note(out, NOTE_OWNER, NOTE_PLAN, buffer_bytes(&descriptor));
}

static struct cursor
next_list(struct cursor *cursor)
{
	const uint64_t count = cursor_u32(cursor);

	return cursor_over(cursor_bytes(cursor, count * PAIR_BYTES));
}

static bool
next_pair(struct cursor *list, uint64_t *ret_first, uint64_t *ret_second)
{
	*ret_first = cursor_u64(list);
	*ret_second = cursor_u64(list);
	return !list->bad;
}

static bool
read_lists(struct plan *plan, struct cursor *cursor)
{
	uint64_t first, second, previous_end = 0;

	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);) {
		if (first < previous_end || first > INT64_MAX)
			return false;
		previous_end = first + ENTRY_JUMP_LENGTH;
		vec_push(&plan->entries, (struct plan_entry){first, second});
	}
	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);) {
		if (second >= OBSTACLE_COUNT)
			return false;
		vec_push(&plan->leftovers, (struct plan_leftover){first, (enum obstacle)second});
	}
	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);)
		vec_push(&plan->pinned, (struct plan_range){first, second});
	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);)
		vec_push(&plan->virtuals, (struct plan_entry){first, second});
	return !cursor->bad && !cursor_left(cursor);
}

bool
plan_parse(struct plan *plan, struct bytes descriptor)
{
	struct cursor cursor = cursor_over(descriptor);

	*plan = (struct plan){0};
	if (!note_check_version(&cursor, PLAN_SECTION, PLAN_VERSION))
		return false;
	plan->eh_frame = cursor_u64(&cursor);
	return read_lists(plan, &cursor) || fail("%s is damaged", PLAN_SECTION);
}

bool
plan_read(struct plan *plan, const struct image *generation)
{
	struct bytes descriptor;

	*plan = (struct plan){0};
	if (!image_note(generation, PLAN_SECTION, &descriptor))
		return fail("%s: no %s, so it is not a generation", generation->path, PLAN_SECTION);
	return plan_parse(plan, descriptor) || fail_context("%s", generation->path);
}

void
plan_deinit(struct plan *plan)
{
	vec_deinit(&plan->entries);
	vec_deinit(&plan->leftovers);
	vec_deinit(&plan->pinned);
	vec_deinit(&plan->virtuals);
}

bool
plan_pins(const struct plan *plan, uint64_t return_address)
{
	/* A call that never returns may be the last instruction of its function. */
	const uint64_t call = return_address - 1;
	const size_t count = count_up_to(plan->pinned.items, plan->pinned.count, start, call);

	return count && call < plan->pinned.items[count - 1].end;
}

const struct plan_entry *
plan_virtual(const struct plan *plan, uint64_t function)
{
	const struct plan_entry *const entries = plan->virtuals.items;
	const size_t count = count_up_to(entries, plan->virtuals.count, address, function);

	return count && entries[count - 1].address == function ? &entries[count - 1] : NULL;
}
