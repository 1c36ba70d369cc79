/* Branch entries, FROM/TO/EVENT/INTX/ABORT/CYCLES[/TYPE[/SPEC]], in portable C. */
#include "lib/perf/script/internal.h"

static bool
take_one_of(struct text *text, const char *choices)
{
	for (; text->length && *choices; choices++)
		if (*choices == text->data[0]) {
			*text = text_after(*text, 1);
			return true;
		}
	return false;
}

/* Consumes "/EVENT/INTX/ABORT/". */
static bool
take_flags(struct text *text, bool *ret_taken)
{
	struct text rest = *text;

	if (!take_prefix(&rest, "/") || !take_one_of(&rest, "PM-"))
		return false;
	*ret_taken = !take_prefix(&rest, "N");
	if (!take_prefix(&rest, "/") || !take_one_of(&rest, "-X") || !take_prefix(&rest, "/") ||
	    !take_one_of(&rest, "-A") || !take_prefix(&rest, "/"))
		return false;
	*text = rest;
	return true;
}

static bool
starts_with_flags(struct text text)
{
	bool taken;

	return take_flags(&text, &taken);
}

const char *
perf_find_entry_flags(struct text text)
{
	for (const char *slash; (slash = memchr(text.data, '/', text.length));
	     text = text_after(text, 1)) {
		text = text_between(slash, text_end(text));
		if (starts_with_flags(text))
			return slash;
	}
	return NULL;
}

/*
 * Consumes an address and its file, if it has one.  A path may hold anything, so it ends at the
 * first parenthesis that the next part of an entry follows.
 */
static bool
take_address(struct text *text, uint64_t *ret)
{
	if (!take_prefix(text, "0x") || !take_hex(text, ret))
		return false;
	if (!take_prefix(text, "(") && !take_prefix(text, " ("))
		return true;
	for (const char *close; (close = memchr(text->data, ')', text->length));) {
		*text = text_between(close + 1, text_end(*text));
		if (text_starts_with(*text, "/0x") || starts_with_flags(*text))
			return true;
	}
	return false;
}

/* Consumes "CYCLES[/TYPE[/SPEC]]".  Perf adds names, but never in lower case. */
static bool
take_details(struct text *text, struct text *ret)
{
	size_t length = 0;

	while (length < text->length && text->data[length] >= '-' && text->data[length] <= '_')
		length++;
	*ret = (struct text){text->data, length};
	*text = text_after(*text, length);
	return length && is_digit(ret->data[0]);
}

/* Consumes one entry, and says whether it is a branch that really ran. */
static bool
take_entry(struct text *text, struct branch *ret, bool *ret_ran)
{
	struct text details;
	uint64_t from, to;
	bool taken;

	if (!take_address(text, &from) || !take_prefix(text, "/") || !take_address(text, &to))
		return false;

	const char *const flags = text->data;
	if (!take_flags(text, &taken) || !take_details(text, &details))
		return false;
	*ret = (struct branch){from, to, flags[1]};
	*ret_ran = taken && (from || to) && !text_ends_with(details, "WRONG_PATH");
	return !text->length || take_blanks(text);
}

bool
perf_parse_entries(struct text text, bool vectors, struct branch *out, size_t *ret_count)
{
	struct branch *next = out;

	while (text.length) {
		bool ran;

		if (vectors)
			next = perf_take_plain_entries(&text, next);
		take_blanks(&text);
		if (!text.length)
			break;
		if (!take_entry(&text, next, &ran))
			return false;
		next += ran;
	}
	*ret_count = (size_t)(next - out);
	return true;
}

const char *
perf_find_entries(struct text line)
{
	struct text rest = line;

	for (const char *x; (x = memchr(rest.data, 'x', rest.length));) {
		uint64_t address;

		rest = text_between(x + 1, text_end(line));
		/* The 0x may touch the ip before it, but after a plus it is a symbol's offset. */
		if (x == line.data || x[-1] != '0' || (x - 1 > line.data && x[-2] == '+'))
			continue;

		struct text after = rest;
		if (take_hex(&after, &address) &&
		    (text_starts_with(after, "/0x") || text_starts_with(after, "(") ||
		     text_starts_with(after, " (")))
			return x - 1;
	}
	return text_end(line);
}

char *
perf_put_entries(char *out, const struct branch *branches, size_t count, bool vectors)
{
	if (vectors)
		return perf_put_plain_entries(out, branches, count);
	for (size_t i = 0; i < count; i++) {
		out = put_hex(put_text(out, text_of(" 0x")), branches[i].from);
		out = put_hex(put_text(out, text_of("/0x")), branches[i].to);
		*out++ = '/';
		*out++ = branches[i].prediction;
		out = put_text(out, text_of("/-/-/0 "));
	}
	return out;
}
