/* Pieces of a line of text, and the scanners that take them apart from the left. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that need not end in a zero.  All zeros is empty. */
struct text {
	const char *data;
	size_t length;
};

static inline struct text
text_of(const char *string)
{
	return (struct text){string, strlen(string)};
}

static inline struct text
text_between(const char *start, const char *end)
{
	return (struct text){start, (size_t)(end - start)};
}

static inline const char *
text_end(struct text text)
{
	return text.data + text.length;
}

/* The text without its first `count` bytes, which it must have. */
static inline struct text
text_after(struct text text, size_t count)
{
	return (struct text){text.data + count, text.length - count};
}

static inline bool
text_starts_with(struct text text, const char *prefix)
{
	return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static inline bool
text_ends_with(struct text text, const char *suffix)
{
	return text.length >= strlen(suffix) &&
	       memcmp(text_end(text) - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static inline bool
text_equal(struct text a, struct text b)
{
	return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool
text_is(struct text text, const char *string)
{
	return text.length == strlen(string) && text_starts_with(text, string);
}

/* The first occurrence of `wanted`, or NULL.  On short lines, memmem() is slow to set up. */
static inline const char *
text_find(struct text text, const char *wanted)
{
	const size_t skip = wanted[0] == ' ' && wanted[1]; /* lines are full of blanks */

	for (size_t at = skip; at < text.length; at++) {
		const char *const found = memchr(text.data + at, wanted[skip], text.length - at);

		if (!found)
			break;
		at = (size_t)(found - text.data);
		if (text_starts_with(text_after(text, at - skip), wanted))
			return found - skip;
	}
	return NULL;
}

static inline bool
is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline struct text
text_trim_end(struct text text)
{
	while (text.length && is_blank(text.data[text.length - 1]))
		text.length--;
	return text;
}

/* Each take_ function consumes what it names and returns true, or leaves the text as it was. */

static inline bool
take_prefix(struct text *text, const char *prefix)
{
	if (!text_starts_with(*text, prefix))
		return false;
	*text = text_after(*text, strlen(prefix));
	return true;
}

static inline bool
take_suffix(struct text *text, const char *suffix)
{
	if (!text_ends_with(*text, suffix))
		return false;
	text->length -= strlen(suffix);
	return true;
}

/* One blank or more. */
static inline bool
take_blanks(struct text *text)
{
	size_t count = 0;

	while (count < text->length && is_blank(text->data[count]))
		count++;
	*text = text_after(*text, count);
	return count > 0;
}

/* Any blanks and the word after them. */
static inline bool
take_word(struct text *text, struct text *ret)
{
	struct text rest = *text;
	size_t length = 0;

	take_blanks(&rest);
	while (length < rest.length && !is_blank(rest.data[length]))
		length++;
	if (!length)
		return false;
	*ret = (struct text){rest.data, length};
	*text = text_after(rest, length);
	return true;
}

/* Digits whose value fits in 64 bits. */
static inline bool
take_decimal(struct text *text, uint64_t *ret)
{
	uint64_t value = 0;
	size_t count = 0;

	for (; count < text->length && is_digit(text->data[count]); count++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, text->data[count] - '0', &value))
			return false;
	*ret = value;
	*text = text_after(*text, count);
	return count > 0;
}

/* For each byte, its value as a hexadecimal digit plus one, or 0. */
extern const uint8_t hex_digit_numbers[256];

static inline bool
is_hex_digit(char c)
{
	return hex_digit_numbers[(uint8_t)c];
}

/* From 1 to 16 hexadecimal digits, with no 0x. */
static inline bool
take_hex(struct text *text, uint64_t *ret)
{
	uint64_t value = 0;
	size_t count = 0;

	for (; count < text->length && is_hex_digit(text->data[count]); count++)
		value = value << 4 | (hex_digit_numbers[(uint8_t)text->data[count]] - 1U);
	if (count == 0 || count > 16)
		return false;
	*ret = value;
	*text = text_after(*text, count);
	return true;
}

/* Whether the whole text is one such number. */
bool text_is_decimal(struct text text);
bool text_is_hex(struct text text);

/* These write no terminating zero and return the end.  A number takes at most 20 bytes. */
char *put_hex(char *out, uint64_t value);
char *put_decimal(char *out, uint64_t value);

static inline char *
put_text(char *out, struct text text)
{
	return mempcpy(out, text.data, text.length);
}
