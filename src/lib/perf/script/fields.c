/*
 * The fields before the branch stack: comm, pid/tid, cpu, misc, tod, time, period, event, addr,
 * data_src, weights, ip, sym and dso.  Any of them may be absent, and the first and the last two
 * may hold anything.  So the ip is found first, by the width of its column if perf's padding has
 * survived, and the fields before it are read from right to left.
 */
#include "lib/perf/script/internal.h"

/* From the end of one field to the end of the next, with the blank between. */
enum { COMM_WIDTH = 16, PERIOD_WIDTH = 11, IP_WIDTH = 17, PHYS_ADDR_WIDTH = 16 };

enum { MAX_WORDS = 96 };

struct words {
	struct text line;
	struct text items[MAX_WORDS];
	size_t count;
};

bool
perf_take_id(struct text *text, int32_t *ret)
{
	struct text rest = *text;
	uint64_t value;

	if (take_prefix(&rest, "-1"))
		*ret = -1;
	else if (take_decimal(&rest, &value) && value <= LARGEST_PID)
		*ret = (int32_t)value;
	else
		return false;
	*text = rest;
	return true;
}

/* Consumes PID or PID/TID. */
static bool
take_ids(struct text *text, struct perf_head *head)
{
	int32_t tid;

	if (!perf_take_id(text, &head->sample.pid))
		return false;
	head->fields |= FIELD_PID;
	if (!take_prefix(text, "/"))
		return true;
	head->fields |= FIELD_TID;
	return perf_take_id(text, &tid);
}

bool
perf_take_plain_head(struct text *line, struct perf_head *ret)
{
	struct text rest = *line;

	*ret = (struct perf_head){.sample.has_ip = true, .fields = FIELD_IP};
	take_blanks(&rest);
	if (!take_ids(&rest, ret))
		return false;
	ret->pid_column = line->length - rest.length;
	/* A number further right than any pid is left to the general case. */
	if ((ret->pid_column >= PERIOD_WIDTH - 1 && !(ret->fields & FIELD_TID)) ||
	    !take_blanks(&rest) || !take_hex(&rest, &ret->sample.ip))
		return false;
	ret->ip_column = line->length - rest.length;
	if (ret->ip_column - ret->pid_column < IP_WIDTH ||
	    (rest.length && !(take_blanks(&rest) && text_starts_with(rest, "0x"))))
		return false;
	if (ret->fields & FIELD_TID)
		ret->pid_column = (size_t)((const char *)rawmemchr(line->data, '/') - line->data);

	*line = rest;
	return true;
}

static bool
is_ids(struct text word)
{
	struct perf_head head = {0};

	return take_ids(&word, &head) && !word.length;
}

static bool
is_cpu(struct text word)
{
	return take_prefix(&word, "[") && take_suffix(&word, "]") &&
	       (text_is_decimal(word) || text_is(word, "-01"));
}

static bool
consists_of(struct text word, const char *allowed)
{
	for (size_t i = 0; i < word.length; i++)
		if (!word.data[i] || !strchr(allowed, word.data[i]))
			return false;
	return true;
}

static bool
is_time(struct text word)
{
	uint64_t seconds;

	return take_decimal(&word, &seconds) && take_prefix(&word, ".") &&
	       take_suffix(&word, ":") && text_is_decimal(word);
}

/* The misc flags, or either half of the time of day. */
static bool
is_misc_or_date(struct text word)
{
	return (word.length <= 6 && consists_of(word, "KUHGgMESp")) ||
	       (word.length >= 8 && is_digit(word.data[0]) && consists_of(word, "0123456789-:.") &&
		!text_is_decimal(word));
}

static bool
is_event(struct text word)
{
	return word.length > 1 && text_ends_with(word, ":") && !is_time(word);
}

static size_t
end_column(const struct words *words, size_t index)
{
	return (size_t)(text_end(words->items[index]) - words->line.data);
}

static size_t
width_of(const struct words *words, size_t index)
{
	return end_column(words, index) - (index ? end_column(words, index - 1) : 0);
}

static bool
is_period(const struct words *words, size_t index)
{
	return text_is_decimal(words->items[index]) &&
	       width_of(words, index) == PERIOD_WIDTH - (index == 0);
}

