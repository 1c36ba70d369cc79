#include "lib/elf/lsda.h"

#include <inttypes.h>

#include "lib/base/table.h"

/* An LSDA does not say how many types it has: only its actions tell. */
struct action_walk {
	struct cursor cursor;
	uint64_t actions, types_end; /* offsets in the table */
	uint64_t type_count;
	struct table seen; /* offsets read before: chains share their tails, and may loop */
};

static bool
first_visit(struct action_walk *walk, uint64_t offset, bool is_action)
{
	const uint64_t key = offset << 1 | is_action;

	cursor_seek(&walk->cursor, offset);
	if (walk->cursor.bad || table_find(&walk->seen, &key))
		return false;
	table_add(&walk->seen, uint64_t, &key);
	return true;
}

static void
note_type(struct action_walk *walk, uint64_t number)
{
	if (number > walk->type_count)
		walk->type_count = number;
}

/* The list of types that an exception specification allows ends in a zero. */
static void
walk_specification(struct action_walk *walk, uint64_t offset)
{
	for (uint64_t number = 1; number && first_visit(walk, offset, false);) {
		number = cursor_uleb(&walk->cursor);
		note_type(walk, number);
		offset = walk->cursor.offset;
	}
}

static void
walk_actions(struct action_walk *walk, uint64_t offset)
{
	for (int64_t step = 1; step && first_visit(walk, offset, true);) {
		const int64_t filter = cursor_sleb(&walk->cursor);

		offset = walk->cursor.offset;
		step = cursor_sleb(&walk->cursor);
		offset += (uint64_t)step;
		if (filter < 0)
			walk_specification(walk, walk->types_end + ~(uint64_t)filter);
		else
			note_type(walk, (uint64_t)filter);
	}
}

static bool
read_call_sites(struct lsda *lsda, struct cursor *cursor, uint64_t address,
		struct action_walk *walk)
{
	const uint8_t encoding = cursor_u8(cursor);
	const uint64_t length = cursor_uleb(cursor);

	if (length > cursor_left(cursor) || (encoding & ~EH_FORMAT_MASK))
		return false;
	walk->actions = cursor->offset + length;
	while (!cursor->bad && cursor->offset < walk->actions) {
		eh_read_number(cursor, encoding); /* start */
		eh_read_number(cursor, encoding); /* length */
		struct eh_pointer pad = eh_read_pointer(cursor, address, encoding);
		const uint64_t action = cursor_uleb(cursor);

		if (pad.value) {
			pad.value += lsda->base.value;
			vec_push(&lsda->landing_pads, pad);
		}
		if (action)
			walk_actions(walk, walk->actions + action - 1);
	}
	return !cursor->bad && !walk->cursor.bad && cursor->offset == walk->actions;
}

static bool
read_types(struct lsda *lsda, struct located_bytes table, uint8_t encoding,
	   const struct action_walk *walk)
{
	struct cursor cursor = cursor_over(table.bytes);
	const uint8_t size = eh_encoded_size(encoding);

	if (!walk->type_count)
		return true;
	if (!size || walk->types_end < walk->actions ||
	    walk->type_count > (walk->types_end - walk->actions) / size)
		return false;
	cursor_seek(&cursor, walk->types_end - walk->type_count * size);
	while (!cursor.bad && cursor.offset < walk->types_end)
		vec_push(&lsda->types, eh_read_pointer(&cursor, table.address, encoding));
	return !cursor.bad;
}

bool
lsda_parse(struct lsda *lsda, struct located_bytes table, uint64_t function_start)
{
	struct cursor cursor = cursor_over(table.bytes);
	struct action_walk walk = {.cursor = cursor};
	const uint8_t base_encoding = cursor_u8(&cursor);

	*lsda = (struct lsda){.base = eh_read_pointer(&cursor, table.address, base_encoding)};
	if (base_encoding == EH_OMITTED)
		lsda->base.value = function_start;

	const uint8_t type_encoding = cursor_u8(&cursor);
	if (type_encoding != EH_OMITTED) {
		walk.types_end = cursor_uleb(&cursor);
		walk.types_end += cursor.offset;
	}
	const bool sound = read_call_sites(lsda, &cursor, table.address, &walk) &&
			   read_types(lsda, table, type_encoding, &walk);

	table_deinit(&walk.seen);
	return sound || fail("damaged or unknown exception table at %#" PRIx64, table.address);
}

void
lsda_deinit(struct lsda *lsda)
{
	vec_deinit(&lsda->landing_pads);
	vec_deinit(&lsda->types);
}
