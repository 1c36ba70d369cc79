/*
 * Reads fdata.  Nearly every line is a branch with no escapes, spaced as BOLT spaces it.  Such
 * plain lines are taken straight from the input's buffer, in one pass over their bytes, and then
 * looked up a batch at a time, so that the waits for memory overlap.  Any other goes to the full
 * parser.
 */
#include <inttypes.h>

#include "lib/base/alloc.h"
#include "lib/fdata/digits.h"
#include "lib/fdata/fdata.h"
#include "lib/fdata/line.h"

/* What may be read after a name: three numbers of a word each, with their blanks. */
enum { MARGIN = 32, BATCH_LINES = 256 };

#define NOT_PLAIN UINT32_MAX

/* A name in the input's buffer, once for each run of lines that repeat it. */
struct mention {
	struct text spelt;
	struct text_key key;
	uint32_t hash;
};

struct plain_line {
	struct fdata_key key; /* its names are the batch's mentions until they are looked up */
	uint64_t mispredicts, count;
	uint32_t mention_count; /* with those of the lines before */
	const char *end;
};

struct batch {
	struct plain_line lines[BATCH_LINES];
	struct mention mentions[2 * BATCH_LINES];
	uint32_t name_indices[2 * BATCH_LINES];
	uint32_t line_count, mention_count;
};

/* The name that the next is likely to equal. */
struct recent_name {
	struct text spelt;
	uint32_t mention;
};

struct reader {
	struct fdata *fdata;
	struct input *input;
	uint64_t fine_weight, line_number;
	bool no_lbr, bolted, has_branches; /* of this file */
};

static bool
blame_line(const struct reader *reader)
{
	return fail_context("%s:%" PRIu64, input_name(reader->input), reader->line_number);
}

static inline __attribute__((always_inline)) bool
mention_name(const struct reader *reader, struct batch *batch, const char *start, const char *end,
	     struct recent_name *ret)
{
	const char *const blank = memchr(start, ' ', (size_t)(end - start));
	if (!blank || end - blank < MARGIN)
		return false;

	struct mention *const mention = &batch->mentions[batch->mention_count];
	mention->spelt = text_between(start, blank);
	mention->key = text_key_of(start, mention->spelt.length);
	mention->hash = table_hash(&mention->key);
	table_prefetch_slot(&reader->fdata->names, mention->hash);
	*ret = (struct recent_name){mention->spelt, batch->mention_count++};
	return true;
}

/* Consumes "TYPE NAME OFFSET ".  The name becomes the recent one. */
static inline __attribute__((always_inline)) bool
take_plain_place(const struct reader *reader, struct batch *batch, const char **next,
		 const char *end, struct recent_name *recent, uint32_t *ret_place,
		 uint64_t *ret_offset)
{
	const char *const start = *next;
	const size_t length = recent->spelt.length;

	if ((size_t)(end - start) < length + 2 + MARGIN || (start[0] | 1) != '1' || start[1] != ' ')
		return false;

	const char *const name = start + 2;
	if (!(length && name[length] == ' ' && memcmp(name, recent->spelt.data, length) == 0) &&
	    !mention_name(reader, batch, name, end, recent))
		return false;

	const char *const offset = name + recent->spelt.length + 1;
	const unsigned digits = read_short_hex(offset, ret_offset);
	*ret_place = fdata_place(recent->mention, start[0] == '1');
	*next = offset + digits + 1;
	return digits && offset[digits] == ' ';
}

/* Consumes "MISPREDICTS COUNT" and the end of the line. */
static inline bool
take_plain_counts(const char **next, struct plain_line *ret)
{
	const char *const first = *next;
	const unsigned first_digits = read_short_decimal(first, &ret->mispredicts);
	const char *const second = first + first_digits + 1;
	const char *end = second + read_short_decimal(second, &ret->count);

	if (!first_digits || second[-1] != ' ' || end == second)
		return false;
	if (__builtin_expect(*end == '\r', false))
		end++;
	*next = end + 1;
	return *end == '\n';
}

