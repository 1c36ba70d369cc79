/*
 * Branch entries with AVX2.  The two addresses of an entry are converted together, one in each
 * half of a vector.  Whatever is accepted here, perftext_entries.c accepts with the same result.
 */
#include <immintrin.h>

#include "lib/perftext_internal.h"

#define VECTOR_CODE __attribute__((target("avx2,bmi,bmi2,lzcnt")))

bool
perf_have_vectors(void)
{
	const char *const portable = getenv("OCOLOS_PORTABLE");

	/* Every processor with BMI2 has LZCNT, for which Clang has no test. */
	return !(portable && *portable) && __builtin_cpu_supports("avx2") &&
	       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

static inline VECTOR_CODE __m256i
load_halves(const void *low, const void *high)
{
	return _mm256_loadu2_m128i(high, low);
}

static inline VECTOR_CODE uint32_t
bits_of(__m256i comparison)
{
	return (uint32_t)_mm256_movemask_epi8(comparison);
}

static inline VECTOR_CODE __m256i
digits_of(__m256i nibbles)
{
	return _mm256_shuffle_epi8(load_halves("0123456789abcdef", "0123456789abcdef"), nibbles);
}

/* Which of 64 bytes are blanks, control characters or not ASCII. */
static inline VECTOR_CODE uint64_t
separators_in(const char *text)
{
	const __m256i *const vectors = (const void *)text;
	const __m256i printable = _mm256_set1_epi8('!');

	return bits_of(_mm256_cmpgt_epi8(printable, _mm256_loadu_si256(vectors))) |
	       (uint64_t)bits_of(_mm256_cmpgt_epi8(printable, _mm256_loadu_si256(vectors + 1)))
		       << 32;
}

/* How many bytes, 32 at most, lie between '-' and '_' as those of cycles, type and spec do. */
static inline VECTOR_CODE size_t
details_length(const char *text)
{
	const __m256i bytes = _mm256_loadu_si256((const void *)text);
	/* This moves '-' to the least signed value, so that one comparison checks both bounds. */
	const __m256i moved = _mm256_add_epi8(bytes, _mm256_set1_epi8(0x80 - '-'));

	return _tzcnt_u32(bits_of(_mm256_cmpgt_epi8(moved, _mm256_set1_epi8(-0x80 + '_' - '-'))));
}

/* Whether the text starts with "/P/-/-/" and a digit, or with M or - for the P. */
static inline bool
has_plain_flags(const char *text)
{
	static const bool is_prediction[256] = {['P'] = true, ['M'] = true, ['-'] = true};

	return is_prediction[(uint8_t)text[1]] && text[0] == '/' &&
	       memcmp(text + 2, "/-/-", 4) == 0 && text[6] == '/' && is_digit(text[7]);
}

/* Parses "0xFROM/0xTO" and returns its end, or NULL. */
static inline VECTOR_CODE const char *
parse_addresses(const char *entry, struct branch *ret)
{
	/* From index 16 - N on, this puts N digits in reverse order and zeros after them. */
	static const int8_t reverse[32] = {15, 14, 13, 12, 11, 10, 9,  8,  7,  6,  5,
					   4,  3,  2,  1,  0,  -1, -1, -1, -1, -1, -1,
					   -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
	const char *const from = entry + 2;
	const __m128i slashes =
		_mm_cmpeq_epi8(_mm_loadu_si128((const void *)from), _mm_set1_epi8('/'));
	const size_t from_length = _tzcnt_u32((uint32_t)_mm_movemask_epi8(slashes) | 1 << 16);
	const char *const to = from + from_length + 3;

	const __m256i text = load_halves(from, to);
	const __m256i letters = _mm256_cmpgt_epi8(text, _mm256_set1_epi8('9'));
	const __m256i nibbles = _mm256_and_si256(
		_mm256_add_epi8(text, _mm256_and_si256(letters, _mm256_set1_epi8(9))),
		_mm256_set1_epi8(15));
	/* A byte is a digit if its value converts back to it. */
	const uint32_t digits = bits_of(_mm256_cmpeq_epi8(digits_of(nibbles), text));
	const size_t to_length = _tzcnt_u32(~(digits >> 16));

	if (memcmp(entry, "0x", 2) != 0 || to[-3] != '/' || memcmp(to - 2, "0x", 2) != 0 ||
	    _tzcnt_u32(~digits) < from_length || !from_length || !to_length)
		return NULL;

	const __m256i reversed = _mm256_shuffle_epi8(
		nibbles, load_halves(reverse + 16 - from_length, reverse + 16 - to_length));
	const __m256i bytes = _mm256_maddubs_epi16(reversed, _mm256_set1_epi16(0x1001));
	_Static_assert(offsetof(struct branch, to) == 8, "one store fills both addresses");
	_mm_storeu_si128((void *)ret, _mm_packus_epi16(_mm256_castsi256_si128(bytes),
						       _mm256_extracti128_si256(bytes, 1)));
	return to + to_length;
}

VECTOR_CODE struct branch *
perf_take_plain_entries(struct text *text, struct branch *out)
{
	const char *const end = text_end(*text);
	const char *entry = text->data;

	while (end - entry > PERF_ENTRY_MIN_LENGTH) {
		/* The next entry is found without parsing this one, so the two can overlap in time.
		 */
		const uint64_t separators = separators_in(entry + PERF_ENTRY_MIN_LENGTH);
		const size_t distance = _tzcnt_u64(separators);
		const char *const entry_end = entry + PERF_ENTRY_MIN_LENGTH + distance;
		const char *const flags = parse_addresses(entry, out);

		/* Leave empty slots to the portable code, and the G of SPEC_WRONG_PATH. */
		if (!flags || !has_plain_flags(flags) ||
		    flags + 8 + details_length(flags + 8) != entry_end ||
		    (*entry_end != ' ' && entry_end != end) || entry_end[-6] == 'G' ||
		    entry[2] == '0')
			break;
		out++->prediction = flags[1];
		if (__builtin_expect(memcmp(entry_end, "  ", 2) == 0, true))
			entry = entry_end + 2;
		else
			entry = entry_end + 1;
	}
	*text = text_between(entry < end ? entry : end, end);
	return out;
}

VECTOR_CODE char *
perf_put_plain_entries(char *out, const struct branch *branches, size_t count)
{
	const __m128i big_endian =
		_mm_set_epi8(8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7);

	for (const struct branch *branch = branches; count--; branch++) {
		const size_t from_zeros = _lzcnt_u64(branch->from | 1) / 4;
		const size_t to_zeros = _lzcnt_u64(branch->to | 1) / 4;
		const char prediction = branch->prediction;
		/* With the first digit at the top, what follows an address overwrites the surplus.
		 */
		const __m128i aligned = _mm_set_epi64x((int64_t)(branch->to << 4 * to_zeros),
						       (int64_t)(branch->from << 4 * from_zeros));
		const __m256i bytes = _mm256_cvtepu8_epi16(_mm_shuffle_epi8(aligned, big_endian));
		const __m256i nibbles = _mm256_and_si256(
			_mm256_or_si256(_mm256_srli_epi16(bytes, 4), _mm256_slli_epi16(bytes, 8)),
			_mm256_set1_epi8(15));
		const __m256i digits = digits_of(nibbles);

		out = put_text(out, text_of(" 0x"));
		_mm_storeu_si128((void *)out, _mm256_castsi256_si128(digits));
		out = put_text(out + 16 - from_zeros, text_of("/0x"));
		_mm_storeu_si128((void *)out, _mm256_extracti128_si256(digits, 1));
		out = put_text(out + 16 - to_zeros, text_of("/P/-/-/0 "));
		out[-8] = prediction;
	}
	return out;
}
