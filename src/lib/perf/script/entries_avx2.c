/*
 * Branch entries with AVX2.  Whatever is accepted here, entries.c accepts with the same
 * result.  Loads run past the end of the line, into the padding that input.h promises; the CR or LF
 * there belongs to no part of an entry, and so ends each scan.
 */
#include "lib/perf/script/internal.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_CODE __attribute__((target("avx2,bmi,bmi2,lzcnt,prfchw")))

enum { BRANCHES_AHEAD = 32 };

bool
perf_have_vectors(void)
{
	const char *const portable = getenv("OCOLOS_PORTABLE");

	/* Every processor with BMI2 has LZCNT, for which Clang has no test. */
	return !(portable && *portable) && __builtin_cpu_supports("avx2") &&
	       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

static const char hex_digits[] = "0123456789abcdef";

static inline VECTOR_CODE __m128i
load(const void *bytes)
{
	return _mm_loadu_si128(bytes);
}

/* How many of the 16 comparisons held before the first that did not. */
static inline VECTOR_CODE size_t
count_leading(__m128i comparisons)
{
	return _tzcnt_u64((uint32_t)_mm_movemask_epi8(comparisons) + 1);
}

/* How many of the first 16 bytes lie each within its own bounds. */
static inline VECTOR_CODE size_t
count_within(const char *text, __m128i least, __m128i most)
{
	const __m128i bytes = load(text);

	return count_leading(_mm_cmpeq_epi8(bytes, _mm_min_epu8(_mm_max_epu8(bytes, least), most)));
}

/* Counts the digits, 16 at most, and gives their value as eight 16-bit lanes of a byte each. */
static inline VECTOR_CODE size_t
parse_hex(const char *text, __m128i *ret)
{
	/* From index 16 - N on, this puts N digits in reverse order and zeros after them. */
	static const int8_t reverse[32] = {15, 14, 13, 12, 11, 10, 9,  8,  7,  6,  5,
					   4,  3,  2,  1,  0,  -1, -1, -1, -1, -1, -1,
					   -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
	const __m128i bytes = load(text);
	const __m128i values = _mm_min_epu8(_mm_sub_epi8(bytes, _mm_set1_epi8('0')),
					    _mm_sub_epi8(bytes, _mm_set1_epi8('a' - 10)));
	/* A byte is a digit if its value converts back to it. */
	const __m128i digits =
		_mm_shuffle_epi8(load(hex_digits), _mm_and_si128(values, _mm_set1_epi8(15)));
	const size_t length = count_leading(_mm_cmpeq_epi8(digits, bytes));

	*ret = _mm_maddubs_epi16(_mm_shuffle_epi8(values, load(reverse + 16 - length)),
				 _mm_set1_epi16(0x1001));
	return length;
}

/* The end of "/P/-/-/CYCLES[/TYPE[/SPEC]]", or NULL. */
static inline VECTOR_CODE const char *
parse_flags(const char *flags, struct branch *ret)
{
	static const bool is_prediction[256] = {['P'] = true, ['M'] = true, ['-'] = true};
	size_t length = count_within(flags, load("/-/-/-/0--------"), load("/P/-/-/9________"));

	if (length < 8 || !is_prediction[(uint8_t)flags[1]])
		return NULL;
	ret->prediction = flags[1];
	if (__builtin_expect(length < 16, true))
		return flags + length;
	for (size_t more = 16; more == 16; length += more)
		more = count_within(flags + length, _mm_set1_epi8('-'), _mm_set1_epi8('_'));
	return text_ends_with((struct text){flags, length}, "WRONG_PATH") ? NULL : flags + length;
}

/* Parses an entry from just after its first 0x, and returns its end or NULL. */
static inline VECTOR_CODE const char *
parse_entry(const char *from, struct branch *ret)
{
	__m128i from_value, to_value;
	const char *const to = from + parse_hex(from, &from_value) + 3;
	const size_t to_length = parse_hex(to, &to_value);
	uint32_t between;

	/* The first test also leaves empty slots to the portable code. */
	memcpy(&between, to - 4, sizeof(between));
	if (from[0] <= '0' || between >> 8 != ('/' | '0' << 8 | 'x' << 16) || !to_length)
		return NULL;
	_Static_assert(offsetof(struct branch, to) == 8, "one store fills both addresses");
	_mm_storeu_si128((void *)ret, _mm_packus_epi16(from_value, to_value));
	return parse_flags(to + to_length, ret);
}

/* Where an entry of up to 48 bytes ends, found without parsing it. */
static inline VECTOR_CODE const char *
guess_end(const char *from)
{
	const __m256i bytes = _mm256_loadu_si256((const void *)(from + 14));

	return from + 14 +
	       _tzcnt_u64((uint32_t)_mm256_movemask_epi8(
				  _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(' '))) |
			  1ULL << 32);
}

VECTOR_CODE struct branch *
perf_take_plain_entries(struct text *text, struct branch *out)
{
	const char *const end = text_end(*text);
	const char *entry = text->data;

	for (bool more = memcmp(entry, "0x", 2) == 0; more; out++) {
		const char *const guess = guess_end(entry + 2);
		const char *next = guess + 2;

		/*
		 * Going by the guess lets the processor start on an entry before it has finished
		 * the last.  This keeps the compiler from going by `parsed` once it knows them
		 * equal.
		 */
		__asm__("" : "+r"(next));
		/* The other thread read this memory last. */
		__builtin_prefetch(out + BRANCHES_AHEAD, 1);
		const char *const parsed = parse_entry(entry + 2, out);
		if (__builtin_expect(parsed == guess && memcmp(guess, "  0x", 4) == 0, true)) {
			entry = next;
			continue;
		}
		if (!parsed || (*parsed != ' ' && parsed != end))
			break;
		for (entry = parsed; *entry == ' ';)
			entry++;
		more = memcmp(entry, "0x", 2) == 0;
	}
	*text = text_between(entry, end);
	return out;
}

/* Writes 16 digits without the first `zeros` of them, and returns the end. */
static inline VECTOR_CODE char *
put_digits(char *out, __m128i digits, size_t zeros)
{
	static const int8_t shift[32] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

	_mm_storeu_si128((void *)out, _mm_shuffle_epi8(digits, load(shift + zeros)));
	return out + 16 - zeros;
}

VECTOR_CODE char *
perf_put_plain_entries(char *out, const struct branch *branches, size_t count)
{
	const __m128i big_endian =
		_mm_set_epi8(8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7);
	const __m128i low_nibbles = _mm_set1_epi8(15);

	/* Each store overwrites the surplus of the one before it. */
	out = put_text(out, text_of(" 0x"));
	for (const struct branch *branch = branches; count--; branch++) {
		const size_t from_zeros = _lzcnt_u64(branch->from | 1) / 4;
		const size_t to_zeros = _lzcnt_u64(branch->to | 1) / 4;
		const char prediction = branch->prediction;
		const __m128i bytes = _mm_shuffle_epi8(load(branch), big_endian);
		const __m128i high = _mm_shuffle_epi8(
			load(hex_digits), _mm_and_si128(_mm_srli_epi16(bytes, 4), low_nibbles));
		const __m128i low =
			_mm_shuffle_epi8(load(hex_digits), _mm_and_si128(bytes, low_nibbles));

		out = put_digits(out, _mm_unpacklo_epi8(high, low), from_zeros);
		memcpy(out, "/0x", 4);
		out = put_digits(out + 3, _mm_unpackhi_epi8(high, low), to_zeros);
		_mm_storeu_si128((void *)out, load("/P/-/-/0  0x    "));
		out[1] = prediction;
		out += strlen("/P/-/-/0  0x");
	}
	return out - strlen(" 0x");
}
#endif