/* Takes the lines that look plain, though their names may yet turn out not to be. */
static void
parse_batch(const struct reader *reader, struct text text, struct batch *batch)
{
	const char *next = text.data, *const end = text_end(text);
	struct recent_name from = {0};

	batch->mention_count = 0;
	for (batch->line_count = 0; batch->line_count < BATCH_LINES; batch->line_count++) {
		struct plain_line *const line = &batch->lines[batch->line_count];
		struct fdata_key *const key = &line->key;

		if (!take_plain_place(reader, batch, &next, end, &from, &key->from,
				      &key->from_offset))
			break;

		struct recent_name to = from;
		if (!take_plain_place(reader, batch, &next, end, &to, &key->to, &key->to_offset) ||
		    !take_plain_counts(&next, line))
			break;
		line->mention_count = batch->mention_count;
		line->end = next;
	}
}

/* The index of the name, or NOT_PLAIN. */
static uint32_t
look_up_name(const struct reader *reader, const struct mention *mention)
{
	struct table *const names = &reader->fdata->names;
	struct fdata_name *name = table_find_hashed(names, &mention->key, mention->hash);

	if (!name && fdata_name_is_plain(mention->spelt)) {
		const uint32_t index = fdata_intern(names, mention->spelt);

		name = &table_entries(names, struct fdata_name)[index];
	}
	if (!name || !name->is_plain)
		return NOT_PLAIN;
	name->from_bolted |= reader->bolted;
	return (uint32_t)(name - table_entries(names, struct fdata_name));
}

/* Ends the batch before the first line that has a name which is not plain. */
static void
look_up_names(const struct reader *reader, struct batch *batch)
{
	uint32_t known = 0;

	for (uint32_t i = 0; i < batch->mention_count; i++)
		table_prefetch_entry(&reader->fdata->names, batch->mentions[i].hash);
	while (batch->line_count && known < batch->lines[batch->line_count - 1].mention_count &&
	       (batch->name_indices[known] = look_up_name(reader, &batch->mentions[known])) !=
		       NOT_PLAIN)
		known++;
	while (batch->line_count && batch->lines[batch->line_count - 1].mention_count > known)
		batch->line_count--;
}

static bool
add_batch(struct reader *reader, struct batch *batch)
{
	struct fdata_sums *const sums = &reader->fdata->sums[FDATA_BRANCH];
	struct plain_line *const end = batch->lines + batch->line_count;

	for (struct plain_line *line = batch->lines; line < end; line++) {
		line->key.from = fdata_renumber(line->key.from, batch->name_indices);
		line->key.to = fdata_renumber(line->key.to, batch->name_indices);
		fdata_prefetch_slot(sums, line->key);
	}
	/* merge-fdata writes lines in no order, and then the processor cannot foresee their sums.
	 */
	if (batch->mention_count > batch->line_count)
		for (const struct plain_line *line = batch->lines; line < end; line++)
			fdata_prefetch_sum(sums, line->key);
	for (const struct plain_line *line = batch->lines; line < end; line++) {
		reader->line_number++;
		if (!fdata_add(reader->fdata, FDATA_BRANCH, line->key, line->mispredicts,
			       line->count, reader->fine_weight))
			return blame_line(reader);
	}
	return true;
}

/* Takes as many lines as it can of those that are at hand. */
static bool
read_plain_lines(struct reader *reader)
{
	struct batch batch;
	struct bytes bytes;

	do {
		if (!input_peek_bytes(reader->input, 0, &bytes))
			return false;

		const struct text text = {(const char *)bytes.data, bytes.size};
		parse_batch(reader, text, &batch);
		look_up_names(reader, &batch);
		if (!add_batch(reader, &batch))
			return false;
		if (batch.line_count)
			input_consume(reader->input,
				      (size_t)(batch.lines[batch.line_count - 1].end - text.data));
	} while (batch.line_count == BATCH_LINES);
	return true;
}

