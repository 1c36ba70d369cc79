#include "lib/perf/data/header.h"

#include <inttypes.h>

#include "lib/base/buffer.h"
#include "lib/perf/data/decode.h"

enum { SECTION_SIZE = 16, FIRST_ATTR_SIZE = 64, EVENT_UPDATE_NAME = 2 };

struct file {
	struct input *input;
	uint64_t size;
};

static bool
damaged(const char *part)
{
	return fail("%s is damaged; copy or record it again", part);
}

static bool
add_build_id(const struct raw_record *record, struct perf_batch *batch)
{
	static const uint8_t zeros[4];
	struct cursor body = record_body(record);
	struct perf_record new = {PERF_BUILD_ID, .mapping.pid = NO_PID};

	cursor_u32(&body); /* the machine */
	struct bytes id = cursor_bytes(&body, sizeof(new.mapping.build_id));
	const uint8_t size = (uint8_t)cursor_u32(&body);
	decode_path(cursor_string(&body), &new.mapping);

	if (record->misc & MISC_BUILD_ID_SIZE)
		id.size = size;
	if (body.bad || id.size > sizeof(new.mapping.build_id))
		return damaged("its list of build-ids");
	/* Older releases of perf pad a short id and do not say so. */
	while (!(record->misc & MISC_BUILD_ID_SIZE) && id.size &&
	       memcmp(id.data + id.size - sizeof(zeros), zeros, sizeof(zeros)) == 0)
		id.size -= sizeof(zeros);
	if (!id.size || (record->misc & MISC_CPUMODE_MASK) != MISC_USER)
		return true;
	memcpy(new.mapping.build_id, id.data, id.size);
	new.mapping.build_id_size = id.size;
	perf_batch_add(batch, &new);
	return true;
}

static bool
take_feature(uint64_t feature, struct bytes bytes, struct events *events, struct perf_batch *batch)
{
	struct cursor cursor = cursor_over(bytes);
	struct raw_record record;

	if (feature == FEATURE_EVENT_DESC)
		return events_describe(events, bytes);
	if (feature != FEATURE_BUILD_ID)
		return true;
	while (take_raw_record(&cursor, &record))
		if (!add_build_id(&record, batch))
			return false;
	return !cursor_left(&cursor) || damaged("its list of build-ids");
}

static struct bytes
take_rest(struct cursor *cursor)
{
	return cursor_bytes(cursor, cursor_left(cursor));
}

static bool
take_attr_record(struct cursor body, struct events *events)
{
	struct cursor start = body;

	cursor_u32(&start); /* the type */
	const struct bytes attr = cursor_bytes(&body, cursor_u32(&start) ?: FIRST_ATTR_SIZE);
	return (attr.size >= FIRST_ATTR_SIZE || damaged("the description of an event")) &&
	       events_add(events, attr, take_rest(&body));
}

bool
header_take_record(const struct raw_record *record, struct events *events, struct perf_batch *batch)
{
	struct cursor body = record_body(record);

	switch (record->type) {
	case RECORD_HEADER_ATTR:
		return take_attr_record(body, events);
	case RECORD_HEADER_BUILD_ID:
		return add_build_id(record, batch);
	case RECORD_HEADER_FEATURE: {
		const uint64_t feature = cursor_u64(&body);

		return take_feature(feature, take_rest(&body), events, batch);
	}
	case RECORD_EVENT_UPDATE:
		if (cursor_u64(&body) == EVENT_UPDATE_NAME) {
			const uint64_t id = cursor_u64(&body);

			events_name(events, id, cursor_string(&body));
		}
		return true;
	default:
		return true;
	}
}

static struct file_section
take_section(struct cursor *cursor)
{
	const uint64_t offset = cursor_u64(cursor);

	return (struct file_section){offset, cursor_u64(cursor)};
}

static bool
check_inside(const struct file *file, struct file_section section)
{
	return (section.offset <= file->size && section.size <= file->size - section.offset) ||
	       fail("the recording is truncated: it ends after %" PRIu64 " of at least %" PRIu64
		    " bytes; copy it again, or record on a disk with room",
		    file->size, section.offset + section.size);
}

