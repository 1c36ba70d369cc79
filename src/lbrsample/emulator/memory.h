/* The target's memory as one burst sees it: each page is copied on first use, and never back. */
#pragma once

#include <sys/types.h>

#include "lbrsample/emulator/vvar.h"
#include "lib/arch/arch.h"

enum { MEMORY_BATCH = 8 };
enum { MEMORY_MAX_PAGES = 1024, MEMORY_SLOTS = 2 * MEMORY_MAX_PAGES };

struct page_copy {
	uint64_t number; /* its address over PAGE_BYTES */
	uint8_t *bytes;  /* NULL in a free slot */
};

struct memory {
	pid_t tid;
	int refusal;    /* an errno value, once the kernel has refused to read the target at all */
	bool gone;      /* the last read found that the thread has exited */
	bool exhausted; /* the burst wanted more than MEMORY_MAX_PAGES */
	size_t page_count;
	uint8_t *pool;
	struct vvar vvar;
	struct page_copy slots[MEMORY_SLOTS];
};

void memory_init(struct memory *memory);
void memory_deinit(struct memory *memory);

/* Forgets all copies.  Further pages are read by way of this thread. */
void memory_reset(struct memory *memory, pid_t tid);

/* Reads up to MEMORY_BATCH pages as they are now, and keeps no copy.  Returns how many it could. */
size_t memory_read_pages(struct memory *memory, const uint64_t *addresses, size_t count,
			 uint8_t *ret);

/* Use memory_at(). */
uint8_t *memory_copy_page(struct memory *memory, uint64_t number, struct page_copy *slot);

static inline size_t
bytes_to_page_end(uint64_t address)
{
	return PAGE_BYTES - address % PAGE_BYTES;
}

/* The copy of a byte and of the rest of its page, to read or change; NULL if it cannot be had. */
static inline uint8_t *
memory_at(struct memory *memory, uint64_t address)
{
	const uint64_t number = address / PAGE_BYTES;

	/* Heaps and stacks lie at round addresses, so the higher bits are mixed in. */
	for (uint64_t i = number + (number >> 11) * 37;; i++) {
		struct page_copy *const slot = &memory->slots[i % MEMORY_SLOTS];
		if (!slot->bytes && !memory_copy_page(memory, number, slot))
			return NULL;
		if (slot->number == number)
			return slot->bytes + address % PAGE_BYTES;
	}
}

/* These may cross pages. */
bool memory_load(struct memory *memory, uint64_t address, void *ret, size_t size);
bool memory_store(struct memory *memory, uint64_t address, const void *data, size_t size);
