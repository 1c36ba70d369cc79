#include "lib/proc/urgent.h"

#include <pthread.h>
#include <sched.h>

#include "lib/base/alloc.h"

void
urgent_begin(struct urgency *ret)
{
	static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
	const int policy = sched_getscheduler(0);
	sigset_t deferred;

	sigfillset(&deferred);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&deferred, faults[i]);
	pthread_sigmask(SIG_BLOCK, &deferred, &ret->signal_mask);

	ret->policy = -1;
	if ((policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE) &&
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0)
		ret->policy = policy;
}

void
urgent_end(const struct urgency *urgency)
{
	if (urgency->policy >= 0)
		sched_setscheduler(0, urgency->policy, &(struct sched_param){0});
	pthread_sigmask(SIG_SETMASK, &urgency->signal_mask, NULL);
}
