/* Writes fdata in the one order that llvm-bolt reads to the end: headers, code, memory. */
#include "lib/fdata/fdata.h"
#include "lib/fdata/order.h"

enum { BUFFER_SIZE = 128 << 10, ROOM_FOR_NUMBERS = 128 };

struct writer {
	FILE *stream;
	VEC(char) buffer;
	VEC(char) spellings;
	VEC(size_t) spelling_starts; /* by name index, and then the end */
};

static void
writer_deinit(struct writer *writer)
{
	vec_deinit(&writer->buffer);
	vec_deinit(&writer->spellings);
	vec_deinit(&writer->spelling_starts);
}

/* `out` has room for twice the name.  A leading tab would pass for part of the blank before it. */
static char *
put_name(char *out, const char *name)
{
	for (const char *next = name; *next; *out++ = *next++)
		if (*next == ' ' || *next == '\\' || (*next == '\t' && next == name))
			*out++ = '\\';
	return out;
}

void
fdata_print_name(const char *name, FILE *stream)
{
	AUTO_FREE char *spelt = xmalloc(2 * strlen(name) + 1);

	fwrite(spelt, 1, (size_t)(put_name(spelt, name) - spelt), stream);
}

static bool
spell_names(struct writer *writer, const struct fdata_ordered *ordered)
{
	vec_push(&writer->spelling_starts, 0);
	vec_for_each (name, &ordered->names) {
		if (!**name || strchr(*name, '\n'))
			return fail("fdata cannot hold the name '%s'; rename the function", *name);
		vec_reserve(&writer->spellings, 2 * strlen(*name));
		char *const start = writer->spellings.items + writer->spellings.count;
		writer->spellings.count += (size_t)(put_name(start, *name) - start);
		vec_push(&writer->spelling_starts, writer->spellings.count);
	}
	return true;
}

static struct text
spelling_of(const struct writer *writer, uint32_t place)
{
	const size_t *const start = &writer->spelling_starts.items[place >> 1];

	return (struct text){writer->spellings.items + start[0], start[1] - start[0]};
}

static char *
put_place(char *out, enum fdata_kind kind, uint32_t place, struct text name, uint64_t offset)
{
	*out++ = (kind == FDATA_MEMORY ? "34" : "01")[place & 1];
	*out++ = ' ';
	out = put_text(out, name);
	*out++ = ' ';
	out = put_hex(out, offset);
	*out++ = ' ';
	return out;
}

static void
flush(struct writer *writer)
{
	fwrite(writer->buffer.items, 1, writer->buffer.count, writer->stream);
	writer->buffer.count = 0;
}

static void
write_sum(struct writer *writer, enum fdata_kind kind, const struct fdata_sum *sum)
{
	const struct text from = spelling_of(writer, sum->key.from);
	const struct text to = spelling_of(writer, sum->key.to);

	if (writer->buffer.count >= BUFFER_SIZE)
		flush(writer);
	vec_reserve(&writer->buffer, from.length + to.length + ROOM_FOR_NUMBERS);

	char *out = writer->buffer.items + writer->buffer.count;
	out = put_place(out, kind, sum->key.from, from, sum->key.from_offset);
	if (kind != FDATA_SAMPLE)
		out = put_place(out, kind, sum->key.to, to, sum->key.to_offset);
	if (kind == FDATA_BRANCH) {
		out = put_decimal(out, fine_round(sum->mispredicts));
		*out++ = ' ';
	}
	out = put_decimal(out, fine_round(sum->count));
	*out++ = '\n';
	writer->buffer.count = (size_t)(out - writer->buffer.items);
}

static void
write_headers(const struct fdata *fdata, FILE *stream)
{
	if (fdata->no_lbr) {
		AUTO_VEC(const char *) events = {0};

		table_for_each (struct fdata_name, event, &fdata->events)
			vec_push(&events, event->text);
		vec_sort(&events, fdata_compare_names);
		fputs("no_lbr", stream);
		vec_for_each (event, &events)
			fprintf(stream, " %s", *event);
		fputc('\n', stream);
	}
	if (fdata->bolted)
		fputs("boltedcollection\n", stream);
}

bool
fdata_write(struct fdata *fdata, struct program *program, FILE *stream)
{
	AUTO(fdata_ordered_deinit) struct fdata_ordered ordered = {0};
	AUTO(writer_deinit) struct writer writer = {.stream = stream};
	bool started = false;

	if (!fdata_ordered_init(&ordered, fdata, program) || !spell_names(&writer, &ordered))
		return false;
	for (enum fdata_kind kind = 0; kind < FDATA_KINDS; kind++) {
		for (size_t name = 0; name < ordered.names.count; name++) {
			if (!fdata_ordered_fetch(&ordered, kind, name))
				return false;
			if (!started && ordered.run.count)
				write_headers(fdata, stream);
			started |= ordered.run.count > 0;
			vec_for_each (sum, &ordered.run)
				write_sum(&writer, kind, sum);
		}
	}
	if (!started)
		return fail_as(
			FAILURE_EMPTY,
			"the profile has no records, and llvm-bolt refuses an empty one; record "
			"for longer, or raise any --weight");
	flush(&writer);
	return true;
}