/* Replaces the contents of the buffer. */
static bool
read_section(const struct file *file, struct file_section section, struct buffer *ret)
{
	if (!check_inside(file, section))
		return false;
	if (section.size > LARGEST_SECTION)
		return fail("a part of its header passes the limit of %d MiB; copy or record it "
			    "again",
			    LARGEST_SECTION >> 20);
	ret->size = 0;
	return !section.size || input_read_at(file->input, section.offset,
					      buffer_extend(ret, section.size), section.size);
}

/* Each entry is an attribute and the section that holds its ids. */
static bool
read_events(const struct file *file, struct file_section entries, uint64_t entry_size,
	    struct events *events)
{
	AUTO(buffer_deinit) struct buffer table = {0}, ids = {0};

	if (entry_size < FIRST_ATTR_SIZE + SECTION_SIZE || entries.size % entry_size)
		return damaged("its header");
	if (!read_section(file, entries, &table))
		return false;
	for (struct cursor cursor = cursor_over(buffer_bytes(&table)); cursor_left(&cursor);) {
		const struct bytes attr = cursor_bytes(&cursor, entry_size - SECTION_SIZE);

		if (!read_section(file, take_section(&cursor), &ids) ||
		    !events_add(events, attr, buffer_bytes(&ids)))
			return false;
	}
	return true;
}

/* After the records comes a section for each bit that is set in the header. */
static bool
read_features(const struct file *file, uint64_t offset, struct bytes bits, struct events *events,
	      struct perf_batch *batch)
{
	AUTO(buffer_deinit) struct buffer buffer = {0};

	for (size_t feature = 0; feature < 8 * bits.size; feature++) {
		if (!(bits.data[feature / 8] >> feature % 8 & 1))
			continue;
		if (feature == FEATURE_DIR_FORMAT)
			return fail_as(FAILURE_UNSUPPORTED,
				       "`perf record --threads` put its samples in several files; "
				       "read the directory with " PERF_SCRIPT_COMMAND);
		if (!read_section(file, (struct file_section){offset, SECTION_SIZE}, &buffer))
			return false;
		offset += SECTION_SIZE;

		struct cursor cursor = cursor_over(buffer_bytes(&buffer));
		const struct file_section section = take_section(&cursor);
		if (!check_inside(file, section))
			return false;
		if ((feature == FEATURE_BUILD_ID || feature == FEATURE_EVENT_DESC) &&
		    !(read_section(file, section, &buffer) &&
		      take_feature(feature, buffer_bytes(&buffer), events, batch)))
			return false;
	}
	return true;
}

bool
header_read_file(struct input *input, struct events *events, struct perf_batch *batch,
		 struct file_section *ret_data)
{
	AUTO(buffer_deinit) struct buffer start = {0};
	struct file file = {input};

	input_is_seekable(input, &file.size);
	if (!read_section(&file, (struct file_section){0, FILE_HEADER_SIZE}, &start))
		return false;

	struct cursor cursor = cursor_over(buffer_bytes(&start));
	cursor_u64(&cursor); /* the magic */
	const uint64_t header_size = cursor_u64(&cursor), entry_size = cursor_u64(&cursor);
	const struct file_section entries = take_section(&cursor);
	*ret_data = take_section(&cursor);
	take_section(&cursor); /* event types, long unused */

	if (header_size < FILE_HEADER_SIZE)
		return damaged("its header");
	/* Perf fills in the size, and writes the build-ids, as it exits. */
	if (!ret_data->size)
		return fail("the recording is unfinished: perf is still running, or was killed; "
			    "end `perf record` with SIGINT or SIGTERM and wait for it");
	return check_inside(&file, *ret_data) && read_events(&file, entries, entry_size, events) &&
	       read_features(&file, ret_data->offset + ret_data->size, take_rest(&cursor), events,
			     batch);
}
