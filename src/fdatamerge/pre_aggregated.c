#include "fdatamerge/pre_aggregated.h"

#include <inttypes.h>
#include <strings.h>

#include "lib/fdata/aggregate.h"
#include "lib/fdata/line.h"

enum { MOST_MISFITS_PERCENT = 25 };

struct reader {
	struct variants *variants;
	struct decoded_file *code; /* of the named file */
	struct fdata *fdata;
	struct table branches, ips; /* of edges */
	bool overflowed;
	uint64_t fits, misfits; /* counted in lines */
};

static void
reader_deinit(struct reader *reader)
{
	table_deinit(&reader->branches);
	table_deinit(&reader->ips);
}

static void
add(struct reader *reader, struct table *edges, struct edge_key key, uint64_t count,
    uint64_t mispredicts)
{
	struct edge *const edge = table_get(edges, struct edge, &key);

	reader->overflowed |=
		__builtin_add_overflow(edge->count, count, &edge->count) ||
		__builtin_add_overflow(edge->mispredicts, mispredicts, &edge->mispredicts);
}

static const struct fragment *
fragment_at(const struct reader *reader, uint64_t address)
{
	return reader->code->layout ? fragment_containing(reader->code->layout, address) : NULL;
}

/* 0 if it lies in another file, or in no function. */
static uint64_t
inside(const struct reader *reader, struct aggregate_address place)
{
	const struct text id = place.build_id;

	if (id.length && (text_is(id, "X") || !reader->variants->options.ignore_build_id) &&
	    strncasecmp(id.data, build_id_text(reader->code->image->build_id).text, id.length) != 0)
		return 0;
	return fragment_at(reader, place.address) ||
			       function_containing(reader->code->program, place.address)
		       ? place.address
		       : 0;
}

/* BAT lists the instructions that branch, and places any other by the entry before it. */
static uint64_t
in_original(const struct reader *reader, uint64_t address, bool is_source)
{
	const struct fragment *const fragment = fragment_at(reader, address);
	if (!fragment)
		return address;

	const struct bat *const bat = &reader->code->layout->bat;
	const uint64_t offset = address - fragment->address;
	const struct bat_entry *const entry = bat_entry_below(bat, fragment->table, offset);

	fdata_mark_bolted(reader->fdata);
	return fragment->function->address +
	       (is_source && entry ? entry->input : bat_translate(bat, fragment->table, offset));
}

static bool
judge(struct reader *reader, bool fits)
{
	reader->fits += fits;
	reader->misfits += !fits;
	return fits;
}

/* Each block that a run in moved code crosses gets an edge from the start of the one before. */
static void
add_moved_run(struct reader *reader, const struct fragment *fragment, uint64_t start, uint64_t end,
	      uint64_t count)
{
	const struct bat_entry *entry = bat_entries(&reader->code->layout->bat, fragment->table);
	const struct bat_entry *const last = entry + fragment->table->entry_count, *block = NULL;
	const uint64_t base = fragment->function->address;

	fdata_mark_bolted(reader->fdata);
	for (; entry < last && fragment->address + entry->output <= end; entry++) {
		if (entry->is_branch)
			continue;
		if (block && fragment->address + entry->output > start)
			add(reader, &reader->branches,
			    (struct edge_key){EDGE_BRANCH, base + block->input,
					      base + entry->input},
			    count, 0);
		block = entry;
	}
}

static void
add_run(struct reader *reader, uint64_t start, uint64_t end, uint64_t count)
{
	const struct fragment *const fragment = fragment_at(reader, end);

	if (!fragment)
		add(reader, &reader->branches, (struct edge_key){EDGE_RUN, start, end}, count, 0);
	else if (start >= fragment->address)
		add_moved_run(reader, fragment, start, end, count);
}

/* Whether the processor can get from one to the other with no jump or return. */
static bool
runs_straight(struct reader *reader, uint64_t start, uint64_t end)
{
	const struct program *const program = reader->code->program;
	const struct fragment *const fragment = fragment_at(reader, start);
	struct instruction control;

	if (start > end || fragment != fragment_at(reader, end) ||
	    (!fragment && function_containing(program, start) != function_containing(program, end)))
		return false;
	for (; next_control(reader->code, start, &control) && control.address < end;
	     start = instruction_end(&control))
		if (control.flow != FLOW_CONDITIONAL && !flow_is_call(control.flow))
			return false;
	return true;
}

