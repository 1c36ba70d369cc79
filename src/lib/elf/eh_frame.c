#include "lib/elf/eh_frame.h"

/* More than any CIE needs before its instructions; it bounds the work for each FDE. */
enum { LONGEST_CIE_HEAD = 64 };

struct cie {
	struct located_bytes record;
	struct eh_pointer personality;
	uint8_t start_encoding, lsda_encoding;
	bool has_augmentation_data;
};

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

			cie->personality = eh_read_pointer(cursor, cie->record.address, encoding);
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

/* Whether an FDE whose rules begin so changes what its CIE says, before any code has run. */
static bool
changes_frame(uint8_t first_rule)
{
	enum { ADVANCE_4 = 0x04, UNDEFINED = 0x07, REMEMBER = 0x0a, ADVANCE = 0x40, KIND = 0xc0 };

	return first_rule > ADVANCE_4 && first_rule != UNDEFINED && first_rule != REMEMBER &&
	       (first_rule & KIND) != ADVANCE;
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
	function.start = eh_read_pointer(&cursor, record.address, cie.start_encoding);
	function.size = eh_read_number(&cursor, cie.start_encoding);
	const uint64_t data_size = cie.has_augmentation_data ? cursor_uleb(&cursor) : 0;
	struct cursor rules = cursor;

	if (data_size)
		function.lsda = eh_read_pointer(&cursor, record.address, cie.lsda_encoding);
	cursor_bytes(&rules, data_size);
	function.starts_in_frame = changes_frame(cursor_u8(&rules));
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

bool
lsda_read(struct lsda *lsda, const struct image *image, const struct eh_function *function)
{
	const uint64_t address = function->lsda.value;

	return lsda_parse(lsda, (struct located_bytes){image_bytes_at(image, address), address},
			  function->start.value);
}