/* The index of the ip in perf's own layout, or the count.  An addr looks alike but comes first. */
static size_t
find_padded_ip(const struct words *words)
{
	for (size_t i = words->count; i-- > 0;)
		if (width_of(words, i) >= IP_WIDTH && text_is_hex(words->items[i]) &&
		    !(i + 1 < words->count && text_ends_with(words->items[i + 1], ":")))
			return i;
	return words->count;
}

/* The same for text that was typed or reflowed: a number after the last field that is plain. */
static size_t
find_loose_ip(const struct words *words)
{
	size_t next = words->count;

	while (next > 0 && !text_ends_with(words->items[next - 1], ":") &&
	       !is_cpu(words->items[next - 1]))
		next--;
	if (next == 0 && words->count == 1)
		return is_ids(words->items[0]);
	if (next == 0) {
		while (next < words->count && !is_ids(words->items[next]))
			next++;
		/* A number that ends the comm column is part of the name. */
		if (next < words->count && is_blank(words->line.data[0]) &&
		    end_column(words, next) == COMM_WIDTH)
			next++;
		next++;
	}
	if (next < words->count &&
	    (is_period(words, next) ||
	     (next + 1 < words->count && text_is_hex(words->items[next + 1]) &&
	      text_is_decimal(words->items[next]))))
		next++;
	return next < words->count && text_is_hex(words->items[next]) ? next : words->count;
}

static struct text
last_word(struct text text)
{
	const char *const blank = text.length ? memrchr(text.data, ' ', text.length) : NULL;

	return text_between(blank ? blank + 1 : text_end(text), text_end(text));
}

static bool
is_page_size(struct text word)
{
	uint64_t size;

	return text_is(word, "N/A") ||
	       (take_decimal(&word, &size) && word.length == 1 && consists_of(word, "BKMGT"));
}

struct text
perf_without_page_fields(struct text text)
{
	for (int i = 0; i < 2 && is_page_size(last_word(text)); i++)
		text.length -= last_word(text).length + 1;

	const struct text address = last_word(text);
	const struct text before = text_trim_end(text_between(text.data, address.data));
	return text_is_hex(address) && text.length - before.length >= PHYS_ADDR_WIDTH ? before
										      : text;
}

/* Splits "symbol+0xOFFSET (dso)", either of which may be absent and may hold parentheses. */
static void
parse_symbol_and_dso(struct text text, struct perf_sample *sample)
{
	/* The registers come next, and are of no use. */
	text = perf_without_page_fields(text);
	text = text_trim_end(text_between(text.data, text_find(text, " ABI:") ?: text_end(text)));
	if (text_ends_with(text, ")")) {
		const char *const open =
			text_find(text, " (/") ?: text_find(text, " ([") ?: text_find(text, " (inlined)");
		if (open) {
			sample->dso = text_between(open + 2, text_end(text) - 1);
			text = text_between(text.data, open);
		}
	}
	if (text_is(sample->dso, "inlined"))
		sample->dso.length = 0;
	take_blanks(&text);

	const char *const plus = memrchr(text.data, '+', text.length);
	struct text offset = text_between(plus ?: text_end(text), text_end(text));
	sample->has_symbol_offset = take_prefix(&offset, "+0x") &&
				    take_hex(&offset, &sample->symbol_offset) && !offset.length;
	sample->symbol = sample->has_symbol_offset ? text_between(text.data, plus) : text;
}

bool
perf_parse_frame(struct text line, struct perf_sample *ret)
{
	take_blanks(&line);
	if (!take_hex(&line, &ret->ip) || (line.length && !is_blank(line.data[0])))
		return false;
	ret->has_ip = ret->ip_from_call_chain = true;
	parse_symbol_and_dso(line, ret);
	return true;
}

/* How many of the first `count` words are left without addr, data_src and the weights. */
static size_t
without_memory_fields(const struct words *words, size_t count)
{
	for (size_t i = count; i-- > 1 && !text_ends_with(words->items[i], ":");)
		if (width_of(words, i) >= IP_WIDTH && text_is_hex(words->items[i]))
			count = i;
	return count;
}

