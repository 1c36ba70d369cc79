#include "lib/perf/data/decode.h"

#include <sys/mman.h>

/* The flags of a branch entry. */
#define BRANCH_MISPREDICTED UINT64_C(1)
#define BRANCH_PREDICTED UINT64_C(2)
#define BRANCH_SPECULATION (UINT64_C(3) << 24)
#define BRANCH_WRONG_PATH (UINT64_C(1) << 24)
#define BRANCH_NOT_TAKEN (UINT64_C(1) << 33)

static bool
damaged(const char *kind)
{
	return fail("a %s record is damaged; copy or record it again", kind);
}

/* Marks the cursor bad if there are not that many. */
static struct bytes
take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
	return cursor_bytes(cursor, count > LARGEST_RECORD ? UINT64_MAX : count * item_size);
}

/* Returns the counters that a sample has read, each as its value, its id and maybe more. */
static struct bytes
take_counters(struct cursor *body, uint64_t format, size_t *ret_id_offset, size_t *ret_size)
{
	const size_t times = size_of_fields(format & (READ_TIME_ENABLED | READ_TIME_RUNNING));
	const bool is_group = format & READ_GROUP;
	const uint64_t count = is_group ? cursor_u64(body) : 1;

	cursor_bytes(body, is_group ? times : 0);
	*ret_id_offset = sizeof(uint64_t) + (is_group ? 0 : times);
	*ret_size = *ret_id_offset + size_of_fields(format & (READ_ID | READ_LOST));
	return take_array(body, count, *ret_size);
}

static void
add_sample(struct perf_batch *batch, struct perf_sample *sample, const struct event *event,
	   struct bytes entries)
{
	struct branch *const branches = perf_batch_reserve(batch, entries.size / BRANCH_ENTRY_SIZE);
	size_t depth = 0;

	for (size_t at = 0; at < entries.size; at += BRANCH_ENTRY_SIZE) {
		struct cursor entry =
			cursor_over((struct bytes){entries.data + at, BRANCH_ENTRY_SIZE});
		const uint64_t from = cursor_u64(&entry), to = cursor_u64(&entry);
		const uint64_t flags = cursor_u64(&entry);

		if ((!from && !to) || flags & BRANCH_NOT_TAKEN ||
		    (flags & BRANCH_SPECULATION) == BRANCH_WRONG_PATH)
			continue;
		branches[depth++] = (struct branch){
			from, to, "-MPP"[flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED)]};
	}
	sample->event = event->name;
	perf_batch_add_sample(batch, sample, depth);
}

/* The event of a counter, if it has advanced since it was last read; else NULL. */
static const struct event *
advance_counter(struct events *events, struct cursor counter, size_t id_offset)
{
	const uint64_t count = cursor_u64(&counter);

	cursor_seek(&counter, id_offset);

	const uint64_t id = cursor_u64(&counter);
	struct event_id *const known = table_find(&events->ids, &id);
	if (!known || known->last_count == count)
		return NULL;
	known->last_count = count;
	return &events->list.items[known->event_index];
}

static bool
decode_sample(const struct raw_record *record, struct events *events, struct perf_batch *batch)
{
	const struct event *const event = event_of_record(events, record);
	if (!event)
		return false;

	const uint64_t fields = event->sample_type;
	struct cursor body = record_body(record);
	struct perf_sample sample = {.pid = NO_PID, .has_ip = fields & SAMPLE_IP};
	struct bytes counters = {0}, entries = {0};
	size_t id_offset = 0, counter_size = 0;

	cursor_bytes(&body, size_of_fields(fields & SAMPLE_IDENTIFIER));
	if (sample.has_ip)
		sample.ip = cursor_u64(&body);
	if (fields & SAMPLE_TID)
		sample.pid = (int32_t)(uint32_t)cursor_u64(&body);
	cursor_bytes(&body,
		     size_of_fields(fields & (SAMPLE_TIME | SAMPLE_ADDR | SAMPLE_ID |
					      SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_PERIOD)));
	if (fields & SAMPLE_READ)
		counters = take_counters(&body, event->read_format, &id_offset, &counter_size);
	if (fields & SAMPLE_CALLCHAIN)
		take_array(&body, cursor_u64(&body), sizeof(uint64_t));
	if (fields & SAMPLE_RAW)
		cursor_bytes(&body, cursor_u32(&body));
	/* With --call-graph lbr it is a stack of calls, and no history. */
	if (fields & SAMPLE_BRANCH_STACK && !(event->branch_sample_type & BRANCH_CALL_STACK)) {
		const uint64_t count = cursor_u64(&body);

		cursor_bytes(&body, size_of_fields(event->branch_sample_type & BRANCH_HW_INDEX));
		entries = take_array(&body, count, BRANCH_ENTRY_SIZE);
	}
	if (body.bad || sample.pid < NO_PID || sample.pid > LARGEST_PID)
		return damaged("sample");

	if (!counters.size || !(event->read_format & READ_ID)) {
		add_sample(batch, &sample, event, entries);
		return true;
	}
	/* Like perf, count the sample of a group's leader once for each member. */
	for (struct cursor cursor = cursor_over(counters); cursor_left(&cursor);) {
		const struct event *const member = advance_counter(
			events, cursor_over(cursor_bytes(&cursor, counter_size)), id_offset);

		if (member)
			add_sample(batch, &sample, member, entries);
	}
	return true;
}

