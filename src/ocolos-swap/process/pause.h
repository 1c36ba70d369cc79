/* The one step for which all threads stand still: writing to code that they may be running. */
#pragma once

#include "ocolos-swap/process/stop_all.h"

struct pause_work {
	/* Whether a thread that resumes at `pc` stands in the way of some write. */
	bool (*is_in_way)(void *context, uint64_t pc);
	/* Runs in each pause, and says whether all is done.  We trace thread `traced`. */
	bool (*write)(void *context, const struct resume_points *in_way, pid_t traced,
		      bool *ret_done);
	void *context;
	/* Optional: does a small part of what can be done beforehand; false when none is left. */
	bool (*prepare)(void *context);
	unsigned most_pauses; /* then the rest is left undone; 0 for as many as there is time for */
};

/* Fails if no pause came about within the process's timeout, or if `write` does. */
MUST_CHECK bool pause_run(struct process *process, const struct pause_work *work);

struct paused_write {
	uint64_t address;
	uint8_t size, bytes[8];
};

/* Makes all the writes, in order, in one pause in which no thread would resume inside any. */
MUST_CHECK bool pause_and_write(struct process *process, const struct paused_write *writes,
				size_t count);

/* Tries to attach and to write to the program's code.  It stops no thread and changes no byte. */
MUST_CHECK bool pause_check(struct process *process);
