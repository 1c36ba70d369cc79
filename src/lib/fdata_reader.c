/* Reads fdata.  One thread parses lines and numbers their names; the other adds up the counts. */
#include <inttypes.h>

#include "lib/fdata_internal.h"
#include "lib/readahead.h"

/* A record as it stands in the text, with its names still escaped. */
struct written_place {
	unsigned type;
	struct text name;
	uint64_t offset;
};

struct written_record {
	enum fdata_kind kind;
	struct written_place from, to;
	uint64_t mispredicts, count;
};

struct record {
	struct fdata_key key;
	enum fdata_kind kind;
	uint32_t hash;
	uint64_t mispredicts, count, line_number;
};

struct batch {
	VEC(struct record) records;
};

struct spelling {
	struct text_key key;
	uint32_t name_index;
};

struct reader {
	struct fdata *fdata; /* the sums are the caller's thread's, and the rest is the parser's */
	struct input *input;
	struct batch batches[READAHEAD_BATCHES];
	struct table spellings;
	bool no_lbr, bolted; /* this file's headers */
};

/* Types 0 to 2 are places in branches and samples, 3 to 5 in memory records. */
enum { TYPES_OF_A_KIND = 3 };

/* A name ends at the first blank that no backslash escapes. */
static bool
take_name(struct text *text, struct text *ret)
{
	for (struct text rest = *text;;) {
		const char *const blank = memchr(rest.data, ' ', rest.length);
		size_t backslashes = 0;

		if (!blank)
			return false;
		*ret = text_between(text->data, blank);
		rest = text_between(blank + 1, text_end(rest));
		while (backslashes < ret->length && *(blank - 1 - backslashes) == '\\')
			backslashes++;
		if (backslashes % 2 == 0) {
			*text = rest;
			return true;
		}
	}
}

static inline bool
take_place(struct text *text, struct written_place *ret)
{
	if (!text->length || text->data[0] < '0' || text->data[0] > '5')
		return false;
	ret->type = (unsigned)(text->data[0] - '0');
	*text = text_after(*text, 1);
	if (!take_blanks(text) || !take_name(text, &ret->name))
		return false;
	take_blanks(text);
	return take_hex(text, &ret->offset) && take_blanks(text);
}

static bool
parse_record(struct text line, struct written_record *ret)
{
	line = text_trim_end(line);
	take_blanks(&line);
	if (!take_place(&line, &ret->from))
		return false;

	const bool memory = ret->from.type >= TYPES_OF_A_KIND;
	ret->mispredicts = 0;
	if (!memory && (line.length < 2 || !is_blank(line.data[1]))) {
		ret->kind = FDATA_SAMPLE;
	} else {
		ret->kind = memory ? FDATA_MEMORY : FDATA_BRANCH;
		if (!take_place(&line, &ret->to) || (ret->to.type >= TYPES_OF_A_KIND) != memory ||
		    (!memory && !(take_decimal(&line, &ret->mispredicts) && take_blanks(&line))))
			return false;
	}
	return take_decimal(&line, &ret->count) && !line.length;
}

static bool
is_header(struct text line, const char *name)
{
	struct text word;

	return take_word(&line, &word) && text_is(word, name);
}

static bool
is_empty_or_comment(struct text line)
{
	take_blanks(&line);
	return !line.length || line.data[0] == '#';
}

bool
fdata_recognise(const char *text, size_t size)
{
	struct text rest = {text, size}, line = {text, 0};
	struct written_record record;

	while (rest.length && is_empty_or_comment(line)) {
		const char *const newline = memchr(rest.data, '\n', rest.length);

		line = text_between(rest.data, newline ?: text_end(rest));
		rest = text_after(rest, line.length + (newline != NULL));
		take_suffix(&line, "\r");
	}
	if (is_empty_or_comment(line))
		return false;
	if (is_header(line, "no_lbr") || is_header(line, "boltedcollection") ||
	    (parse_record(line, &record) && record.kind != FDATA_SAMPLE))
		return true;

	/* A bad record, which fdata_read() will explain. */
	struct text second = line;
	if (take_place(&second, &record.from) && take_place(&second, &record.to))
		return true;

	/* A piece of a record.  Samples of a pid below 6 start alike, but go on with a number. */
	struct text type, name;
	return !is_blank(line.data[0]) && take_word(&line, &type) && type.length == 1 &&
	       type.data[0] >= '0' && type.data[0] <= '5' && take_word(&line, &name) &&
	       !is_digit(name.data[0]) && !text_is_hex(name) && !text_ends_with(name, ":") &&
	       !text_starts_with(name, "PERF_RECORD_") && !text_find(line, "0x");
}

/* A name's index in the profile.  Its escapes are removed only the first time. */
static bool
look_up(struct reader *reader, struct text spelt, uint32_t *ret_index)
{
	const struct text_key key = text_key_of(spelt.data, spelt.length);
	const struct spelling *const known = table_find(&reader->spellings, &key);

	if (known) {
		*ret_index = known->name_index;
		return true;
	}
	if (memchr(spelt.data, '\0', spelt.length))
		return fail("a name holds a zero byte; the file is damaged, so make it again");

	AUTO_FREE char *name = xmalloc(spelt.length + 1);
	size_t length = 0;
	for (size_t i = 0; i < spelt.length; i++) {
		i += spelt.data[i] == '\\';
		name[length++] = spelt.data[i];
	}
	*ret_index = fdata_intern(&reader->fdata->names, (struct text){name, length});
	table_entries(&reader->fdata->names, struct fdata_name)[*ret_index].from_bolted |=
		reader->bolted;
	table_add(&reader->spellings, struct spelling, &key)->name_index = *ret_index;
	return true;
}

