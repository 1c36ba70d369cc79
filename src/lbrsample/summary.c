#include "lbrsample/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/base/clock.h"

static const char *const ending_names[ENDING_COUNT] = {
	[ENDED_FULL] = "at full depth",
	[ENDED_SYSTEM_CALL] = "at a system call",
	[ENDED_SPIN] = "in a spin loop",
	[ENDED_TIME] = "at the time limit",
	[ENDED_PAGES] = "at the page limit",
	[ENDED_UNSUPPORTED] = "at an unsupported instruction",
	[ENDED_FAULT] = "in a fault (dropped)",
};

static const char *const miss_names[MISS_COUNT] = {
	[MISSED_IN_KERNEL] = "to a thread in the kernel or asleep",
	[MISSED_REFUSED] = "to a process that cannot be sampled",
	[MISSED_EXIT] = "to an exit or exec",
	[MISSED_TRACED] = "to another tracer",
	[MISSED_CODE_CHANGED] = "to changed code",
};

static void
print_counts(const char *title, const uint64_t *counts, const char *const *names, size_t kinds)
{
	char line[512];
	size_t length = 0;

	for (size_t i = 0; i < kinds; i++) {
		if (counts[i])
			length += (size_t)snprintf(line + length, sizeof(line) - length,
						   "%s%" PRIu64 " %s", length ? ", " : "",
						   counts[i], names[i]);
	}
	if (length)
		say("%s: %s", title, line);
}

void
summary_print(const struct summary *summary)
{
	const double held = (double)summary->held, elapsed = (double)MAX(summary->elapsed, 1);

	say("%" PRIu64 " branches in %" PRIu64 " samples over %.1f s", summary->branches,
	    summary->samples, elapsed / SECOND);
	if (summary->held)
		say("held a thread for %.1f ms (%.2f%% of the time), %.2f ms at most; "
		    "%.0f branches a held second",
		    held / MILLISECOND, 100 * held / elapsed,
		    (double)summary->longest_hold / MILLISECOND,
		    (double)summary->branches / held * SECOND);
	else
		say("no thread was caught running; sample for longer, or while the target is busy");
	print_counts("bursts ended", summary->endings, ending_names, ENDING_COUNT);
	if (summary->unsupported)
		say("the last unsupported instruction was %s at %#" PRIx64, summary->unsupported,
		    summary->unsupported_address);
	print_counts("turns lost", summary->misses, miss_names, MISS_COUNT);
}