void
decode_path(const char *path, struct perf_mapping *ret)
{
	ret->path = text_of(path);
	ret->deleted = take_suffix(&ret->path, " (deleted)");
}

static void
take_build_id(struct cursor *body, struct perf_mapping *ret)
{
	const uint8_t size = (uint8_t)cursor_u32(body);
	const struct bytes id = cursor_bytes(body, sizeof(ret->build_id));

	body->bad |= size > id.size;
	if (!body->bad) {
		memcpy(ret->build_id, id.data, size);
		ret->build_id_size = size;
	}
}

static void
take_inode(struct cursor *body, struct perf_inode *ret)
{
	ret->major = cursor_u32(body);
	ret->minor = cursor_u32(body);
	ret->number = cursor_u64(body);
	ret->generation = cursor_u64(body);
}

static bool
decode_mapping(const struct raw_record *record, struct perf_batch *batch)
{
	struct cursor body = record_body(record);
	struct perf_record new = {PERF_MAPPING,
				  .mapping.pid = (int32_t)(uint32_t)cursor_u64(&body)};
	struct perf_mapping *const mapping = &new.mapping;
	bool executable = !(record->misc & MISC_MMAP_DATA);

	mapping->start = cursor_u64(&body);
	mapping->length = cursor_u64(&body);
	mapping->offset = cursor_u64(&body);
	if (record->type == RECORD_MMAP2) {
		if (record->misc & MISC_MMAP_BUILD_ID)
			take_build_id(&body, mapping);
		else
			take_inode(&body, &mapping->inode);

		/* The first kernels to have this record, and some other writers, leave it 0. */
		const uint32_t protection = cursor_u32(&body);
		executable = protection ? protection & PROT_EXEC : executable;
		cursor_u32(&body); /* the flags */
	}
	decode_path(cursor_string(&body), mapping);
	if (body.bad)
		return damaged("mapping");
	if (executable)
		perf_batch_add(batch, &new);
	return true;
}

static bool
decode_task(const struct raw_record *record, struct perf_batch *batch)
{
	struct cursor body = record_body(record);
	struct perf_record new = {.task = {(int32_t)cursor_u32(&body), .parent_pid = NO_PID}};

	if (record->type == RECORD_COMM) {
		new.kind = record->misc &MISC_COMM_EXEC ? PERF_EXEC : PERF_COMM;
	} else {
		new.kind = record->type == RECORD_FORK ? PERF_FORK : PERF_EXIT;
		new.task.parent_pid = (int32_t)cursor_u32(&body);
	}
	new.task.tid = (int32_t)cursor_u32(&body);
	perf_batch_add(batch, &new);
	return !body.bad || damaged("task");
}

bool
decode_record(const struct raw_record *record, struct events *events, struct perf_batch *batch)
{
	const unsigned mode = record->misc & MISC_CPUMODE_MASK;

	if (mode == MISC_GUEST_KERNEL || mode == MISC_GUEST_USER)
		return true;
	if (record->type == RECORD_SAMPLE)
		return decode_sample(record, events, batch);
	if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2)
		return decode_mapping(record, batch);
	return decode_task(record, batch);
}

void
decode_losses(const struct raw_record *record, struct perf_losses *losses)
{
	struct cursor body = record_body(record);

	if (record->type == RECORD_LOST) {
		cursor_u64(&body); /* the event */
		losses->lost_records += cursor_u64(&body);
	} else if (record->type == RECORD_LOST_SAMPLES) {
		losses->lost_samples += cursor_u64(&body);
	}
}
