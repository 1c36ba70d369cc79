#include "ocolos-swap/migrate.h"

#include <unistd.h>

#include "ocolos-swap/hold.h"
#include "ocolos-swap/safepoint.h"

/*
 * A loop can move only while it is in a call, and no stack unwinds from a PLT stub, so a thread
 * may need several visits.
 */
enum { MAX_ROUNDS = 32, ROUND_MICROSECONDS = 1000 };

struct migration {
	const struct module *destination;
	struct stack stack;
	size_t moved;
	/* Of the latest visit: */
	size_t left;
	bool read_whole, settled;
};

static bool
destination_has(const struct module *destination, const struct function *function)
{
	return destination && function && layout_moved(&destination->layout, function);
}

static bool
is_stale(const struct target *target, const struct module *destination, const struct frame *frame)
{
	const struct module *const module = frame->module;

	if (module && module->role == MODULE_PROGRAM)
		return destination_has(destination,
				       module_function(target, module, frame_place(frame)));
	return module && module->role == MODULE_GENERATION && module != destination;
}

/* The best return address for a stale frame, always found by way of the original. */
static uint64_t
translate(const struct target *target, const struct module *destination, const struct frame *frame)
{
	const struct module *const source = frame->module;
	uint64_t original = frame->pc - source->bias, moved;

	if (source->role == MODULE_GENERATION &&
	    (source->layout_state != LAYOUT_READ ||
	     !layout_return_to_original(&source->layout, original, &original) ||
	     plan_pins(&source->plan, original)))
		return frame->pc;
	if (destination && !plan_pins(&destination->plan, original) &&
	    layout_return_from_original(&destination->layout, original, &moved))
		return moved + destination->bias;
	return original + target->bias;
}

static enum visit
migrate_thread(struct target *target, struct tracee *tracee, void *context)
{
	struct migration *const migration = context;
	const struct module *const destination = migration->destination;

	stack_walk(&migration->stack, target, tracee->tid, &tracee->regs);
	/* The unwinder stores a landing pad where a return address was. */
	const bool movable = !is_unwinding(target, &migration->stack);
	bool awaits_progress = !migration->stack.complete;

	vec_for_each (frame, &migration->stack.frames) {
		if (!is_stale(target, destination, frame))
			continue;
		struct frame moved = *frame;
		if (frame->slot && movable)
			moved.pc = translate(target, destination, frame);
		if (moved.pc != frame->pc) {
			if (!target_write(target, frame->slot, &moved.pc, sizeof(moved.pc)))
				return VISIT_FAILED;
			moved.module = module_containing(target, moved.pc);
			migration->moved++;
		}
		migration->left += is_stale(target, destination, &moved);
		awaits_progress |= !frame->slot;
	}
	migration->read_whole = migration->stack.complete;
	/* A thread that sleeps would be found at the same place again. */
	migration->settled = movable && (!awaits_progress || tracee_was_asleep(tracee));
	return VISIT_NEXT;
}

static void
learn_layouts(struct target *target, void *context)
{
	const struct migration *const migration = context;

	stack_read_layouts(&migration->stack, target);
}

/* Visits each of the threads once, and keeps in the list those that are worth another visit. */
static bool
migrate_round(struct target *target, struct migration *migration, struct thread_ids *threads,
	      bool is_last, struct migration_report *report)
{
	const struct visitor visitor = {migrate_thread, learn_layouts, migration};
	size_t kept = 0;

	for (size_t i = 0; i < threads->count; i++) {
		const enum thread_kind kind = thread_kind(target, threads->items[i]);

		migration->read_whole = migration->settled = kind < THREAD_USER;
		migration->left = 0;
		if (kind == THREAD_USER &&
		    visit_thread(target, threads->items[i], &visitor) == VISIT_FAILED)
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
migrate_frames(struct target *target, const struct module *destination,
	       struct migration_report *ret)
{
	AUTO_FREE struct thread_ids threads = {0};
	struct migration migration = {.destination = destination};
	bool succeeded = list_user_threads(target, &threads);

	for (int round = 1; succeeded && threads.count; round++) {
		if (round > 1)
			usleep(ROUND_MICROSECONDS);
		succeeded = migrate_round(target, &migration, &threads, round == MAX_ROUNDS, ret);
	}
	ret->moved = migration.moved;
	stack_deinit(&migration.stack);
	return succeeded;
}
