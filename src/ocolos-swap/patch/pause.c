#include "ocolos-swap/patch/pause.h"

#include <sys/param.h>

#include <unistd.h>

#include "lib/base/clock.h"
#include "ocolos-swap/process/stop_all.h"
#include "ocolos-swap/process/unwind.h"

/* Rather than keep the others waiting for a thread that gets no CPU, give up and try again. */
#define FIRST_PATIENCE (2 * MILLISECOND)

enum { MAX_PAUSES = 8 };

static enum visit
rehearse(struct process *process, struct tracee *tracee, void *stack)
{
	stack_walk(stack, process, tracee->tid, &tracee->regs);
	return VISIT_NEXT;
}

/* A thread resumes at its own pc, and later at each pc that a signal interrupted. */
static void
avoid_thread(struct patch *patch, const struct process *process, const struct world_thread *thread,
	     struct stack *stack)
{
	const struct tracee *const tracee = &thread->tracee;

	if (thread->blocked)
		stack_walk_from(stack, process, tracee->tid, tracee->regs.rip, tracee->regs.rsp);
	else
		stack_walk(stack, process, tracee->tid, &tracee->regs);
	if (!stack->complete)
		stack_guess_rest(stack, process, tracee->tid);
	vec_for_each (frame, &stack->frames)
		patch_avoid(patch, frame->pc);
}

static bool
patch_world(struct patch *patch, const struct process *process, const struct world *world,
	    struct stack *stack, size_t *ret_threads)
{
	pid_t traced = 0;

	*ret_threads = 0;
	vec_for_each (thread, &world->threads) {
		if (thread->tracee.state == TRACEE_GONE)
			continue;
		avoid_thread(patch, process, thread, stack);
		traced = thread->tracee.tid;
		++*ret_threads;
	}
	return patch_apply(patch, process, traced);
}

static enum world_state
pause_once(struct patch *patch, const struct process *process, uint64_t patience,
	   struct pause_report *report)
{
	AUTO(stack_deinit) struct stack stack = {0};
	struct world world;
	uint64_t length;
	enum world_state state = world_stop(&world, process, patience);

	if (state == WORLD_STOPPED &&
	    !patch_world(patch, process, &world, &stack, &report->threads))
		state = WORLD_FAILED;
	report->stuck = !world_resume(&world, process, &length);
	report->longest = MAX(report->longest, length);
	return state;
}

bool
pause_and_patch(struct process *process, struct patch *patch, struct pause_report *ret)
{
	AUTO(stack_deinit) struct stack stack = {0};
	const struct visitor rehearsal = {.held = rehearse, .context = &stack};
	uint64_t patience = FIRST_PATIENCE;
	int pauses = 0;

	if (!patch->changes.count)
		return true;
	/* Reading unwind tables is slow, so most of it is done while the other threads run. */
	if (visit_threads(process, &rehearsal) == VISIT_FAILED)
		return false;
	for (const uint64_t deadline = clock_now() + process->timeout;; usleep(5000)) {
		const enum world_state state = pause_once(patch, process, patience, ret);

		if (state == WORLD_FAILED)
			return false;
		if (state == WORLD_STOPPED)
			pauses++;
		else
			patience += patience / 4;
		if (!patch->changes.count || pauses == MAX_PAUSES || ret->stuck ||
		    clock_now() >= deadline)
			return pauses > 0;
	}
}
