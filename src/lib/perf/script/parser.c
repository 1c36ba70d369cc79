/*
 * Lines into records.  A sample with a call chain or source lines takes several, so one with no
 * branch stack is held until the next line shows whether it goes on.
 *
 * After 2>&1, a message can cut a line anywhere, and the line resumes below it.  The first half
 * does not parse.  The second may, as a sample with a wrong pid or none; what gives it away is that
 * it has fewer fields than the sample before it, or a pid further left.
 */
#include "lib/perf/script/parser.h"

#include <inttypes.h>

#include "lib/perf/script/internal.h"

enum state {
	BETWEEN_SAMPLES,
	HOLDING_HEAD,
	HOLDING_CHAIN,
	AWAITING_FRAMES, /* of a sample that is being skipped */
	SKIPPING_FRAMES,
};

/* What the lines since the last sample suggest. */
enum doubt { NO_DOUBT, AFTER_PROSE, AFTER_DAMAGE, AFTER_CUT };

struct perf_parser {
	struct perf_source source;
	struct input *input;
	bool vectors;
	struct perf_batch *batch;
	struct line line;
	enum state state;
	enum doubt doubt;
	struct perf_losses losses;

	struct perf_head held;
	VEC(char) held_event, held_symbol, held_dso;

	/* The last sample that was accepted. */
	struct {
		bool exists;
		unsigned fields;
		size_t pid_column, ip_column, depth;
	} last;
};

/* Copies text to a VEC(char), and makes it point there. */
#define keep_text(vec, piece)                                                                      \
	({                                                                                         \
		vec_reserve(vec, (piece).length);                                                  \
		if ((piece).length)                                                                \
			put_text((vec)->items, piece);                                             \
		(piece).data = (vec)->items;                                                       \
	})

static void
remember(struct perf_parser *parser, const struct perf_head *head)
{
	parser->last.exists = true;
	parser->last.fields = head->fields;
	parser->last.pid_column = head->pid_column;
	parser->last.ip_column = head->ip_column;
}

/* The branches are those just parsed into the batch's spare room. */
static void
emit_sample(struct perf_parser *parser, const struct perf_head *head, size_t depth)
{
	perf_batch_add_sample(parser->batch, &head->sample, depth);
	parser->last.depth = depth;
	parser->state = BETWEEN_SAMPLES;
}

static bool
is_holding(const struct perf_parser *parser)
{
	return parser->state == HOLDING_HEAD || parser->state == HOLDING_CHAIN;
}

/* Whether what is held may be followed by frames, and then by a line with its branch stack. */
static bool
is_inside_chain(const struct perf_parser *parser)
{
	return parser->state == HOLDING_CHAIN ||
	       (parser->state == HOLDING_HEAD && !parser->held.sample.has_ip);
}

static bool
is_skipping(const struct perf_parser *parser)
{
	return parser->state == AWAITING_FRAMES || parser->state == SKIPPING_FRAMES;
}

static void
finish_sample(struct perf_parser *parser)
{
	if (is_holding(parser))
		emit_sample(parser, &parser->held, 0);
	parser->state = BETWEEN_SAMPLES;
}

/* Skips the line, and the rest of the sample if it has more.  The halves of a line count once. */
static void
skip_damage(struct perf_parser *parser, enum doubt doubt)
{
	const bool second_half = parser->doubt == AFTER_CUT && doubt != AFTER_CUT;

	if (!second_half && !is_skipping(parser) && parser->losses.damaged_lines++ == 0)
		parser->losses.first_damaged_line = parser->line.number;
	if (is_inside_chain(parser) || is_skipping(parser))
		parser->state = AWAITING_FRAMES;
	else
		finish_sample(parser);
	parser->doubt = second_half ? NO_DOUBT : doubt;
}

/* A line that is neither sample nor record is damage, or else somebody's prose. */
static void
skip_line(struct perf_parser *parser)
{
	struct text text = parser->line.text;
	const bool resembles = perf_resembles_head(text);

	take_blanks(&text);
	const char *const message = perf_find_message(text);
	if (message && (message > text.data || is_inside_chain(parser))) {
		struct perf_head head;

		skip_damage(parser, AFTER_CUT);
		/* With no sample yet to go by, the first half will do if it has several fields. */
		if (!parser->last.exists &&
		    perf_parse_head(text_between(parser->line.text.data, message), true, &head) &&
		    __builtin_popcount(head.fields) > 1)
			remember(parser, &head);
	} else if (parser->state == HOLDING_CHAIN || perf_find_entry_flags(text) ||
		   (!message &&
		    (resembles || text_find(text, "/0x") || text_find(text, PERF_RECORD_PREFIX) ||
		     memchr(text.data, 0, text.length))))
		skip_damage(parser, message ? AFTER_CUT : AFTER_DAMAGE);
	else if (parser->doubt == NO_DOUBT)
		parser->doubt = AFTER_PROSE;
}

