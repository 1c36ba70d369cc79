#include "lib/replay/step.h"

static void
move(struct translator *translator, struct move made)
{
	if (made.kind != MOVE_RUN || made.from != made.to)
		vec_push(&translator->moves, made);
}

static void
split(struct translator *translator, enum split reason)
{
	move(translator, (struct move){.kind = MOVE_BREAK});
	translator->position = 0;
	if (!translator->split)
		translator->split = reason;
}

/* Whether the wanted layout runs this very code, at this address. */
static bool
is_native(const struct translator *translator, struct location at)
{
	const struct decoded_file *const wanted = translator->wanted;

	if (at.code == wanted)
		return true;
	return at.code && !at.code->layout &&
	       !layout_moved(wanted->layout, function_containing(wanted->program, at.address));
}

/*
 * Runs the wanted code through its direct jumps, up to an event or to the instruction at `stop`.
 * The run to that one counts only if the sample is known to get there.
 */
static void
advance(struct translator *translator, uint64_t stop, bool arrives)
{
	struct instruction control;

	for (int i = 0; translator->position; i++) {
		if (i == MOST_JUMPS_IN_A_CHAIN ||
		    !next_control(translator->wanted, translator->position, &control)) {
			if (arrives)
				split(translator, SPLIT_DIVERGED);
			return;
		}

		const bool stays = control.flow != FLOW_JUMP || control.address == stop;
		if (stays && !arrives)
			return;
		move(translator,
		     (struct move){translator->position, control.address, MOVE_RUN, false});
		translator->position = control.address;
		if (stays)
			return;
		move(translator,
		     (struct move){control.address, control.target, MOVE_BRANCH, false});
		translator->position = control.target;
	}
}

static bool
are_counterparts(struct translator *translator, struct decoded_file *source, uint64_t origin,
		 const struct instruction *control)
{
	const uint64_t other =
		event_to_original(&translator->variants->origin, translator->wanted, control);

	if (!origin || !other)
		return false;
	/* With ICF one side may be in a function that the other has folded away. */
	return origin == other || fold_address(source, other) == origin ||
	       fold_address(translator->wanted, origin) == other;
}

/* Brings the wanted code to the event's counterpart, by running on or else by starting afresh. */
static bool
meet(struct translator *translator, struct decoded_file *source, const struct instruction *event,
     uint64_t origin, struct instruction *ret)
{
	const bool native = is_native(translator, (struct location){source, event->address});

	advance(translator, 0, true);
	if (translator->position) {
		if (next_control(translator->wanted, translator->position, ret) &&
		    events_agree(ret, event) &&
		    ((native && ret->address == event->address) ||
		     are_counterparts(translator, source, origin, ret)))
			return true;
		split(translator, SPLIT_DIVERGED);
	}

	const bool found = native ? next_control(translator->wanted, event->address, ret)
				  : origin && event_from_original(&translator->variants->origin,
								  translator->wanted, origin, ret);
	if (found && events_agree(ret, event))
		return true;
	split(translator, SPLIT_DIVERGED);
	return false;
}

static void
take_conditional(struct translator *translator, struct decoded_file *source,
		 const struct instruction *event, bool taken)
{
	const uint8_t held = taken ? event->condition : event->condition ^ 1;
	struct instruction counterpart;

	if (!meet(translator, source, event,
		  event_to_original(&translator->variants->origin, source, event), &counterpart))
		return;
	translator->position =
		counterpart.condition == held ? counterpart.target : instruction_end(&counterpart);
	move(translator,
	     (struct move){counterpart.address, translator->position,
			   counterpart.condition == held ? MOVE_BRANCH : MOVE_RUN, taken});
}

static uint64_t
find_landing(struct translator *translator, struct location to, struct arrival arrival)
{
	const struct origin *const origin = &translator->variants->origin;

	if (is_native(translator, to))
		return to.address;

	const uint64_t original = landing_to_original(origin, to.code, to.address, arrival);
	return original ? landing_from_original(origin, translator->wanted, original, arrival) : 0;
}

static void
take_indirect(struct translator *translator, uint64_t from, struct location to,
	      struct arrival arrival)
{
	translator->position = to.code ? find_landing(translator, to, arrival) : 0;
	if (to.code && !translator->position)
		split(translator, SPLIT_DIVERGED);
	else
		move(translator,
		     (struct move){from, translator->position,
				   arrival.kind == BY_RETURN ? MOVE_RETURN : MOVE_BRANCH, true});
}

/* The call is indirect and its counterpart direct: one side was promoted, or skips the PLT. */
static void
take_changed_call(struct translator *translator, const struct instruction *call, struct location to,
		  struct arrival arrival)
{
	const uint64_t landing = to.code ? find_landing(translator, to, arrival) : 0;
	struct instruction stub;

	if (landing == call->target) {
		take_indirect(translator, call->address, to, arrival);
	} else if ((!to.code ||
		    (landing && slot_of_stub(translator->wanted->program, call->target))) &&
		   next_control(translator->wanted, call->target, &stub) &&
		   stub.flow == FLOW_INDIRECT_JUMP) {
		move(translator, (struct move){call->address, call->target, MOVE_BRANCH, true});
		move(translator, (struct move){call->target, stub.address, MOVE_RUN, false});
		move(translator, (struct move){stub.address, landing, MOVE_BRANCH, false});
		translator->position = landing;
	} else {
		split(translator, SPLIT_DIVERGED);
	}
}