static bool
are_equal(struct text a, struct text b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* The name last looked up: most records stay in the function of the record before them. */
struct recent_name {
	struct text spelt;
	uint32_t index;
};

static inline bool
number_place(struct reader *reader, const struct written_place *place, struct recent_name *recent,
	     uint32_t *ret)
{
	if (!are_equal(place->name, recent->spelt)) {
		if (!look_up(reader, place->name, &recent->index))
			return false;
		recent->spelt = place->name;
	}
	*ret = fdata_place(recent->index, place->type % TYPES_OF_A_KIND != 0);
	return true;
}

static bool
take_other_line(struct reader *reader, struct text line)
{
	struct text word;

	if (is_header(line, "no_lbr")) {
		reader->no_lbr = true;
		take_word(&line, &word);
		while (take_word(&line, &word))
			fdata_add_event(reader->fdata, word);
		return fdata_expect(reader->fdata, FDATA_SAMPLE);
	}
	if (text_is(text_trim_end(line), "boltedcollection")) {
		reader->bolted = true;
		fdata_mark_bolted(reader->fdata);
		return true;
	}
	return is_empty_or_comment(line) ||
	       fail("this is not an fdata record; check that the file is a profile, and is whole");
}

static bool
take_line(struct reader *reader, const struct line *line, struct recent_name *recent,
	  struct batch *batch)
{
	struct written_record written;

	if (line->unterminated && !is_empty_or_comment(line->text))
		return fail(
			"the file is cut short in the middle of a line; copy or make it again, or "
			"add the last newline if that is all it lacks");
	if (!parse_record(line->text, &written))
		return take_other_line(reader, line->text);
	if (written.kind == FDATA_SAMPLE && !reader->no_lbr)
		return fail(
			"a record with one place needs a no_lbr header; add it, or make the file "
			"again if the line is cut");
	if (written.kind == FDATA_BRANCH && (!reader->fdata->has_branches || reader->no_lbr) &&
	    !fdata_expect(reader->fdata, FDATA_BRANCH))
		return false;

	struct record record = {.key.from_offset = written.from.offset,
				.kind = written.kind,
				.mispredicts = written.mispredicts,
				.count = written.count,
				.line_number = line->number};
	if (!number_place(reader, &written.from, recent, &record.key.from))
		return false;
	if (written.kind != FDATA_SAMPLE) {
		struct recent_name from = *recent;

		record.key.to_offset = written.to.offset;
		if (!number_place(reader, &written.to, &from, &record.key.to))
			return false;
	}
	record.hash = table_hash(&record.key);
	vec_push(&batch->records, record);
	return true;
}

static bool
fill(void *context, size_t index, bool *ret_last)
{
	struct reader *const reader = context;
	struct recent_name recent = {0};
	struct batch batch = reader->batches[index];
	struct line line;
	bool taken = true;

	batch.records.count = 0;
	do {
		taken = input_next_line(reader->input, &line) &&
			(!line.text.data || take_line(reader, &line, &recent, &batch) ||
			 fail_context("%s:%" PRIu64, input_name(reader->input), line.number));
	} while (taken && line.text.data && input_has_line(reader->input));
	reader->batches[index] = batch;
	*ret_last = !taken || !line.text.data;
	return taken;
}

static bool
add_batch(const struct reader *reader, struct batch batch, uint64_t fine_weight)
{
	const struct table *const branches = &reader->fdata->sums[FDATA_BRANCH];

	vec_for_each (record, &batch.records)
		table_prefetch_slot(branches, record->hash);
	vec_for_each (record, &batch.records)
		table_prefetch_entry(branches, record->hash);
	vec_for_each (record, &batch.records)
		if (!fdata_add(reader->fdata, record->kind, &record->key, record->mispredicts,
			       record->count, fine_weight))
			return fail_context("%s:%" PRIu64, input_name(reader->input),
					    record->line_number);
	return true;
}

bool
fdata_read(struct fdata *fdata, struct input *input, double weight)
{
	struct reader reader = {.fdata = fdata, .input = input};
	uint64_t fine_weight;
	bool read = true;
	size_t index;

	if (!fdata_fine_weight(weight, &fine_weight))
		return false;

	struct readahead *const readahead = readahead_create(input, fill, &reader);
	for (bool last = false; read && !last;)
		read = readahead_next(readahead, &index, &last) &&
		       add_batch(&reader, reader.batches[index], fine_weight);
	readahead_destroy(readahead);
	for (index = 0; index < READAHEAD_BATCHES; index++)
		vec_deinit(&reader.batches[index].records);
	table_deinit(&reader.spellings);
	return read;
}

bool
fdata_read_file(struct fdata *fdata, const char *path, double weight)
{
	struct input *const input = input_create(path);
	const bool read = input && fdata_read(fdata, input, weight);

	input_destroy(input);
	return read;
}