static bool
branches_to(const struct instruction *control, uint64_t from, uint64_t to)
{
	return control->address == from && (!control->target || !to || control->target == to);
}

/* Adds a record's branch.  Returns whether it is a return or comes from outside. */
static bool
add_branch(struct reader *reader, const struct aggregate *record, uint64_t from, uint64_t to)
{
	struct instruction control = {0};

	if (from && !judge(reader, next_control(reader->code, from, &control) &&
					   branches_to(&control, from, to)))
		return false;
	if (control.flow == FLOW_RETURN || record->kind == AGGREGATE_RETURN)
		return true;
	if (from || to)
		add(reader, &reader->branches,
		    (struct edge_key){EDGE_BRANCH, in_original(reader, from, true),
				      in_original(reader, to, false)},
		    record->count, record->mispredicts);
	return !from;
}

static void
add_record(struct reader *reader, const struct aggregate *record)
{
	const uint64_t from = inside(reader, record->from), to = inside(reader, record->to);
	const uint64_t end = inside(reader, record->end);
	bool follows_call =
		record->kind == AGGREGATE_RUN_ENTERED || record->kind == AGGREGATE_RUN_RETURNED;

	if (record->kind == AGGREGATE_EVENT) {
		fdata_add_event(reader->fdata, record->event);
	} else if (record->kind == AGGREGATE_SAMPLE) {
		if (from)
			add(reader, &reader->ips,
			    (struct edge_key){EDGE_IP, in_original(reader, from, false)},
			    record->count, 0);
	} else if (record->kind == AGGREGATE_BRANCH || record->kind == AGGREGATE_TRACE ||
		   record->kind == AGGREGATE_RETURN) {
		follows_call = add_branch(reader, record, from, to);
	}
	if (!to || !end)
		return;
	/* --pre-aggregated writes the way out of a call as a run from its last byte. */
	if (to + 1 != end && !judge(reader, runs_straight(reader, to, end)))
		return;
	if (follows_call)
		add_run(reader, to - 1, to, record->count);
	add_run(reader, to, end, record->count);
}

static bool
take_line(struct reader *reader, const struct line *line)
{
	struct aggregate record;

	if (!fdata_check_whole(line))
		return false;
	if (aggregate_parse(line->text, &record))
		add_record(reader, &record);
	else if (!fdata_is_comment(line->text))
		return fail("this is no pre-aggregated record; check that the file is one for "
			    "perf2bolt --pa, and is whole");
	return true;
}

/* As with samples, ips count only where there are no branches. */
static bool
finish(struct reader *reader, bool ip_only, struct table *edges)
{
	const struct table *const found =
		ip_only || !reader->branches.count ? &reader->ips : &reader->branches;
	const uint64_t judged = reader->fits + reader->misfits;

	if (reader->misfits * 100 > judged * MOST_MISFITS_PERCENT)
		return fail("%" PRIu64 " of %" PRIu64
			    " branches and runs do not fit the code of %s; "
			    "name the very file whose addresses these are",
			    reader->misfits, judged, reader->code->image->path);
	if (!found->count)
		return fail("no %s lies inside %s; name the very file whose link-time addresses "
			    "these are",
			    ip_only ? "S record" : "address", reader->code->image->path);
	if (reader->misfits)
		say("%" PRIu64 " of %" PRIu64
		    " branches and runs do not fit the code, and are left out",
		    reader->misfits, judged);
	table_for_each (const struct edge, edge, found)
		add(reader, edges, edge->key, edge->count, edge->mispredicts);
	return !reader->overflowed || fail("a count overflows 2^64; scale the counts down");
}

bool
pre_aggregated_read(struct input *input, struct variants *variants, bool ip_only,
		    struct table *edges, struct fdata *fdata)
{
	if (!variants->named)
		return fail(
			"%s: pre-aggregated addresses mean nothing without the program; name it "
			"with --binary",
			input_name(input));

	AUTO(reader_deinit) struct reader reader = {variants, &variants->named->code, fdata};
	for (struct line line; input_next_line(input, &line);) {
		if (!line.text.data)
			return finish(&reader, ip_only, edges) ||
			       fail_context("%s", input_name(input));
		if (!take_line(&reader, &line))
			return fail_context("%s:%" PRIu64, input_name(input), line.number);
	}
	return false;
}