static void
take_transfer(struct translator *translator, struct decoded_file *source,
	      const struct instruction *event, struct location to)
{
	const struct arrival arrival = {
		event->flow == FLOW_RETURN ? BY_RETURN : BY_INDIRECT,
		event_to_original(&translator->variants->origin, source, event)};
	struct instruction counterpart;

	if (!meet(translator, source, event, arrival.origin, &counterpart))
		return;
	if (counterpart.flow != FLOW_CALL || (event->flow == FLOW_CALL && !to.code)) {
		take_indirect(translator, counterpart.address, to, arrival);
	} else if (event->flow == FLOW_CALL) {
		move(translator,
		     (struct move){counterpart.address, counterpart.target, MOVE_BRANCH, true});
		translator->position = counterpart.target;
	} else {
		take_changed_call(translator, &counterpart, to, arrival);
	}
}

/* A direct jump says nothing, unless the wanted layout has that very jump still to take. */
static void
take_jump(struct translator *translator, struct location from)
{
	struct instruction jump;

	if (!is_native(translator, from) ||
	    (translator->position && translator->position != from.address) ||
	    !next_control(translator->wanted, from.address, &jump))
		return;
	move(translator, (struct move){jump.address, jump.target, MOVE_BRANCH, true});
	translator->position = jump.target;
}

static bool
is_entry_jump(struct location from, struct location to)
{
	const struct function *const function =
		to.code && to.code->layout ? patch_point_of(from.code, from.address) : NULL;
	const struct fragment *const hot =
		function ? layout_moved(to.code->layout, function) : NULL;

	return hot && to.address - hot->address <= LONGEST_ENTRY_MARKER;
}

/* Old code is redirected to new, so a target can be checked only within one file. */
static bool
could_branch(struct location from, struct location to, struct instruction *ret)
{
	struct instruction unused;

	if (!next_control(from.code, from.address, ret) || ret->address != from.address ||
	    ret->flow == FLOW_TRAP)
		return false;
	if (!ret->target)
		return true;
	if (!to.code)
		return !next_control(from.code, ret->target, &unused);
	return to.code != from.code || to.address == ret->target;
}

static void
take_branch(struct translator *translator, struct location from, struct location to)
{
	struct instruction control;

	if (!from.code)
		take_indirect(translator, 0, to, (struct arrival){.kind = FROM_OUTSIDE});
	else if (is_entry_jump(from, to))
		return;
	else if (!could_branch(from, to, &control))
		split(translator, SPLIT_MISFIT);
	else if (control.flow == FLOW_JUMP)
		take_jump(translator, from);
	else if (control.flow == FLOW_CONDITIONAL)
		take_conditional(translator, from.code, &control, true);
	else
		take_transfer(translator, from.code, &control, to);
}

static bool
could_run(struct location start, struct location end)
{
	struct instruction control;

	if (start.code != end.code || start.address > end.address)
		return false;
	if (end.address - start.address <= LONGEST_ENTRY_MARKER &&
	    patch_point_of(end.code, end.address) &&
	    patch_point_of(start.code, start.address) == patch_point_of(end.code, end.address))
		return true;
	for (uint64_t address = start.address; next_control(start.code, address, &control);
	     address = instruction_end(&control))
		if (control.address >= end.address || control.flow != FLOW_CONDITIONAL)
			return control.address == end.address;
	return false;
}

static void
run(struct translator *translator, struct location start, struct location end)
{
	struct instruction control;

	if (!start.code && !end.code) {
		advance(translator, 0, false);
		translator->position = 0;
		return;
	}
	if (!could_run(start, end)) {
		split(translator, SPLIT_MISFIT);
		return;
	}
	for (uint64_t address = start.address;
	     next_control(start.code, address, &control) && control.address < end.address;
	     address = instruction_end(&control))
		take_conditional(translator, start.code, &control, false);
	advance(translator, is_native(translator, end) ? end.address : 0, true);
}

static struct location
locate(struct translator *translator, uint64_t code_address)
{
	const struct location at = variants_locate(translator->variants, code_address);

	translator->inside |= at.code != NULL;
	translator->translated |= at.code && !is_native(translator, at);
	return at;
}

static void
begin(struct translator *translator)
{
	translator->moves.count = 0;
	translator->split = SPLIT_NONE;
	translator->translated = translator->inside = false;
}

void
step_translate(struct translator *translator, const struct step_key *key)
{
	begin(translator);

	const struct location from = locate(translator, key->from);
	const struct location to = locate(translator, key->to);
	take_branch(translator, from, to);
	if (key->next != CODE_NONE)
		run(translator, to, locate(translator, key->next));
	else if (translator->translated)
		advance(translator, 0, false); /* Jumps that stand in for the branch itself. */
}

uint64_t
ip_translate(struct translator *translator, uint64_t code_address)
{
	begin(translator);

	const struct location at = locate(translator, code_address);
	if (!translator->translated)
		return at.address;
	return ip_from_original(translator->wanted, ip_to_original(at.code, at.address));
}
