#include <inttypes.h>

#include "lib/base/table.h"
#include "lib/elf/eh_frame.h"

/* More than any CIE needs before its instructions; it bounds the work for each FDE. */
enum { LONGEST_CIE_HEAD = 64 };

struct cie {
	struct located_bytes record;
	struct eh_pointer personality;
	uint8_t start_encoding, lsda_encoding;
	bool has_augmentation_data;
};

static uint8_t
encoded_size(uint8_t encoding)
{
	static const uint8_t sizes[EH_FORMAT_MASK + 1] = {
		[EH_ABSOLUTE] = 8, [EH_UDATA2] = 2, [EH_UDATA4] = 4, [EH_UDATA8] = 8,
		[EH_SDATA2] = 2,   [EH_SDATA4] = 4, [EH_SDATA8] = 8,
	};

	return sizes[encoding & EH_FORMAT_MASK];
}

static uint64_t
read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & EH_FORMAT_MASK) {
	case EH_ULEB:
		return cursor_uleb(cursor);
	case EH_SLEB:
		return (uint64_t)cursor_sleb(cursor);
	case EH_SDATA2:
		return (uint64_t)(int16_t)cursor_u16(cursor);
	case EH_SDATA4:
		return (uint64_t)(int32_t)cursor_u32(cursor);
	default:
		cursor->bad |= !encoded_size(encoding);
		return cursor_uint(cursor, encoded_size(encoding));
	}
}

/* `base` is the address of the cursor's first byte.  An unknown encoding makes the cursor bad. */
static struct eh_pointer
read_pointer(struct cursor *cursor, uint64_t base, uint8_t encoding)
{
	struct eh_pointer pointer = {.place = base + cursor->offset};

	if (encoding == EH_OMITTED)
		return pointer;
	pointer.is_relative = (encoding & EH_BASE_MASK) == EH_PC_RELATIVE;
	cursor->bad |= (encoding & EH_BASE_MASK) && !pointer.is_relative;
	pointer.size = encoded_size(encoding);
	pointer.value = read_number(cursor, encoding);
	if (pointer.is_relative && pointer.value)
		pointer.value += pointer.place;
	return pointer;
}

/* The record at `offset`, length field included; no bytes if it overruns the section. */
static struct located_bytes
record_at(struct located_bytes section, uint64_t offset)
{
	struct cursor cursor = cursor_over(section.bytes);

	cursor_seek(&cursor, offset);
	const uint64_t length = cursor_u32(&cursor);
	cursor_seek(&cursor, offset);
	return (struct located_bytes){cursor_bytes(&cursor, length + 4), section.address + offset};
}

static void
read_augmentation(struct cursor *cursor, const char *letters, struct cie *cie)
{
	cie->has_augmentation_data = true;
	cursor_uleb(cursor);
	for (; *letters; letters++) {
		if (*letters == 'R') {
			cie->start_encoding = cursor_u8(cursor);
		} else if (*letters == 'L') {
			cie->lsda_encoding = cursor_u8(cursor);
		} else if (*letters == 'P') {
			const uint8_t encoding = cursor_u8(cursor);

			cie->personality = read_pointer(cursor, cie->record.address, encoding);
		} else if (*letters != 'S') {
			cursor->bad = true;
		}
	}
}

static bool
read_cie(struct located_bytes record, struct cie *ret)
{
	struct cursor cursor = cursor_over(record.bytes);

	if (cursor.bytes.size > LONGEST_CIE_HEAD)
		cursor.bytes.size = LONGEST_CIE_HEAD;
	*ret = (struct cie){.record = record, .lsda_encoding = EH_OMITTED};
	cursor_u32(&cursor);
	const uint32_t id = cursor_u32(&cursor);
	const uint8_t version = cursor_u8(&cursor);
	const char *augmentation = cursor_string(&cursor);

	cursor_uleb(&cursor); /* code alignment */
	cursor_sleb(&cursor); /* data alignment */
	if (version == 1)     /* the return address's column */
		cursor_u8(&cursor);
	else
		cursor_uleb(&cursor);
	if (*augmentation == 'z')
		read_augmentation(&cursor, augmentation + 1, ret);
	else if (*augmentation)
		return false;
	return !cursor.bad && id == 0 && (version == 1 || version == 3) &&
	       ret->start_encoding != EH_OMITTED;
}

/* Appends the record to the frame if it is an FDE. */
static bool
read_record(struct eh_frame *frame, struct located_bytes section, struct located_bytes record)
{
	const uint64_t id_offset = record.address - section.address + 4;
	struct cursor cursor = cursor_over(record.bytes);
	struct cie cie;

	if (cursor_u32(&cursor) == 0)
		return !cursor.bad;
	const uint32_t distance_to_cie = cursor_u32(&cursor);
	if (distance_to_cie == 0)
		return !cursor.bad;
	if (!read_cie(record_at(section, id_offset - distance_to_cie), &cie))
		return false;

	struct eh_function function = {record, cie.record, .personality = cie.personality};
	function.start = read_pointer(&cursor, record.address, cie.start_encoding);
	function.size = read_number(&cursor, cie.start_encoding);
	if (cie.has_augmentation_data && cursor_uleb(&cursor))
		function.lsda = read_pointer(&cursor, record.address, cie.lsda_encoding);
	vec_push(&frame->functions, function);
	return !cursor.bad;
}

bool
eh_frame_parse(struct eh_frame *frame, struct located_bytes section)
{
	*frame = (struct eh_frame){0};
	for (size_t offset = 0; offset < section.bytes.size;) {
		const struct located_bytes record = record_at(section, offset);

		if (!read_record(frame, section, record))
			return fail("damaged or unknown unwind record at .eh_frame+%#zx", offset);
		offset += record.bytes.size;
	}
	return true;
}

bool
eh_frame_read(struct eh_frame *frame, const struct image *image)
{
	const struct section *section = image_section_by_name(image, ".eh_frame");
	struct located_bytes region = {0};

	if (section)
		region = (struct located_bytes){section->bytes, section->header.sh_addr};
	return eh_frame_parse(frame, region) || fail_context("%s", image->path);
}

void
eh_frame_deinit(struct eh_frame *frame)
{
	vec_deinit(&frame->functions);
}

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
		read_number(cursor, encoding); /* start */
		read_number(cursor, encoding); /* length */
		struct eh_pointer pad = read_pointer(cursor, address, encoding);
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
	const uint8_t size = encoded_size(encoding);

	if (!walk->type_count)
		return true;
	if (!size || walk->types_end < walk->actions ||
	    walk->type_count > (walk->types_end - walk->actions) / size)
		return false;
	cursor_seek(&cursor, walk->types_end - walk->type_count * size);
	while (!cursor.bad && cursor.offset < walk->types_end)
		vec_push(&lsda->types, read_pointer(&cursor, table.address, encoding));
	return !cursor.bad;
}

bool
lsda_parse(struct lsda *lsda, struct located_bytes table, uint64_t function_start)
{
	struct cursor cursor = cursor_over(table.bytes);
	struct action_walk walk = {.cursor = cursor};
	const uint8_t base_encoding = cursor_u8(&cursor);

	*lsda = (struct lsda){.base = read_pointer(&cursor, table.address, base_encoding)};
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

bool
lsda_read(struct lsda *lsda, const struct image *image, const struct eh_function *function)
{
	const uint64_t address = function->lsda.value;

	return lsda_parse(lsda, (struct located_bytes){image_bytes_at(image, address), address},
			  function->start.value);
}

void
lsda_deinit(struct lsda *lsda)
{
	vec_deinit(&lsda->landing_pads);
	vec_deinit(&lsda->types);
}
