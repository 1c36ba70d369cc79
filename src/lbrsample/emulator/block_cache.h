/*
 * The target's code, copied and decoded as bursts reach it and kept from one to the next.  The
 * target may change it, so the pages that a burst used are checked afterwards, in our own time.
 */
#pragma once

#include "lbrsample/emulator/decode.h"
#include "lbrsample/emulator/memory.h"

struct code_page {
	uint64_t address;
	uint8_t *bytes;
	bool used;
};

struct block_cache {
	uint64_t program; /* whose code it is, or 0 */
	struct stubs stubs;
	struct table pages, blocks;
	VEC(struct operation) operations;
	VEC(uint32_t) used_pages; /* indices into `pages` */
	bool grew;                /* the burst reached a page that none had before */
};

MUST_CHECK bool block_cache_init(struct block_cache *cache);
void block_cache_deinit(struct block_cache *cache);

/* Starts a burst: no page has been used.  A cache that has grown too large is dropped. */
void block_cache_begin(struct block_cache *cache);

/*
 * The block at `address`, valid until the next call; NULL if the code cannot be read.  A block is
 * a heading, whose displacement is the address, and then the operations up to one that ends it.
 * They all begin on one page; the last may end on the next.
 *
 * `link` is one of the links of the operation that led here, or NULL.  It remembers the answer.
 */
struct operation *block_cache_find_block(struct block_cache *cache, struct memory *memory,
					 uint64_t address, uint32_t *link);

/* Use block_cache_enter_block(). */
void block_cache_note_use(struct block_cache *cache, uint32_t page_index);

/* The same, quicker where the link is right, and noting that the block's pages were used. */
static inline struct operation *
block_cache_enter_block(struct block_cache *cache, struct memory *memory, uint64_t address,
			uint32_t *link)
{
	struct operation *block = link ? &cache->operations.items[*link] : NULL;

	if (!block || block->displacement != address)
		block = block_cache_find_block(cache, memory, address, link);
	for (size_t i = 0; block && i < ARRAY_SIZE(block->pages); i++) {
		if (!table_entries(&cache->pages, struct code_page)[block->pages[i]].used)
			block_cache_note_use(cache, block->pages[i]);
	}
	return block;
}

/*
 * Whether the pages that the burst used are still as copied.  If not, all code is forgotten, unless
 * the thread has merely exited.
 */
bool block_cache_verify(struct block_cache *cache, struct memory *memory);

/* Whether they all lie in executable mappings. */
bool block_cache_is_mapped(const struct block_cache *cache, const struct maps *maps);
