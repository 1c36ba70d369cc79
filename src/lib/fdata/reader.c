/* Reads fdata.  One thread parses lines; the other looks up their names and adds their counts. */
#include <inttypes.h>

#include "lib/base/readahead.h"
#include "lib/base/vec.h"
#include "lib/fdata/fdata.h"
#include "lib/fdata/line.h"

struct record {
	struct fdata_key key; /* its names are the batch's mentions until they are looked up */
	enum fdata_kind kind;
	uint32_t hash;
	uint64_t mispredicts, count, line_number;
};

/* A name, once for each run of records that repeat it. */
struct mention {
	size_t start, length; /* in the batch's text */
	struct text_key key;
	uint32_t hash;
};

struct batch {
	VEC(struct record) records;
	VEC(struct mention) mentions;
	VEC(char) text;
	bool bolted;
} __attribute__((aligned(CACHE_LINE)));

struct spelling {
	struct text_key key;
	uint32_t name_index;
};

struct reader {
	struct batch batches[READAHEAD_BATCHES];
	/* The adder's. */
	VEC(uint32_t) name_indices;
	struct table spellings;

	/* The parser's, but for the profile's names and sums. */
	struct fdata *fdata;
	struct input *input;
	bool no_lbr, bolted, has_branches; /* of this file */
};

/* The first name of the last record. */
struct recent {
	struct text name;
	uint32_t mention;
};

static inline uint32_t
mention(struct batch *batch, const struct fdata_written_place *place, struct recent *recent)
{
	if (place->name.data != recent->name.data) {
		*recent = (struct recent){place->name, (uint32_t)batch->mentions.count};
		vec_push(&batch->mentions, (struct mention){.start = batch->text.count,
							    .length = place->name.length});
		vec_reserve(&batch->text, place->name.length);
		put_text(batch->text.items + batch->text.count, place->name);
		batch->text.count += place->name.length;
	}
	return fdata_place(recent->mention, place->type % FDATA_TYPES_OF_A_KIND != 0);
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
take_line(struct reader *reader, const struct line *line, struct recent *recent,
	  struct batch *batch)
{
	struct fdata_written written;

	if (line->unterminated && !fdata_is_comment(line->text))
		return fail(
			"the file is cut short in the middle of a line; copy or make it again, or "
			"add the last newline if that is all it lacks");
	if (!fdata_parse_record(line->text, recent->name, &written))
		return take_other_line(reader, line->text);
	if (written.kind == FDATA_SAMPLE && !reader->no_lbr)
		return fail(
			"a record with one place needs a no_lbr header; add it, or make the file "
			"again if the line is cut");
	if (written.kind == FDATA_BRANCH && !reader->has_branches) {
		reader->has_branches = true;
		if (!fdata_expect(reader->fdata, FDATA_BRANCH))
			return false;
	}
	if (written.kind == FDATA_SAMPLE)
		written.to = (struct fdata_written_place){.name = written.from.name};

	const uint32_t from = mention(batch, &written.from, recent);
	struct recent first = *recent;
	const uint32_t to = mention(batch, &written.to, &first);
	vec_push(&batch->records,
		 (struct record){{from, to, written.from.offset, written.to.offset},
				 written.kind,
				 0,
				 written.mispredicts,
				 written.count,
				 line->number});
	return true;
}

static bool
parse_batch(void *context, size_t index, bool *ret_last)
{
	struct reader *const reader = context;
	struct batch *const batch = &reader->batches[index];
	struct recent recent = {0};
	struct line line;

	batch->records.count = batch->mentions.count = batch->text.count = 0;
	do {
		if (!input_next_line(reader->input, &line))
			return false;
		*ret_last = !line.text.data;
		if (!*ret_last && !take_line(reader, &line, &recent, batch))
			return fail_context("%s:%" PRIu64, input_name(reader->input), line.number);
	} while (!*ret_last && input_has_line(reader->input));
	batch->bolted = reader->bolted;
	return true;
}

/* A name's escapes are removed the first time that the file has it. */
static const struct spelling *
add_spelling(struct reader *reader, const struct batch *batch, const struct mention *mention)
{
	const char *const spelt = batch->text.items + mention->start;
	struct table *const names = &reader->fdata->names;
	AUTO_FREE char *name = xstrndup(spelt, mention->length);
	size_t length = strlen(name);

	if (length < mention->length) {
		fail("%s: the name '%s' goes on with a zero byte; copy or make the file again",
		     input_name(reader->input), name);
		return NULL;
	}
	if (strchr(name, '\\')) {
		length = 0;
		for (size_t i = 0; i < mention->length; i++)
			name[length++] = spelt[spelt[i] == '\\' ? ++i : i];
	}

	struct spelling *const spelling =
		table_add(&reader->spellings, struct spelling, &mention->key);
	spelling->name_index = fdata_intern(names, (struct text){name, length});
	table_entries(names, struct fdata_name)[spelling->name_index].from_bolted |= batch->bolted;
	return spelling;
}

static bool
look_up_names(struct reader *reader, const struct batch *batch)
{
	const struct table *const spellings = &reader->spellings;

	vec_for_each (mention, &batch->mentions) {
		mention->key = text_key_of(batch->text.items + mention->start, mention->length);
		mention->hash = table_hash(&mention->key);
		table_prefetch_slot(spellings, mention->hash);
	}
	vec_for_each (mention, &batch->mentions)
		table_prefetch_entry(spellings, mention->hash);
	reader->name_indices.count = 0;
	vec_for_each (mention, &batch->mentions) {
		const struct spelling *const spelling =
			table_find_hashed(spellings, &mention->key, mention->hash)
				?: add_spelling(reader, batch, mention);

		if (!spelling)
			return false;
		vec_push(&reader->name_indices, spelling->name_index);
	}
	return true;
}

static bool
add_records(const struct reader *reader, const struct batch *batch, uint64_t fine_weight)
{
	const struct table *const branches = &reader->fdata->sums[FDATA_BRANCH];

	vec_for_each (record, &batch->records) {
		struct fdata_key *const key = &record->key;

		key->from = fdata_renumber(key->from, reader->name_indices.items);
		key->to = record->kind == FDATA_SAMPLE
				  ? 0
				  : fdata_renumber(key->to, reader->name_indices.items);
	}
	vec_for_each (record, &batch->records) {
		record->hash = table_hash(&record->key);
		table_prefetch_slot(branches, record->hash);
	}
	vec_for_each (record, &batch->records)
		table_prefetch_entry(branches, record->hash);
	vec_for_each (record, &batch->records)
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

	if (!fine_weight_of(weight, &fine_weight))
		return false;

	struct readahead *const readahead = readahead_create(input, parse_batch, &reader);
	for (bool last = false; read && !last;)
		read = readahead_next(readahead, &index, &last) &&
		       look_up_names(&reader, &reader.batches[index]) &&
		       add_records(&reader, &reader.batches[index], fine_weight);
	readahead_destroy(readahead);
	for (index = 0; index < READAHEAD_BATCHES; index++) {
		vec_deinit(&reader.batches[index].records);
		vec_deinit(&reader.batches[index].mentions);
		vec_deinit(&reader.batches[index].text);
	}
	table_deinit(&reader.spellings);
	vec_deinit(&reader.name_indices);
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
