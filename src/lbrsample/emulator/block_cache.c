#include "lbrsample/emulator/block_cache.h"

#include <sys/param.h>

#include "lib/arch/insn.h"

/* 64 MiB of operations, and as much again of pages. */
enum { MAX_OPERATIONS = 2 << 20, MAX_PAGES = 16 << 10 };

struct known_block {
	uint64_t address;
	uint32_t heading; /* an index into the operations, as a link is */
};

static struct code_page *
page_at_index(const struct block_cache *cache, uint32_t index)
{
	return table_entries(&cache->pages, struct code_page) + index;
}

static void
forget_code(struct block_cache *cache)
{
	table_for_each (struct code_page, page, &cache->pages)
		free(page->bytes);
	table_deinit(&cache->pages);
	table_deinit(&cache->blocks);
	cache->operations.count = 0;
	cache->used_pages.count = 0;
}

bool
block_cache_init(struct block_cache *cache)
{
	*cache = (struct block_cache){0};
	return stubs_init(&cache->stubs);
}

void
block_cache_deinit(struct block_cache *cache)
{
	forget_code(cache);
	vec_deinit(&cache->operations);
	vec_deinit(&cache->used_pages);
	stubs_deinit(&cache->stubs);
}

void
block_cache_begin(struct block_cache *cache)
{
	vec_for_each (index, &cache->used_pages)
		page_at_index(cache, *index)->used = false;
	cache->used_pages.count = 0;
	cache->grew = false;
	if (cache->operations.count > MAX_OPERATIONS || cache->pages.count > MAX_PAGES ||
	    stubs_are_crowded(&cache->stubs)) {
		forget_code(cache);
		stubs_clear(&cache->stubs);
	}
}

/* The bytes from `address` to the end of its page, or none. */
static struct bytes
find_code(struct block_cache *cache, struct memory *memory, uint64_t address, uint32_t *ret_index)
{
	const uint64_t start = address - address % PAGE_BYTES;
	struct code_page *page = table_find(&cache->pages, &start);

	if (!page) {
		uint8_t *const bytes = xmalloc(PAGE_BYTES);
		if (!memory_read_pages(memory, &start, 1, bytes)) {
			free(bytes);
			return (struct bytes){0};
		}
		page = table_add(&cache->pages, struct code_page, &start);
		page->bytes = bytes;
		cache->grew = true;
	}
	*ret_index = (uint32_t)(page - page_at_index(cache, 0));
	return (struct bytes){page->bytes + address % PAGE_BYTES, bytes_to_page_end(address)};
}

/* Decodes the instruction that starts in `rest`, the remainder of the block's first page. */
static struct operation
decode_next(struct block_cache *cache, struct memory *memory, struct operation *heading,
	    struct bytes rest, uint64_t address)
{
	const struct operation operation = operation_decode(&cache->stubs, rest, address);
	uint8_t joined[LONGEST_INSTRUCTION];

	if (operation.length || rest.size >= sizeof(joined))
		return operation;

	const struct bytes more = find_code(cache, memory, address + rest.size, &heading->pages[1]);
	if (!more.data)
		return operation;
	memcpy(mempcpy(joined, rest.data, rest.size), more.data, sizeof(joined) - rest.size);
	return operation_decode(&cache->stubs, (struct bytes){joined, sizeof(joined)}, address);
}

static const struct known_block *
decode_block(struct block_cache *cache, struct memory *memory, uint64_t address)
{
	const size_t start = cache->operations.count;
	struct operation heading = {.displacement = address}, operation;
	const struct bytes bytes = find_code(cache, memory, address, &heading.pages[0]);
	size_t offset = 0;

	if (!bytes.data)
		return NULL;
	heading.pages[1] = heading.pages[0];
	vec_push(&cache->operations, heading);
	do {
		operation = (struct operation){.kind = OP_CONTINUE};
		if (offset < bytes.size)
			operation = decode_next(
				cache, memory, &heading,
				(struct bytes){bytes.data + offset, bytes.size - offset},
				address + offset);
		vec_push(&cache->operations, operation);
		offset += operation.length;
	} while (!operation_ends_block(&operation));
	/* A link of 0 leads to the first block of all, and so at least to a heading. */
	memset(vec_last(&cache->operations).links, 0, sizeof(operation.links));
	cache->operations.items[start] = heading;

	struct known_block *const known = table_add(&cache->blocks, struct known_block, &address);
	known->heading = (uint32_t)start;
	return known;
}

struct operation *
block_cache_find_block(struct block_cache *cache, struct memory *memory, uint64_t address,
		       uint32_t *link)
{
	const struct known_block *known = table_find(&cache->blocks, &address);

	/* Decoding may move the link, which is therefore set on the second visit. */
	if (!known)
		known = decode_block(cache, memory, address);
	else if (link)
		*link = known->heading;
	return known ? &cache->operations.items[known->heading] : NULL;
}

void
block_cache_note_use(struct block_cache *cache, uint32_t page_index)
{
	page_at_index(cache, page_index)->used = true;
	vec_push(&cache->used_pages, page_index);
}

static bool
are_unchanged(const struct block_cache *cache, struct memory *memory, const uint32_t *indices,
	      size_t count)
{
	uint64_t addresses[MEMORY_BATCH];
	uint8_t now[MEMORY_BATCH][PAGE_BYTES];

	for (size_t i = 0; i < count; i++)
		addresses[i] = page_at_index(cache, indices[i])->address;
	if (memory_read_pages(memory, addresses, count, now[0]) != count)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (memcmp(now[i], page_at_index(cache, indices[i])->bytes, PAGE_BYTES) != 0)
			return false;
	}
	return true;
}

bool
block_cache_verify(struct block_cache *cache, struct memory *memory)
{
	for (size_t done = 0; done < cache->used_pages.count; done += MEMORY_BATCH) {
		if (!are_unchanged(cache, memory, cache->used_pages.items + done,
				   MIN(cache->used_pages.count - done, MEMORY_BATCH))) {
			if (!memory->gone)
				forget_code(cache);
			return false;
		}
	}
	return true;
}

bool
block_cache_is_mapped(const struct block_cache *cache, const struct maps *maps)
{
	vec_for_each (index, &cache->used_pages) {
		const struct mapping *const mapping =
			maps_find_containing(maps, page_at_index(cache, *index)->address);
		if (!mapping || !(mapping->protection & PROT_EXEC))
			return false;
	}
	return true;
}