static bool
is_second_half(const struct perf_parser *parser, const struct perf_head *head)
{
	const struct text line = parser->line.text;

	/* The end of a frame can pass for a pid, but for the blank that perf puts after one. */
	if (is_skipping(parser) && (!head->fields || text_is_hex(line)))
		return true;
	if (parser->doubt == NO_DOUBT)
		return false;
	if (parser->last.exists)
		return (parser->last.fields & ~head->fields) ||
		       (parser->doubt >= AFTER_DAMAGE &&
			head->pid_column < parser->last.pid_column);
	if (parser->doubt == AFTER_CUT)
		return !is_blank(line.data[0]) || !(head->fields & FIELD_PID) ||
		       !head->sample.has_ip;
	return parser->doubt == AFTER_DAMAGE && !(head->fields & FIELD_PID);
}

/* A last line with no newline is whole if it is no less than the sample before it. */
static bool
is_cut_short(const struct perf_parser *parser, const struct perf_head *head, size_t depth)
{
	if (!parser->line.unterminated)
		return false;
	if (depth || parser->last.depth)
		return depth < parser->last.depth;
	return !head->sample.has_ip || (parser->last.exists && !parser->last.ip_column) ||
	       head->ip_column < parser->last.ip_column;
}

static void
hold(struct perf_parser *parser, const struct perf_head *head)
{
	parser->held = *head;
	keep_text(&parser->held_event, parser->held.sample.event);
	keep_text(&parser->held_symbol, parser->held.sample.symbol);
	keep_text(&parser->held_dso, parser->held.sample.dso);
	parser->state = HOLDING_HEAD;
}

/* Takes a line's head and entries; with no head, the entries belong to the sample that is held. */
static void
take_sample(struct perf_parser *parser, const struct perf_head *head, struct text entries)
{
	struct branch *const room =
		perf_batch_reserve(parser->batch, entries.length / PERF_ENTRY_MIN_LENGTH + 1);
	size_t depth;

	if (!perf_parse_entries(entries, parser->vectors, room, &depth) &&
	    !perf_parse_entries(perf_without_page_fields(entries), false, room, &depth)) {
		/* A head of its own ends the sample before it, whatever follows. */
		if (head)
			finish_sample(parser);
		else
			parser->state = HOLDING_CHAIN;
		if (!parser->last.exists)
			remember(parser, head ?: &parser->held);
		skip_damage(parser, perf_find_message(entries) ? AFTER_CUT : AFTER_DAMAGE);
	} else if (is_cut_short(parser, head ?: &parser->held, depth)) {
		if (!head)
			parser->state = HOLDING_CHAIN;
		skip_damage(parser, AFTER_DAMAGE);
	} else if (!head) {
		emit_sample(parser, &parser->held, depth);
	} else if (is_second_half(parser, head)) {
		if (parser->doubt == AFTER_DAMAGE)
			parser->doubt = AFTER_CUT;
		skip_damage(parser, NO_DOUBT);
		/* A branch stack ends a sample; without one, frames may follow. */
		if (entries.length)
			parser->state = BETWEEN_SAMPLES;
		else if (!head->sample.has_ip)
			parser->state = AWAITING_FRAMES;
	} else {
		finish_sample(parser);
		parser->doubt = NO_DOUBT;
		remember(parser, head);
		if (entries.length)
			emit_sample(parser, head, depth);
		else
			hold(parser, head);
	}
}

static void
take_frame(struct perf_parser *parser)
{
	struct perf_head head = {.sample.pid = NO_PID};

	/* A head that frames follow has no ip: what passed for one was an addr or a weight. */
	if (parser->state == HOLDING_HEAD && parser->doubt == NO_DOUBT)
		parser->held.sample = (struct perf_sample){.pid = parser->held.sample.pid,
							   .event = parser->held.sample.event};
	if (parser->state == HOLDING_HEAD && !parser->held.sample.has_ip)
		head = parser->held;
	if (is_skipping(parser)) {
		parser->state = SKIPPING_FRAMES;
	} else if (parser->line.unterminated ||
		   !perf_parse_frame(parser->line.text, &head.sample)) {
		skip_damage(parser, AFTER_DAMAGE);
		parser->state = AWAITING_FRAMES;
	} else if (parser->state == HOLDING_CHAIN) {
		return;
	} else if (is_inside_chain(parser) ||
		   (!is_holding(parser) && !parser->last.fields && parser->doubt < AFTER_DAMAGE)) {
		/* With ip as the only field, the frames have an empty line for a head. */
		hold(parser, &head);
		parser->state = HOLDING_CHAIN;
	} else {
		skip_damage(parser, NO_DOUBT);
		parser->state = SKIPPING_FRAMES;
	}
}

