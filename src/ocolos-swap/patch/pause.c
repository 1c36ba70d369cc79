#include "ocolos-swap/pause.h"

#include <sys/param.h>

#include <unistd.h>

#include "ocolos-swap/unwind.h"
#include "ocolos-swap/world.h"

/* Rather than keep the others waiting for a thread that gets no CPU, give up and try again. */
#define FIRST_PATIENCE (2 * MILLISECOND)

enum { MAX_PAUSES = 8 };

static enum visit
rehearse(struct target *target, struct tracee *tracee, void *stack)
{
	stack_walk(stack, target, tracee->tid, &tracee->regs);
	return VISIT_NEXT;
}

/* A thread resumes at its own pc, and later at each pc that a signal interrupted. */
static void
avoid_thread(struct patch *patch, const struct target *target, const struct world_thread *thread,
	     struct stack *stack)
{
	const struct tracee *const tracee = &thread->tracee;

	if (thread->blocked)
		stack_walk_from(stack, target, tracee->tid, tracee->regs.rip, tracee->regs.rsp);
	else
		stack_walk(stack, target, tracee->tid, &tracee->regs);
	if (!stack->complete)
		stack_guess_rest(stack, target, tracee->tid);
	vec_for_each (frame, &stack->frames)
		patch_avoid(patch, frame->pc);
}

static bool
patch_world(struct patch *patch, const struct target *target, const struct world *world,
	    struct stack *stack, size_t *ret_threads)
{
	*ret_threads = 0;
	vec_for_each (thread, &world->threads) {
		if (thread->tracee.state == TRACEE_GONE)
			continue;
		avoid_thread(patch, target, thread, stack);
		++*ret_threads;
	}
	return patch_apply(patch, target);
}

static enum world_state
pause_once(struct patch *patch, struct vtable_patch *vtables, const struct target *target,
	   uint64_t patience, struct pause_report *report)
{
	AUTO(stack_deinit) struct stack stack = {0};
	struct world world;
	uint64_t length;
	enum world_state state = world_stop(&world, target, patience);

	if (state == WORLD_STOPPED &&
	    (!vtable_patch_apply(vtables, target) ||
	     !patch_world(patch, target, &world, &stack, &report->threads)))
		state = WORLD_FAILED;
	report->stuck = !world_resume(&world, target, &length);
	report->longest = MAX(report->longest, length);
	return state;
}

bool
pause_and_patch(struct target *target, struct patch *patch, struct vtable_patch *vtables,
		struct pause_report *ret)
{
	AUTO(stack_deinit) struct stack stack = {0};
	const struct visitor rehearsal = {.held = rehearse, .context = &stack};
	uint64_t patience = FIRST_PATIENCE;
	int pauses = 0;

	if (!patch->changes.count && !vtables->spans.count)
		return true;
	/* Reading unwind tables is slow, so most of it is done while the other threads run. */
	if (visit_threads(target, &rehearsal) == VISIT_FAILED)
		return false;
	for (const uint64_t deadline = tracee_clock() + target->timeout;; usleep(5000)) {
		const enum world_state state = pause_once(patch, vtables, target, patience, ret);

		if (state == WORLD_FAILED)
			return false;
		if (state == WORLD_STOPPED)
			pauses++;
		else
			patience += patience / 4;
		if (!patch->changes.count || pauses == MAX_PAUSES || ret->stuck ||
		    tracee_clock() >= deadline)
			return pauses > 0;
	}
}
