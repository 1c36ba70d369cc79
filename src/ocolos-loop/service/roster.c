#include "ocolos-loop/service/roster.h"

#include <math.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/service/scan.h"

/* A younger process may be about to exec or to exit, and is not yet worth a look. */
static const double LEAST_AGE = 0.1;
/* Looking for processes may take this share of a CPU, unless that would make us this late. */
static const double UPDATE_SHARE = 0.01, LONGEST_DELAY = 0.7;

bool
roster_init(struct roster *roster, const struct options *options, struct catalog *catalog)
{
	*roster = (struct roster){options, catalog};
	/* Each member takes two. */
	allow_many_descriptors();
	if (service_init(&roster->service, &options->selector))
		return true;
	return failure_kind() == FAILURE_GONE && options->selector.pid &&
	       fail_as(FAILURE_GONE, "there is no process %d", options->selector.pid);
}

void
roster_deinit(struct roster *roster)
{
	vec_for_each (member, &roster->members)
		member_destroy(*member);
	vec_deinit(&roster->members);
	service_deinit(&roster->service);
}

static int
compare_births(const void *a, const void *b)
{
	const struct member *const first = *(struct member *const *)a;
	const struct member *const second = *(struct member *const *)b;

	return COMPARE(first->start_time, second->start_time) ?: COMPARE(first->pid, second->pid);
}

static double
age_of(const struct service_process *process)
{
	return (double)clock_read(CLOCK_BOOTTIME) / SECOND -
	       (double)process->start_time / (double)sysconf(_SC_CLK_TCK);
}

/* Makes the list agree with the service's, leaving out the very young and our own tools. */
static void
enrol(struct roster *roster, double least_age)
{
	const struct service *const service = &roster->service;
	AUTO_FREE struct thread_ids known = {0};
	size_t kept = 0;

	vec_for_each (member, &roster->members) {
		const struct service_process *const now = service_find(service, (*member)->pid);

		if (now && now->start_time == (*member)->start_time) {
			vec_push(&known, now->pid);
			roster->members.items[kept++] = *member;
		} else {
			member_destroy(*member);
		}
	}
	roster->members.count = kept;
	thread_ids_sort(&known);
	vec_for_each (process, &service->processes)
		if (!thread_ids_contain(&known, process->pid) && process->parent != getpid() &&
		    (age_of(process) >= least_age || age_of(process) < 0))
			vec_push(&roster->members, member_create(process));
	vec_sort(&roster->members, compare_births);
}

/* A program loads most of its libraries early, so its maps are read ever more rarely. */
static bool
look_at(const struct roster *roster, struct member *member)
{
	const double now = watch_clock();

	if (member->memory >= 0 ? !member_is_current(member) : member->seen_at == 0)
		member->seen_at = member->next_scan = now;
	if (now < member->next_scan)
		return true;
	member->next_scan = now + (now - member->seen_at) / 2;
	return member_lock(member) && (member_is_current(member) || member_open(member)) &&
	       scan_member(member, &roster->members, roster->catalog, roster->options);
}

/* After look_at() has failed.  Both are ordinary events. */
static bool
is_starting_or_ending(const struct member *member)
{
	return (failure_kind() == FAILURE_BUSY && member->lock >= 0) ||
	       (member->memory >= 0 && !member_is_current(member)) ||
	       !proc_is_alive(member->pid, member->start_time);
}

/* A process that is exiting can fail in any way, but not twice. */
static void
report_unserved(struct member *member)
{
	if (member->is_reported || is_starting_or_ending(member))
		return;
	if (!member->failed_looks++) {
		member->next_scan = 0;
		return;
	}
	say("warning: leaving process %d alone: %s", member->pid, failure());
	member->is_reported = true;
}

bool
roster_lock(struct roster *roster)
{
	const bool is_alone = serves_one_process(roster->options);

	enrol(roster, is_alone || !roster->catalog ? 0 : LEAST_AGE);
	vec_for_each (member, &roster->members)
		if (!member_lock(*member) && (is_alone || failure_kind() == FAILURE_BUSY))
			return false;
	return true;
}

bool
roster_begin(struct roster *roster)
{
	size_t served = 0;

	vec_for_each (member, &roster->members) {
		if (look_at(roster, *member) || is_starting_or_ending(*member))
			served++;
		else if (!served && member == &vec_last(&roster->members))
			return false;
		else
			report_unserved(*member);
	}
	return true;
}

void
roster_update(struct roster *roster)
{
	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	/* If the processes cannot be listed just now, those that we know will do. */
	if (service_update(&roster->service))
		enrol(roster, roster->catalog ? LEAST_AGE : 0);

	const double cost = (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began) / SECOND;
	roster->next_update = watch_clock() + fmin(cost / UPDATE_SHARE, LONGEST_DELAY);
	vec_for_each (member, &roster->members)
		if (look_at(roster, *member))
			(*member)->failed_looks = 0;
		else
			report_unserved(*member);
	if (service_has_ended(&roster->service))
		watch_end("the target has ended");
}

void
roster_tick(struct roster *roster)
{
	if (watch_clock() >= roster->next_update)
		roster_update(roster);
}

void
roster_review(struct roster *roster)
{
	vec_for_each (member, &roster->members) {
		(*member)->next_scan = 0;
		vec_for_each (object, &(*member)->objects)
			if (object->witness.address && !witness_holds(*member, &object->witness)) {
				object->serial = ANY_LAYOUT;
				object->witness = (struct witness){0};
			}
	}
	roster_update(roster);
}

struct member *
roster_member(const struct roster *roster, pid_t pid)
{
	vec_for_each (member, &roster->members)
		if ((*member)->pid == pid)
			return *member;
	return NULL;
}

struct member *
roster_user(const struct roster *roster, const struct build *build)
{
	vec_for_each (member, &roster->members)
		if (member_object(*member, build))
			return *member;
	return NULL;
}

size_t
roster_count_running(const struct roster *roster, const struct build *build, uint64_t serial)
{
	size_t count = 0;

	vec_for_each (member, &roster->members) {
		const struct object *const object = member_object(*member, build);

		count += object && object->serial == serial;
	}
	return count;
}
