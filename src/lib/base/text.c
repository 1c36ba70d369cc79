#include "lib/base/text.h"

const uint8_t hex_digit_numbers[256] = {
	['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, /* 0 to 9 */
	['A'] = 11, 12, 13, 14, 15, 16,              /* A to F */
	['a'] = 11, 12, 13, 14, 15, 16,              /* a to f */
};

bool
text_is_decimal(struct text text)
{
	uint64_t value;

	return take_decimal(&text, &value) && !text.length;
}

bool
text_is_hex(struct text text)
{
	uint64_t value;

	return take_hex(&text, &value) && !text.length;
}

char *
put_hex(char *out, uint64_t value)
{
	char *const end = out + (67 - __builtin_clzll(value | 1)) / 4;

	for (char *next = end; next > out; value >>= 4)
		*--next = "0123456789abcdef"[value & 15];
	return end;
}

char *
put_decimal(char *out, uint64_t value)
{
	char *end = out + 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		end++;
	for (char *next = end; next > out; value /= 10)
		*--next = (char)('0' + value % 10);
	return end;
}
