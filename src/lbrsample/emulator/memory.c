#include "lbrsample/emulator/memory.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

enum { POOL_BYTES = MEMORY_MAX_PAGES * PAGE_BYTES };

void
memory_init(struct memory *memory)
{
	/* Copies are aligned as their originals are, for the instructions that insist on it. */
	*memory = (struct memory){.pool = xaligned_alloc(PAGE_BYTES, POOL_BYTES)};
	/* Touching fresh memory is slow, so let it be now, while no thread is held. */
	explicit_bzero(memory->pool, POOL_BYTES);
	vvar_init(&memory->vvar);
}

void
memory_deinit(struct memory *memory)
{
	vvar_deinit(&memory->vvar);
	free(memory->pool);
}

void
memory_reset(struct memory *memory, pid_t tid)
{
	memory->tid = tid;
	memory->exhausted = false;
	memory->page_count = 0;
	memset(memory->slots, 0, sizeof(memory->slots));
}

size_t
memory_read_pages(struct memory *memory, const uint64_t *addresses, size_t count, uint8_t *ret)
{
	const struct iovec ours = {ret, count * PAGE_BYTES};
	struct iovec theirs[MEMORY_BATCH];

	for (size_t i = 0; i < count; i++)
		theirs[i] = (struct iovec){(void *)addresses[i], PAGE_BYTES};

	const ssize_t size = process_vm_readv(memory->tid, &ours, 1, theirs, count, 0);
	memory->gone = size < 0 && errno == ESRCH;
	if (size < 0 && (errno == EPERM || errno == ENOSYS))
		memory->refusal = errno;
	return size < 0 ? 0 : (size_t)size / PAGE_BYTES;
}

uint8_t *
memory_copy_page(struct memory *memory, uint64_t number, struct page_copy *slot)
{
	const uint64_t address = number * PAGE_BYTES;
	uint8_t *const bytes = memory->pool + memory->page_count * PAGE_BYTES;

	memory->exhausted = memory->page_count == MEMORY_MAX_PAGES;
	if (memory->exhausted || (!memory_read_pages(memory, &address, 1, bytes) &&
				  !vvar_read(&memory->vvar, address, bytes, PAGE_BYTES)))
		return NULL;
	memory->page_count++;
	*slot = (struct page_copy){number, bytes};
	return bytes;
}

bool
memory_load(struct memory *memory, uint64_t address, void *ret, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		const uint8_t *const copy = memory_at(memory, address + done);
		if (!copy)
			return false;
		piece = MIN(size - done, bytes_to_page_end(address + done));
		memcpy((uint8_t *)ret + done, copy, piece);
	}
	return true;
}

bool
memory_store(struct memory *memory, uint64_t address, const void *data, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		uint8_t *const copy = memory_at(memory, address + done);
		if (!copy)
			return false;
		piece = MIN(size - done, bytes_to_page_end(address + done));
		memcpy(copy, (const uint8_t *)data + done, piece);
	}
	return true;
}
