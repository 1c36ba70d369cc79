#include "ocolos-swap/patch/frames.h"

#include <unistd.h>

#include "ocolos-swap/process/stop_one.h"

/*
 * A loop can move only while it is in a call, and no stack unwinds from a PLT stub, so a thread
 * may need several visits.
 */
enum { LEAST_VISITS = 32, ROUND_MICROSECONDS = 1000 };

#define LEAST_PROGRESS (16 * MILLISECOND)
/* In all, for threads that get little CPU or that only their timers will wake. */
#define PATIENCE (2 * SECOND)

struct pending {
	pid_t tid;
	unsigned visits;
	uint64_t cpu_time; /* at the first */
};

struct move {
	const struct object *object, *destination;
	uint64_t deadline;
	VEC(struct pending) threads;
	struct stack stack;
	size_t moved;
	/* Of the latest visit: */
	size_t left;
	bool read_whole, settled, runs;
};

static bool
is_stale(const struct move *move, const struct frame *frame)
{
	const struct object *const source = frame->object, *const destination = move->destination;

	if (!source || source == destination)
		return false;
	if (source->role == OBJECT_GENERATION)
		return !move->object || !source->owner || source->owner == move->object;
	if (source != move->object || !destination)
		return false;
	const struct function *const function =
		function_containing(destination->layout.program, frame_place(frame) - source->bias);
	return function && layout_moved(&destination->layout, function);
}

/* The best return address for a stale frame, always found by way of the original. */
static uint64_t
translate(const struct object *destination, const struct frame *frame)
{
	const struct object *const source = frame->object;
	uint64_t original = frame->pc - source->bias, moved;

	if (source->role == OBJECT_GENERATION &&
	    (!source->owner || source->layout_state != LAYOUT_READ ||
	     !layout_return_to_original(&source->layout, original, &original) ||
	     patch_table_pins(&source->patches, original)))
		return frame->pc;
	if (destination && !patch_table_pins(&destination->patches, original) &&
	    layout_return_from_original(&destination->layout, original, &moved))
		return moved + destination->bias;
	return original + (source->owner ?: source)->bias;
}

static bool
awaits_layout(const struct frame *frame)
{
	return frame->object->owner && frame->object->layout_state == LAYOUT_UNREAD;
}

static bool
move_stack(struct process *process, struct move *move, bool sleeps)
{
	/* The unwinder stores a landing pad where a return address was. */
	bool movable = !move->stack.unwinding;
	bool awaits_progress = !move->stack.complete;

	move->left = 0;
	vec_for_each (frame, &move->stack.frames) {
		if (!is_stale(move, frame))
			continue;
		struct frame moved = *frame;
		movable &= !awaits_layout(frame);
		if (frame->slot && movable)
			moved.pc = translate(move->destination, frame);
		/* Another library may lie where ours did.  One that has a frame cannot go. */
		if (moved.pc != frame->pc &&
		    object_is_mapped(process, frame->object->owner ?: frame->object)) {
			if (!process_write(process, frame->slot, &moved.pc, sizeof(moved.pc)))
				return false;
			moved.object = object_containing(process, moved.pc);
			move->moved++;
			/* A callee such as swapcontext() may have just taken a copy of the slot. */
			awaits_progress |= !frame[-1].slot;
		}
		move->left += is_stale(move, &moved);
		awaits_progress |= !frame->slot;
	}
	move->read_whole = move->stack.complete;
	move->runs = !sleeps;
	/* A thread that sleeps would be found at the same place again. */
	move->settled = movable && (!awaits_progress || sleeps);
	return true;
}

/* A sleeper is woken only if its stack does not unwind without its other registers. */
static enum visit
move_sleeper(struct process *process, const struct stop *stop, void *context)
{
	struct move *const move = context;

	stop_walk(stop, process, &move->stack);
	if (!move_stack(process, move, true))
		return VISIT_FAILED;
	return move->stack.complete ? VISIT_ENOUGH : VISIT_NEXT;
}

static enum visit
move_held(struct process *process, struct tracee *tracee, void *context)
{
	struct move *const move = context;

	stack_walk(&move->stack, process, tracee->tid, &tracee->regs);
	return move_stack(process, move, tracee_was_asleep(tracee)) ? VISIT_NEXT : VISIT_FAILED;
}

static void
read_layouts(struct process *process, void *context)
{
	const struct move *const move = context;

	(void)process;
	vec_for_each (frame, &move->stack.frames)
		if (is_stale(move, frame) && awaits_layout(frame))
			generation_read_layout(frame->object);
}

/* On a crowded machine a thread hardly gets anywhere between two visits, so it is given more. */
static bool
has_had_its_chance(const struct process *process, const struct move *move, struct pending *thread)
{
	if (!thread->visits++)
		thread->cpu_time = thread_cpu_time(process, thread->tid);
	return thread->visits >= LEAST_VISITS &&
	       (!move->runs || clock_now() >= move->deadline ||
		thread_cpu_time(process, thread->tid) - thread->cpu_time >= LEAST_PROGRESS);
}

/* Visits each of the threads once, and keeps in the list those that are worth another visit. */
static bool
move_round(struct process *process, struct move *move, struct frames_report *report)
{
	const struct visitor visitor = {.held = move_held,
					.released = read_layouts,
					.context = move,
					.asleep = move_sleeper,
					.spares_timers_until = move->deadline};
	size_t kept = 0;

	vec_for_each (thread, &move->threads) {
		const enum thread_kind kind = thread_kind(process, thread->tid);

		move->read_whole = move->settled = kind < THREAD_USER;
		move->runs = false;
		move->left = 0;
		if (kind == THREAD_USER &&
		    visit_thread(process, thread->tid, &visitor) == VISIT_FAILED)
			return false;
		if (move->settled || has_had_its_chance(process, move, thread)) {
			report->left += move->left;
			report->unread_stacks += !move->read_whole;
		} else {
			move->threads.items[kept++] = *thread;
		}
	}
	move->threads.count = kept;
	return true;
}

bool
frames_move(struct process *process, const struct object *object, struct object *destination,
	    struct frames_report *ret)
{
	AUTO_FREE struct thread_ids threads = {0};

	if (destination && !generation_read_layout(destination))
		return fail("no frame can move: cannot read the layout of %s",
			    object_path(destination));
	if (!proc_list_threads(process->pid, &threads))
		return false;

	struct move move = {
		.object = object, .destination = destination, .deadline = clock_now() + PATIENCE};
	bool succeeded;

	vec_for_each (tid, &threads)
		vec_push(&move.threads, (struct pending){.tid = *tid});
	while ((succeeded = move_round(process, &move, ret)) && move.threads.count)
		usleep(ROUND_MICROSECONDS);
	ret->moved = move.moved;
	stack_deinit(&move.stack);
	vec_deinit(&move.threads);
	return succeeded;
}
