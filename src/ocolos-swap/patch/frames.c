#include "ocolos-swap/patch/frames.h"

#include <unistd.h>

#include "ocolos-swap/load/safepoint.h"
#include "ocolos-swap/process/stop_one.h"

/*
 * A loop can move only while it is in a call, and no stack unwinds from a PLT stub, so a thread
 * may need several visits.
 */
enum { MAX_ROUNDS = 32, ROUND_MICROSECONDS = 1000 };

struct migration {
	const struct object *destination;
	struct stack stack;
	size_t moved;
	/* Of the latest visit: */
	size_t left;
	bool read_whole, settled;
};

static bool
destination_has(const struct object *destination, const struct function *function)
{
	return destination && function && layout_moved(&destination->layout, function);
}

static bool
is_stale(const struct process *process, const struct object *destination, const struct frame *frame)
{
	const struct object *const object = frame->object;

	if (object && object->role == OBJECT_PROGRAM)
		return destination_has(destination,
				       object_function(process, object, frame_place(frame)));
	return object && object->role == OBJECT_GENERATION && object != destination;
}

/* The best return address for a stale frame, always found by way of the original. */
static uint64_t
translate(const struct process *process, const struct object *destination,
	  const struct frame *frame)
{
	const struct object *const source = frame->object;
	uint64_t original = frame->pc - source->bias, moved;

	if (source->role == OBJECT_GENERATION &&
	    (source->layout_state != LAYOUT_READ ||
	     !layout_return_to_original(&source->layout, original, &original) ||
	     patch_table_pins(&source->patches, original)))
		return frame->pc;
	if (destination && !patch_table_pins(&destination->patches, original) &&
	    layout_return_from_original(&destination->layout, original, &moved))
		return moved + destination->bias;
	return original + process->bias;
}

static enum visit
migrate_thread(struct process *process, struct tracee *tracee, void *context)
{
	struct migration *const migration = context;
	const struct object *const destination = migration->destination;

	stack_walk(&migration->stack, process, tracee->tid, &tracee->regs);
	/* The unwinder stores a landing pad where a return address was. */
	const bool movable = !is_unwinding(process, &migration->stack);
	bool awaits_progress = !migration->stack.complete;

	vec_for_each (frame, &migration->stack.frames) {
		if (!is_stale(process, destination, frame))
			continue;
		struct frame moved = *frame;
		if (frame->slot && movable)
			moved.pc = translate(process, destination, frame);
		if (moved.pc != frame->pc) {
			if (!process_write(process, frame->slot, &moved.pc, sizeof(moved.pc)))
				return VISIT_FAILED;
			moved.object = object_containing(process, moved.pc);
			migration->moved++;
		}
		migration->left += is_stale(process, destination, &moved);
		awaits_progress |= !frame->slot;
	}
	migration->read_whole = migration->stack.complete;
	/* A thread that sleeps would be found at the same place again. */
	migration->settled = movable && (!awaits_progress || tracee_was_asleep(tracee));
	return VISIT_NEXT;
}

static void
learn_layouts(struct process *process, void *context)
{
	const struct migration *const migration = context;

	stack_read_layouts(&migration->stack, process);
}

/* Visits each of the threads once, and keeps in the list those that are worth another visit. */
static bool
migrate_round(struct process *process, struct migration *migration, struct thread_ids *threads,
	      bool is_last, struct migration_report *report)
{
	const struct visitor visitor = {migrate_thread, learn_layouts, migration};
	size_t kept = 0;

	for (size_t i = 0; i < threads->count; i++) {
		const enum thread_kind kind = thread_kind(process, threads->items[i]);

		migration->read_whole = migration->settled = kind < THREAD_USER;
		migration->left = 0;
		if (kind == THREAD_USER &&
		    visit_thread(process, threads->items[i], &visitor) == VISIT_FAILED)
			return false;
		if (migration->settled || is_last) {
			report->left += migration->left;
			report->unread_stacks += !migration->read_whole;
		} else {
			threads->items[kept++] = threads->items[i];
		}
	}
	threads->count = kept;
	return true;
}

bool
migrate_frames(struct process *process, const struct object *destination,
	       struct migration_report *ret)
{
	AUTO_FREE struct thread_ids threads = {0};
	struct migration migration = {.destination = destination};
	bool succeeded = list_user_threads(process, &threads);

	for (int round = 1; succeeded && threads.count; round++) {
		if (round > 1)
			usleep(ROUND_MICROSECONDS);
		succeeded = migrate_round(process, &migration, &threads, round == MAX_ROUNDS, ret);
	}
	ret->moved = migration.moved;
	stack_deinit(&migration.stack);
	return succeeded;
}
