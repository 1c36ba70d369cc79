/*
 * Choosing the thread to sample.
 *
 * A thread is looked at by the ticks of a timer of its CPU time, and a tick that finds user code
 * gives a burst.  Each thread is due ticks in proportion to its recent CPU time, so it gets bursts
 * in proportion to its user time.
 *
 * A census measures every thread, and is as rare as its cost demands.  Young threads may be gone
 * before they can be measured.  They are found by their ids, which are the newest, and share one
 * account, whose CPU time is estimated from how many are running whenever we look.
 */
#pragma once

#include "lbrsample/hold.h"
#include "lib/proc/service.h"

/* Times are in nanoseconds. */
struct account {
	double recent; /* CPU time, with older time fading */
	double due;    /* ticks */
};

struct thread {
	pid_t tid, pid;
	struct thread_times times;
	uint64_t first_seen, last_active;    /* the first is 0 if it was there from the start */
	uint64_t usual_run;                  /* the CPU time for which it keeps a CPU */
	uint64_t last_met, running_when_met; /* when it was last found runnable */
	struct account account;
	struct habits habits;
	bool young;
};

struct census {
	struct service *service;
	VEC(struct thread) threads; /* ascending */
	uint64_t began, last_taken, next_due;
	double span;     /* the time that `recent` covers, fading likewise */
	pid_t newest_id; /* when it was last taken */
	uint64_t cpu;    /* that the service has used since we began */
	/* The young. */
	struct account young;
	struct thread newborn;     /* one that no census has seen */
	struct thread *young_pick; /* one that was running at the last look, or NULL */
	uint64_t last_look;
};

void census_init(struct census *census, struct service *service);
void census_deinit(struct census *census);

/* Updates the service, and measures its threads. */
MUST_CHECK bool census_take(struct census *census);

/* Call it at random times, and just before each census_choose(). */
void census_look_at_young(struct census *census);

/* A running or runnable thread, valid until the next look or census; NULL to try later. */
struct thread *census_choose(struct census *census);

/* Records that the chosen thread had its turn, which counts for a little even with no ticks. */
void census_charge(struct census *census, struct thread *chosen, uint64_t ticks);