static void
take_record(struct perf_parser *parser, const char *prefix)
{
	const struct text text = parser->line.text;
	const struct text body = text_between(prefix + strlen(PERF_RECORD_PREFIX), text_end(text));
	struct perf_record record;

	finish_sample(parser);
	if (!perf_parse_record(body, &record) || perf_find_message(text) ||
	    (record.kind == PERF_MAPPING && parser->line.unterminated)) {
		skip_line(parser);
		return;
	}
	parser->doubt = NO_DOUBT;
	parser->losses.lost_records += perf_parse_loss(body);
	if (record.kind != PERF_END)
		perf_batch_add(parser->batch, &record);
}

/* No amount of skipping would mend such text.  After real entries, it can only be damage. */
static bool
check_fields(const struct perf_parser *parser)
{
	const char *const field = perf_unusable_field(parser->line.text);

	return !field || parser->last.depth || parser->doubt == AFTER_CUT ||
	       fail("%s:%" PRIu64 ": the branches were printed with %s, which leaves out their "
		    "addresses; use `perf script -F pid,ip,brstack`",
		    input_name(parser->input), parser->line.number, field);
}

/* Any line but the usual `pid ip entries`. */
static bool
take_other_line(struct perf_parser *parser)
{
	const struct text line = parser->line.text;
	const struct text start = text_between(line.data, perf_find_entries(line));
	const struct text entries = text_between(text_end(start), text_end(line));
	const char *const record = text_find(start, PERF_RECORD_PREFIX);
	const bool intact = !perf_find_entry_flags(start) && !text_find(start, "/0x") &&
			    !perf_find_message(start);
	struct perf_head head;

	if (record) {
		take_record(parser, record);
	} else if (!entries.length && text_starts_with(line, "\t\t")) {
		/* Only PERF_RECORD_NAMESPACES goes on in such lines. */
		return true;
	} else if (parser->state == HOLDING_CHAIN && line.data[0] == ' ' &&
		   !perf_without_page_fields(line).length) {
		finish_sample(parser);
	} else if (!entries.length && !check_fields(parser)) {
		return false;
	} else if (!entries.length && text_find(line, "DEFERRED CALLCHAIN")) {
		finish_sample(parser);
		parser->state = AWAITING_FRAMES;
	} else if (intact && !entries.length && perf_is_frame(line)) {
		take_frame(parser);
	} else if (intact && perf_is_source_line(start) &&
		   (is_holding(parser) || is_skipping(parser))) {
		if (entries.length && is_holding(parser))
			take_sample(parser, NULL, entries);
	} else if (intact && perf_parse_head(start, entries.length, &head)) {
		take_sample(parser, head.fields || !is_inside_chain(parser) ? &head : NULL,
			    entries);
	} else {
		skip_line(parser);
	}
	return true;
}

static bool
take_line(struct perf_parser *parser)
{
	struct text text = parser->line.text;
	struct perf_head head;

	if (perf_take_plain_head(&text, &head)) {
		take_sample(parser, &head, text);
	} else if (!text_trim_end(text).length) {
		/* Messages have empty lines too, so only one after a frame ends the skipping. */
		if (parser->state == SKIPPING_FRAMES)
			parser->doubt = NO_DOUBT;
		if (parser->state != AWAITING_FRAMES && !parser->line.unterminated)
			finish_sample(parser);
	} else if (text.data[0] != '#') {
		return take_other_line(parser);
	}
	return true;
}

static void
take_end(struct perf_parser *parser)
{
	/* A chain lacks the branch stack that the one before it had. */
	if (parser->state == HOLDING_CHAIN && parser->last.depth)
		skip_damage(parser, NO_DOUBT);
	finish_sample(parser);
}

static bool
fill(struct perf_source *source, struct perf_batch *batch, bool *ret_last)
{
	struct perf_parser *const parser = (struct perf_parser *)source;

	parser->batch = batch;
	do {
		if (!input_next_line(parser->input, &parser->line))
			return false;
		*ret_last = !parser->line.text.data;
		if (*ret_last)
			take_end(parser);
		else if (!take_line(parser))
			return false;
	} while (!*ret_last && input_has_line(parser->input));
	batch->losses = parser->losses;
	return true;
}

static void
destroy(struct perf_source *source)
{
	struct perf_parser *const parser = (struct perf_parser *)source;

	vec_deinit(&parser->held_event);
	vec_deinit(&parser->held_symbol);
	vec_deinit(&parser->held_dso);
	free(parser);
}

struct perf_source *
perf_script_source_create(struct input *input)
{
	struct perf_parser *const parser = xcalloc(1, sizeof(*parser));

	parser->source = (struct perf_source){fill, destroy};
	parser->input = input;
	parser->vectors = perf_have_vectors();
	return &parser->source;
}
