#include "ocolos-swap/load/address.h"

#include <sys/param.h>

#include <inttypes.h>

#include "ocolos-swap/load/stub.h"

enum {
	LOWEST_ADDRESS = 1 << 20, /* a null pointer with an offset must go on faulting */
	HEAP_HEADROOM = 256 << 20,
};

/* From worst to best.  Among equals, the highest address wins. */
enum rank { RANK_NONE, RANK_ABOVE_HEAP, RANK_ABOVE_PROGRAM, RANK_BELOW_PROGRAM };

struct search {
	uint64_t lowest, highest, size, alignment;
	uint64_t program;
	enum rank rank;
	uint64_t address;
};

static void
consider(struct search *search, uint64_t start, uint64_t end, enum rank rank)
{
	if (start >= end || end - start < search->size)
		return;
	const uint64_t address =
		MIN(end - search->size, search->highest) & ~(search->alignment - 1);
	if (address < search->program)
		rank = RANK_BELOW_PROGRAM;
	if (address >= MAX(start, search->lowest) && rank >= search->rank) {
		search->rank = rank;
		search->address = address;
	}
}

/* The address is only a hint to the dynamic linker, which takes it if this much above is free. */
static uint64_t
clearance(const struct process *process, uint64_t size)
{
	/* The kernel asks for a huge page more than a large file needs, to align it. */
	if (size >= HUGE_PAGE_BYTES && !process_is_static(process))
		return HUGE_PAGE_BYTES;
	/* A static PIE lies where mmap allocates, so the stub's stack may take the top of a gap. */
	return process_is_static(process) && process->bias ? STUB_STACK_SIZE : 0;
}

static uint64_t
heap_end(const struct process *process)
{
	uint64_t end = process->stat.start_brk;

	vec_for_each (mapping, &process->maps)
		if (strcmp(mapping->path, "[heap]") == 0)
			end = mapping->end;
	return end;
}

bool
place_generation(const struct process *process, const struct generation *generation, bool huge,
		 struct placement *ret)
{
	const uint64_t size = generation_size(generation, huge);
	const uint64_t heap = process->stat.start_brk,
		       above_heap = heap_end(process) + HEAP_HEADROOM;
	struct search search = {
		.size = size + clearance(process, size),
		.alignment = huge ? HUGE_PAGE_BYTES : PAGE_BYTES,
		.program = process->program.image.header.e_entry + process->bias,
	};
	uint64_t start = LOWEST_ADDRESS;

	generation_reach(generation, process->bias, &search.lowest, &search.highest);
	vec_for_each (mapping, &process->maps) {
		/* The gap below the main thread's stack is that stack's to grow into. */
		if (strcmp(mapping->path, "[stack]") == 0)
			break;
		consider(&search, start, MIN(mapping->start, heap), RANK_ABOVE_PROGRAM);
		consider(&search, MAX(start, above_heap), mapping->start, RANK_ABOVE_HEAP);
		start = MAX(start, mapping->end);
	}
	*ret = (struct placement){process->bias, search.address, huge};
	return search.rank != RANK_NONE ||
	       fail("process %d has no %" PRIu64 " KiB of free address space left in reach of its "
		    "code; restart it from the BOLTed file",
		    process->pid, search.size / 1024);
}
