/* Running a thread's next instructions in its stead, and noting the branches that it will take. */
#pragma once

#include "lbrsample/emulator/block_cache.h"
#include "lib/base/clock.h"
#include "lib/perf/record.h"
#include "lib/proc/sleep.h"

enum ending {
	ENDED_FULL,
	ENDED_SYSTEM_CALL,
	ENDED_SPIN,  /* pause: it waits for another thread, which our copies would never show */
	ENDED_TIME,  /* the deadline passed */
	ENDED_PAGES, /* MEMORY_MAX_PAGES were copied */
	ENDED_UNSUPPORTED, /* see `unsupported` */
	ENDED_FAULT,       /* unreadable memory, or an instruction that would raise a signal */
	ENDING_COUNT
};

struct burst {
	size_t depth;            /* the most branches to take */
	uint64_t deadline;       /* by clock_now() */
	struct branch *branches; /* room for `depth`; it is filled from the end, so newest first */
	size_t count;
	enum ending ending;
	const char *unsupported; /* the name of the instruction */
};

/* Programs may have different code at one address, so each of the last few has a cache. */
enum { SPARE_CACHES = 3 };

struct emulator {
	struct cpu cpu;
	struct memory memory;
	struct block_cache cache;
	struct block_cache spares[SPARE_CACHES]; /* the most recently used first */
};

/* One to a process, since it takes over SIGFPE, SIGILL and SIGSEGV.  NULL on failure. */
struct emulator *emulator_create(void);
void emulator_destroy(struct emulator *emulator);

/* Takes up the cache for the program that this number, which is not 0, stands for. */
MUST_CHECK bool emulator_select_program(struct emulator *emulator, uint64_t program);

/* Forgets the last burst.  The next one reads memory by way of this thread. */
void emulator_reset(struct emulator *emulator, pid_t tid);

/* Runs on from the registers in `cpu`, and fills in the burst. */
void emulator_run(struct emulator *emulator, struct burst *burst);
/* The same, but it adds to the branches that the burst has. */
void emulator_resume(struct emulator *emulator, struct burst *burst);

/* The system call at which a burst has ended; false if it ended otherwise. */
bool emulator_next_call(struct emulator *emulator, const struct burst *burst,
			struct proc_sleep *ret);

static inline const struct branch *
burst_newest(const struct burst *burst)
{
	return burst->branches + burst->depth - burst->count;
}
