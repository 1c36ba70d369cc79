/*
 * A hash table of fixed-size entries, each of which begins with its key.  Keys are compared as
 * bytes, so they must hold no padding.  Entries lie in an array in the order of their insertion:
 * an index stays valid for good, a pointer until the next insertion.  Nothing is ever removed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#ifdef __clang_analyzer__
#undef XXH_INLINE_ALL /* Its body is not ours to lint. */
#endif
#include <xxhash.h>

struct table {
	char *entries;
	size_t count, capacity;
	size_t entry_size;
	uint32_t *slots; /* entry index + 1, or 0 */
	size_t slot_mask;
};

void table_deinit(struct table *table);

/* Look-ups land anywhere, so in small pages a large table would miss the TLB nearly every time. */
void *table_allocate(size_t size);

/* Use the macros below: they pass the sizes as constants, which makes hashing cheap. */
void *table_append(struct table *table, const void *key, size_t key_size, size_t entry_size);

/*
 * Most keys are a few words, and a multiplication each takes half of XXH3's time.  Only the high
 * bytes of a product depend on all of the word, so they are made the low ones.
 */
static inline __attribute__((always_inline)) uint32_t
table_hash_bytes(const void *key, size_t size)
{
	uint64_t hash = 0, word;

	if (size % sizeof(word))
		return (uint32_t)XXH3_64bits(key, size);
#pragma GCC unroll 4
	for (size_t i = 0; i < size; i += sizeof(word)) {
		memcpy(&word, (const char *)key + i, sizeof(word));
		hash = __builtin_bswap64((hash + word) * UINT64_C(0x9e3779b97f4a7c15));
	}
	return (uint32_t)hash;
}

static inline __attribute__((always_inline)) void *
table_find_bytes(const struct table *table, const void *key, size_t key_size, uint32_t hash)
{
	if (!table->count)
		return NULL;
	for (size_t slot = hash;; slot++) {
		const uint32_t number = table->slots[slot & table->slot_mask];
		if (!number)
			return NULL;
		char *const entry = table->entries + (number - 1) * table->entry_size;
		if (memcmp(entry, key, key_size) == 0)
			return entry;
	}
}

/* The entry whose key is *key, or NULL.  All zeros is an empty table. */
#define table_find(table, key) table_find_hashed(table, key, table_hash(key))
/* Adds a zeroed entry for *key, which must be new, and returns it. */
#define table_add(table, type, key) ((type *)table_append(table, key, sizeof(*(key)), sizeof(type)))
/* The entry for *key, added if it is new. */
#define table_get(table, type, key) ((type *)table_find(table, key) ?: table_add(table, type, key))

/*
 * A look-up in a large table waits for memory twice.  To let the waits of many overlap, prefetch
 * all their slots, then all their entries, and only then find them.
 */
#define table_hash(key) table_hash_bytes(key, sizeof(*(key)))
#define table_find_hashed(table, key, hash) table_find_bytes(table, key, sizeof(*(key)), hash)

/* Unless these are inlined, GCC finds that they have no effect and drops them. */
static inline __attribute__((always_inline)) void
table_prefetch_slot(const struct table *table, uint32_t hash)
{
	if (table->count)
		__builtin_prefetch(&table->slots[hash & table->slot_mask]);
}

static inline __attribute__((always_inline)) void
table_prefetch_entry(const struct table *table, uint32_t hash)
{
	const uint32_t number = table->count ? table->slots[hash & table->slot_mask] : 0;

	if (number)
		__builtin_prefetch(table->entries + (number - 1) * table->entry_size);
}

#define table_entries(table, type) ((type *)(void *)(table)->entries)
#define table_for_each(type, entry, table)                                                         \
	for (type *entry = table_entries(table, type);                                             \
	     entry && entry < table_entries(table, type) + (table)->count; entry++)

/* A key for text.  At 128 bits, two names that collide are not to be expected. */
struct text_key {
	uint64_t low, high;
};

static inline struct text_key
text_key_of(const char *text, size_t length)
{
	const XXH128_hash_t hash = XXH3_128bits(text, length);

	return (struct text_key){hash.low64, hash.high64};
}
