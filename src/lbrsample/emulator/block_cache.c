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
page_at_index(const struct code *code, uint32_t index)
{
	return table_entries(&code->pages, struct code_page) + index;
}

static void
forget_code(struct code *code)
{
	table_for_each (struct code_page, page, &code->pages)
		free(page->bytes);
	table_deinit(&code->pages);
	table_deinit(&code->blocks);
	code->operations.count = 0;
	code->used_pages.count = 0;
}

bool
code_init(struct code *code)
{
	*code = (struct code){0};
	return stubs_init(&code->stubs);
}

void
code_deinit(struct code *code)
{
	forget_code(code);
	vec_deinit(&code->operations);
	vec_deinit(&code->used_pages);
	stubs_deinit(&code->stubs);
}

void
code_begin(struct code *code)
{
	vec_for_each (index, &code->used_pages)
		page_at_index(code, *index)->used = false;
	code->used_pages.count = 0;
	code->grew = false;
	if (code->operations.count > MAX_OPERATIONS || code->pages.count > MAX_PAGES ||
	    stubs_are_crowded(&code->stubs)) {
		forget_code(code);
		stubs_clear(&code->stubs);
	}
}

/* The bytes from `address` to the end of its page, or none. */
static struct bytes
find_code(struct code *code, struct memory *memory, uint64_t address, uint32_t *ret_index)
{
	const uint64_t start = address - address % PAGE_BYTES;
	struct code_page *page = table_find(&code->pages, &start);

	if (!page) {
		uint8_t *const bytes = xmalloc(PAGE_BYTES);
		if (!memory_read_pages(memory, &start, 1, bytes)) {
			free(bytes);
			return (struct bytes){0};
		}
		page = table_add(&code->pages, struct code_page, &start);
		page->bytes = bytes;
		code->grew = true;
	}
	*ret_index = (uint32_t)(page - page_at_index(code, 0));
	return (struct bytes){page->bytes + address % PAGE_BYTES, bytes_to_page_end(address)};
}

/* Decodes the instruction that starts in `rest`, the remainder of the block's first page. */
static struct operation
decode_next(struct code *code, struct memory *memory, struct operation *heading, struct bytes rest,
	    uint64_t address)
{
	const struct operation operation = operation_decode(&code->stubs, rest, address);
	uint8_t joined[X86_LONGEST_INSTRUCTION];

	if (operation.length || rest.size >= sizeof(joined))
		return operation;

	const struct bytes more = find_code(code, memory, address + rest.size, &heading->pages[1]);
	if (!more.data)
		return operation;
	memcpy(mempcpy(joined, rest.data, rest.size), more.data, sizeof(joined) - rest.size);
	return operation_decode(&code->stubs, (struct bytes){joined, sizeof(joined)}, address);
}

static const struct known_block *
decode_block(struct code *code, struct memory *memory, uint64_t address)
{
	const size_t start = code->operations.count;
	struct operation heading = {.displacement = address}, operation;
	const struct bytes bytes = find_code(code, memory, address, &heading.pages[0]);
	size_t offset = 0;

	if (!bytes.data)
		return NULL;
	heading.pages[1] = heading.pages[0];
	vec_push(&code->operations, heading);
	do {
		operation = (struct operation){.kind = OP_CONTINUE};
		if (offset < bytes.size)
			operation = decode_next(
				code, memory, &heading,
				(struct bytes){bytes.data + offset, bytes.size - offset},
				address + offset);
		vec_push(&code->operations, operation);
		offset += operation.length;
	} while (!operation_ends_block(&operation));
	/* A link of 0 leads to the first block of all, and so at least to a heading. */
	memset(vec_last(&code->operations).links, 0, sizeof(operation.links));
	code->operations.items[start] = heading;

	struct known_block *const known = table_add(&code->blocks, struct known_block, &address);
	known->heading = (uint32_t)start;
	return known;
}

struct operation *
code_find_block(struct code *code, struct memory *memory, uint64_t address, uint32_t *link)
{
	const struct known_block *known = table_find(&code->blocks, &address);

	/* Decoding may move the link, which is therefore set on the second visit. */
	if (!known)
		known = decode_block(code, memory, address);
	else if (link)
		*link = known->heading;
	return known ? &code->operations.items[known->heading] : NULL;
}

void
code_note_use(struct code *code, uint32_t page_index)
{
	page_at_index(code, page_index)->used = true;
	vec_push(&code->used_pages, page_index);
}

static bool
are_unchanged(const struct code *code, struct memory *memory, const uint32_t *indices, size_t count)
{
	uint64_t addresses[MEMORY_BATCH];
	uint8_t now[MEMORY_BATCH][PAGE_BYTES];

	for (size_t i = 0; i < count; i++)
		addresses[i] = page_at_index(code, indices[i])->address;
	if (memory_read_pages(memory, addresses, count, now[0]) != count)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (memcmp(now[i], page_at_index(code, indices[i])->bytes, PAGE_BYTES) != 0)
			return false;
	}
	return true;
}

bool
code_verify(struct code *code, struct memory *memory)
{
	for (size_t done = 0; done < code->used_pages.count; done += MEMORY_BATCH) {
		if (!are_unchanged(code, memory, code->used_pages.items + done,
				   MIN(code->used_pages.count - done, MEMORY_BATCH))) {
			forget_code(code);
			return false;
		}
	}
	return true;
}

bool
code_is_mapped(const struct code *code, const struct maps *maps)
{
	vec_for_each (index, &code->used_pages) {
		const struct mapping *const mapping =
			maps_find_containing(maps, page_at_index(code, *index)->address);
		if (!mapping || !(mapping->protection & PROT_EXEC))
			return false;
	}
	return true;
}