static bool
place_of(const struct reader *reader, const struct fdata_written_place *written, uint32_t *ret)
{
	struct table *const names = &reader->fdata->names;
	struct text name = written->name;
	AUTO_FREE char *unescaped = NULL;

	if (memchr(name.data, '\0', name.length))
		return fail(
			"%s: the name '%s' goes on with a zero byte; copy or make the file again",
			input_name(reader->input), name.data);
	if (memchr(name.data, '\\', name.length)) {
		size_t length = 0;

		unescaped = xmalloc(name.length);
		for (size_t i = 0; i < name.length; i++)
			unescaped[length++] = name.data[name.data[i] == '\\' ? ++i : i];
		name = (struct text){unescaped, length};
	}

	const uint32_t index = fdata_intern(names, name);
	table_entries(names, struct fdata_name)[index].from_bolted |= reader->bolted;
	*ret = fdata_place(index, written->type % FDATA_TYPES_OF_A_KIND != 0);
	return true;
}

static bool
check_kind(struct reader *reader, enum fdata_kind kind)
{
	reader->has_branches |= kind == FDATA_BRANCH;
	if (kind == FDATA_SAMPLE && !reader->no_lbr)
		return fail(
			"a record with one place needs a no_lbr header; add it, or make the file "
			"again if the line is cut");
	return fdata_expect(reader->fdata, kind);
}

static bool
add_record(struct reader *reader, const struct fdata_written *record)
{
	struct fdata_key key = {.from_offset = record->from.offset};

	if (!place_of(reader, &record->from, &key.from))
		return false;
	if (record->kind != FDATA_SAMPLE) {
		key.to_offset = record->to.offset;
		if (!place_of(reader, &record->to, &key.to))
			return false;
	}
	return (check_kind(reader, record->kind) &&
		fdata_add(reader->fdata, record->kind, key, record->mispredicts, record->count,
			  reader->fine_weight)) ||
	       blame_line(reader);
}

static bool
take_other_line(struct reader *reader, struct text line)
{
	struct text word;

	if (fdata_is_no_lbr_header(line)) {
		reader->no_lbr = true;
		take_word(&line, &word);
		while (take_word(&line, &word))
			if (!fdata_add_event(reader->fdata, word))
				return fail(
					"an event's name holds a control character; copy or make the file again");
		return fdata_expect(reader->fdata, FDATA_SAMPLE);
	}
	if (text_is(text_trim_end(line), "boltedcollection")) {
		reader->bolted = true;
		fdata_mark_bolted(reader->fdata);
		return true;
	}
	return fdata_is_comment(line) ||
	       fail("this is not an fdata record; check that the file is a profile, and is whole");
}

static bool
take_line(struct reader *reader, const struct line *line)
{
	struct fdata_written record;

	reader->line_number++;
	if (!fdata_check_whole(line))
		return blame_line(reader);
	if (fdata_parse_record(line->text, &record))
		return add_record(reader, &record);
	return take_other_line(reader, line->text) || blame_line(reader);
}

bool
fdata_read(struct fdata *fdata, struct input *input, double weight)
{
	struct reader reader = {.fdata = fdata, .input = input};
	struct line line;

	if (!fine_weight_of(weight, &reader.fine_weight))
		return false;
	while (input_next_line(input, &line)) {
		if (!line.text.data)
			return true;
		if (!take_line(&reader, &line) ||
		    (reader.has_branches && !read_plain_lines(&reader)))
			return false;
	}
	return false;
}

bool
fdata_read_file(struct fdata *fdata, const char *path, double weight)
{
	struct input *const input = input_create(path);
	const bool read = input && fdata_read(fdata, input, weight);

	input_destroy(input);
	return read;
}
