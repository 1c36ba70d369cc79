#include "ocolos-swap/patch/frames.h"

#include <unistd.h>

#include "ocolos-swap/process/stop_one.h"

/*
 * A loop can move only while it is in a call, and no stack unwinds from a PLT stub, so a thread
 * may need several visits.
 */
enum { MAX_ROUNDS = 32, ROUND_MICROSECONDS = 1000 };

/* In all, for threads whose stacks can be read only once their timers have woken them. */
#define WAIT_FOR_TIMERS (2 * SECOND)

struct move {
	const struct object *object, *destination;
	uint64_t deadline;
	struct stack stack;
	size_t moved;
	/* Of the latest visit: */
	size_t left;
	bool read_whole, settled;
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
		}
		move->left += is_stale(move, &moved);
		awaits_progress |= !frame->slot;
	}
	move->read_whole = move->stack.complete;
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

/* Visits each of the threads once, and keeps in the list those that are worth another visit. */
static bool
move_round(struct process *process, struct move *move, struct thread_ids *threads, bool is_last,
	   struct frames_report *report)
{
	const struct visitor visitor = {.held = move_held,
					.released = read_layouts,
					.context = move,
					.asleep = move_sleeper,
					.spares_timers_until = move->deadline};
	size_t kept = 0;

	for (size_t i = 0; i < threads->count; i++) {
		const enum thread_kind kind = thread_kind(process, threads->items[i]);

		move->read_whole = move->settled = kind < THREAD_USER;
		move->left = 0;
		if (kind == THREAD_USER &&
		    visit_thread(process, threads->items[i], &visitor) == VISIT_FAILED)
			return false;
		if (move->settled || is_last) {
			report->left += move->left;
			report->unread_stacks += !move->read_whole;
		} else {
			threads->items[kept++] = threads->items[i];
		}
	}
	threads->count = kept;
	return true;
}

bool
frames_move(struct process *process, const struct object *object, struct object *destination,
	    struct frames_report *ret)
{
	AUTO_FREE struct thread_ids threads = {0};
	struct move move = {.object = object,
			    .destination = destination,
			    .deadline = clock_now() + WAIT_FOR_TIMERS};
	bool succeeded = (!destination || generation_read_layout(destination) ||
			  fail("no frame can move: cannot read the layout of %s",
			       object_path(destination))) &&
			 list_user_threads(process, &threads);

	for (int round = 1; succeeded && threads.count; round++) {
		if (round > 1)
			usleep(ROUND_MICROSECONDS);
		succeeded = move_round(process, &move, &threads, round == MAX_ROUNDS, ret);
	}
	ret->moved = move.moved;
	stack_deinit(&move.stack);
	return succeeded;
}
