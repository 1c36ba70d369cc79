/*
 * Numbers of up to seven digits, read from one word with no branch that depends on their length.
 * Eight bytes must be readable.  Each function returns the count of digits: 0 for none or too many.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The top bit of each byte that is none of the `count` from `first`, and anything above one. */
static inline uint64_t
bytes_outside(uint64_t word, uint8_t first, uint8_t count)
{
	const uint64_t below = ~(word + EACH_BYTE(0x80U - first));
	const uint64_t above = word + EACH_BYTE(0x80U - first - count);

	return (word | below | above) & EACH_BYTE(0x80);
}

/* Moves the digits before the first of the `others` to the top of the word. */
static inline unsigned
align_digits(uint64_t *digits, uint64_t others)
{
	const unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 0;

	*digits <<= (64 - 8 * count) % 64;
	return count;
}

/* Joins neighbours, three times over.  The first digit is in the lowest byte. */
static inline uint64_t
join_digits(uint64_t digits, uint64_t base)
{
	digits = (digits * base + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits * base * base + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
	return (digits * base * base * base * base + (digits >> 32)) & UINT32_MAX;
}

static inline unsigned
read_short_decimal(const char *text, uint64_t *ret)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));

	uint64_t digits = word & EACH_BYTE(0x0f);
	const unsigned count = align_digits(&digits, bytes_outside(word, '0', 10));
	*ret = join_digits(digits, 10);
	return count;
}

/* In lower case. */
static inline unsigned
read_short_hex(const char *text, uint64_t *ret)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));

	uint64_t digits = (word & EACH_BYTE(0x0f)) + 9 * (word >> 6 & EACH_BYTE(1));
	const unsigned count =
		align_digits(&digits, bytes_outside(word, '0', 10) & bytes_outside(word, 'a', 6));
	*ret = join_digits(digits, 16);
	return count;
}
