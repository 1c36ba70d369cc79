#include "ocolos-swap/load/address.h"

#include <sys/param.h>
#include <sys/resource.h>

#include <inttypes.h>

#include "lib/arch/arch.h"
#include "ocolos-swap/load/stub.h"

enum {
	LOWEST_ADDRESS = 1 << 20, /* a null pointer with an offset must go on faulting */
	HEAP_HEADROOM = 256 << 20,
	STACK_HEADROOM = 64 << 20, /* beyond its limit */
};

/* From worst to best. */
enum rank { RANK_NONE, RANK_BELOW_STACK, RANK_ABOVE_HEAP, RANK_ABOVE, RANK_BELOW };

struct search {
	const struct address_request *request;
	enum rank rank;
	uint64_t address;
};

/* Keeps as far from the heap or the stack as it can.  Among equals, the highest address wins. */
static void
consider_range(struct search *search, uint64_t start, uint64_t end, enum rank rank)
{
	const struct address_request *const request = search->request;
	/* The kernel may give the top of any gap to the stub. */
	const uint64_t size = request->size + STUB_SCRATCH_BYTES;

	if (start >= end || end - start < size)
		return;
	const uint64_t lowest = roundup(MAX(start, request->lowest), request->alignment);
	const uint64_t highest = MIN(end - size, request->highest) & ~(request->alignment - 1);
	const uint64_t address = rank == RANK_BELOW_STACK ? lowest : highest;
	if (address < request->near)
		rank = RANK_BELOW;
	if (lowest <= highest && rank >= search->rank) {
		search->rank = rank;
		search->address = address;
	}
}

static void
consider(struct search *search, uint64_t start, uint64_t end, enum rank rank)
{
	const struct address_range avoid = search->request->avoid;

	consider_range(search, start, MIN(end, avoid.start), rank);
	consider_range(search, MAX(start, avoid.end), end, rank);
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

/* A large mapping may lie below a library, so that only this gap is in its reach. */
static void
consider_stack_gap(struct search *search, const struct process *process, uint64_t start,
		   const struct mapping *stack)
{
	struct rlimit limit;
	uint64_t needed = (stack->end - start) / 2;

	if (prlimit(process->pid, RLIMIT_STACK, NULL, &limit) == 0 && limit.rlim_cur < stack->end)
		needed = limit.rlim_cur + STACK_HEADROOM;
	if (needed < stack->end)
		consider(search, start, MIN(stack->start, stack->end - needed), RANK_BELOW_STACK);
}

/* The dynamic linker may take a hole between an object's segments for a part of the object. */
static bool
follows_hole(const struct process *process, const struct mapping *mapping)
{
	return mapping > process->maps.items && mapping->inode && mapping->offset &&
	       mapping[-1].inode == mapping->inode;
}

struct address_request
address_request_near(struct address_range range, uint64_t size)
{
	return (struct address_request){
		.size = size,
		.alignment = PAGE_BYTES,
		.lowest = MAX(range.end, INT32_MAX) - INT32_MAX,
		.highest = range.start + INT32_MAX - size,
		.near = range.start,
	};
}

bool
address_find(const struct process *process, const struct address_request *request, uint64_t *ret)
{
	const uint64_t heap = process->stat.start_brk;
	const uint64_t above_heap = heap_end(process) + HEAP_HEADROOM;
	struct search search = {.request = request};
	uint64_t start = LOWEST_ADDRESS;

	vec_for_each (mapping, &process->maps) {
		if (strcmp(mapping->path, "[stack]") == 0) {
			consider_stack_gap(&search, process, MAX(start, above_heap), mapping);
			break;
		}
		if (!follows_hole(process, mapping)) {
			consider(&search, start, MIN(mapping->start, heap), RANK_ABOVE);
			consider(&search, MAX(start, above_heap), mapping->start, RANK_ABOVE_HEAP);
		}
		start = MAX(start, mapping->end);
	}
	*ret = search.address;
	return search.rank != RANK_NONE ||
	       fail("process %d has no %" PRIu64 " KiB of free address space left in reach of its "
		    "code; go back to a layout that it has loaded, or restart it",
		    process->pid, request->size / 1024);
}