/* Reads the fields from pid to event out of the first `count` words, and returns how many stay. */
static size_t
parse_fields(const struct words *words, size_t count, struct perf_head *head)
{
	const struct text *const items = words->items;

	if (count && is_event(items[count - 1])) {
		count--;
		head->sample.event = (struct text){items[count].data, items[count].length - 1};
		head->fields |= FIELD_EVENT;
	}
	if (count && (is_period(words, count - 1) ||
		      (count > 1 && text_is_decimal(items[count - 1]) &&
		       (is_time(items[count - 2]) || is_cpu(items[count - 2]) ||
			(is_ids(items[count - 2]) && !text_is_decimal(items[count - 2])))))) {
		count--;
		head->fields |= FIELD_PERIOD;
	}
	if (count && is_time(items[count - 1])) {
		count--;
		head->fields |= FIELD_TIME;
	}
	while (count > 1 && is_misc_or_date(items[count - 1]))
		count--;
	if (count && is_cpu(items[count - 1])) {
		count--;
		head->fields |= FIELD_CPU;
	}

	const bool padded = count && is_blank(words->line.data[0]);
	if (!count || !is_ids(items[count - 1]) ||
	    (padded && end_column(words, count - 1) == COMM_WIDTH &&
	     text_is_decimal(items[count - 1])))
		return count;

	struct text ids = items[--count];
	const char *const pid_end = memchr(ids.data, '/', ids.length) ?: text_end(ids);
	take_ids(&ids, head);
	head->pid_column = padded || !count ? (size_t)(pid_end - words->line.data) : 0;
	return count;
}

/* Whether a line with no entries is a sample, and not some sentence with a number in it. */
static bool
is_credible(const struct perf_head *head, struct text text)
{
	const struct perf_sample *const sample = &head->sample;

	if (head->fields & FIELD_TIME)
		return true;
	if (!sample->has_ip)
		return head->fields == FIELD_PID ||
		       (head->fields > FIELD_COMM && text_ends_with(text, " "));
	if (head->fields & FIELD_COMM)
		return head->fields & FIELD_PID && head->fields & FIELD_EVENT;
	return !sample->symbol.length || sample->has_symbol_offset || sample->dso.length;
}

static void
split(struct text text, struct words *ret)
{
	ret->line = text;
	ret->count = 0;
	while (ret->count < MAX_WORDS && take_word(&text, &ret->items[ret->count]))
		ret->count++;
}

bool
perf_parse_head(struct text text, bool has_entries, struct perf_head *ret)
{
	struct words words;

	*ret = (struct perf_head){.sample.pid = NO_PID};
	split(text, &words);

	size_t count = find_padded_ip(&words);
	const bool padded_ip = count < words.count;
	if (!padded_ip)
		count = find_loose_ip(&words);
	if (count < words.count) {
		struct text rest = text_between(words.items[count].data, text_end(text));

		ret->sample.has_ip = take_hex(&rest, &ret->sample.ip);
		ret->fields |= FIELD_IP;
		ret->ip_column = end_column(&words, count);
		parse_symbol_and_dso(rest, &ret->sample);
	}

	count = parse_fields(&words, without_memory_fields(&words, count), ret);
	if (count) {
		ret->fields |= FIELD_COMM;
		if (text_end(words.items[count - 1]) - words.items[0].data > COMM_WIDTH)
			return false;
		/* Perf pads a lone comm; anything else is a piece of some other field. */
		if (!(ret->fields & ~(unsigned)(FIELD_COMM | FIELD_IP)) &&
		    end_column(&words, count - 1) != COMM_WIDTH)
			return false;
	}
	return has_entries || padded_ip || is_credible(ret, text);
}

bool
perf_resembles_head(struct text text)
{
	struct words words;

	split(text, &words);
	for (size_t i = 0; i < words.count; i++)
		if (is_time(words.items[i]))
			return true;
	/* An fdata record that has strayed among samples is a loss too. */
	return words.count && is_digit(words.items[0].data[0]) &&
	       (is_blank(text.data[0]) || words.count == 2 ||
		(words.count == 8 && words.items[3].length == 1));
}
