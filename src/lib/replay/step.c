#include "lib/replay/step.h"

static void
move(struct walker *walker, struct move made)
{
	if (made.kind != MOVE_RUN || made.from != made.to)
		vec_push(&walker->moves, made);
}

static void
split(struct walker *walker, enum split reason)
{
	move(walker, (struct move){.kind = MOVE_BREAK});
	walker->position = 0;
	if (!walker->split)
		walker->split = reason;
}

/* Whether the wanted layout runs this very code, at this address. */
static bool
is_native(const struct walker *walker, struct location at)
{
	const struct code *const wanted = walker->wanted;

	if (at.code == wanted)
		return true;
	return at.code && !at.code->layout &&
	       !layout_moved(wanted->layout, function_containing(wanted->program, at.address));
}

/*
 * Runs the wanted code through its direct jumps, up to an event or to the site at `stop`.  The run
 * to that site counts only if the sample is known to get there.
 */
static void
advance(struct walker *walker, uint64_t stop, bool arrives)
{
	struct instruction site;

	for (int i = 0; walker->position; i++) {
		if (i == MOST_JUMPS_IN_A_ROW ||
		    !code_next_site(walker->wanted, walker->position, &site)) {
			if (arrives)
				split(walker, SPLIT_DIVERGED);
			return;
		}

		const bool stays = site.flow != FLOW_JUMP || site.address == stop;
		if (stays && !arrives)
			return;
		move(walker, (struct move){walker->position, site.address, MOVE_RUN, false});
		walker->position = site.address;
		if (stays)
			return;
		move(walker, (struct move){site.address, site.target, MOVE_BRANCH, false});
		walker->position = site.target;
	}
}

static bool
are_twins(struct walker *walker, struct code *source, uint64_t origin,
	  const struct instruction *site)
{
	const uint64_t other = event_to_original(&walker->family->origin, walker->wanted, site);

	if (!origin || !other)
		return false;
	/* With ICF one side may be in a function that the other has folded away. */
	return origin == other || fold_address(source, other) == origin ||
	       fold_address(walker->wanted, origin) == other;
}

/* Brings the wanted code to the event's twin: by running on if it can, else by starting afresh. */
static bool
meet(struct walker *walker, struct code *source, const struct instruction *event, uint64_t origin,
     struct instruction *ret)
{
	const bool native = is_native(walker, (struct location){source, event->address});

	advance(walker, 0, true);
	if (walker->position) {
		if (code_next_site(walker->wanted, walker->position, ret) &&
		    events_agree(ret, event) &&
		    ((native && ret->address == event->address) ||
		     are_twins(walker, source, origin, ret)))
			return true;
		split(walker, SPLIT_DIVERGED);
	}

	const bool found = native ? code_next_site(walker->wanted, event->address, ret)
				  : origin && event_from_original(&walker->family->origin,
								  walker->wanted, origin, ret);
	if (found && events_agree(ret, event))
		return true;
	split(walker, SPLIT_DIVERGED);
	return false;
}

static void
take_conditional(struct walker *walker, struct code *source, const struct instruction *event,
		 bool taken)
{
	const uint8_t held = taken ? event->condition : event->condition ^ 1;
	struct instruction twin;

	if (!meet(walker, source, event, event_to_original(&walker->family->origin, source, event),
		  &twin))
		return;
	walker->position = twin.condition == held ? twin.target : instruction_end(&twin);
	move(walker, (struct move){twin.address, walker->position,
				   twin.condition == held ? MOVE_BRANCH : MOVE_RUN, taken});
}

static uint64_t
find_landing(struct walker *walker, struct location to, struct arrival arrival)
{
	const struct origin *const origin = &walker->family->origin;

	if (is_native(walker, to))
		return to.address;

	const uint64_t original = landing_to_original(origin, to.code, to.address, arrival);
	return original ? landing_from_original(origin, walker->wanted, original, arrival) : 0;
}

static void
take_indirect(struct walker *walker, uint64_t from, struct location to, struct arrival arrival)
{
	walker->position = to.code ? find_landing(walker, to, arrival) : 0;
	if (to.code && !walker->position)
		split(walker, SPLIT_DIVERGED);
	else
		move(walker,
		     (struct move){from, walker->position,
				   arrival.kind == BY_RETURN ? MOVE_RETURN : MOVE_BRANCH, true});
}

/* The sample's call is indirect and its twin direct: one side was promoted, or skips the PLT. */
static void
take_changed_call(struct walker *walker, const struct instruction *call, struct location to,
		  struct arrival arrival)
{
	struct instruction stub;

	if (to.code && find_landing(walker, to, arrival) == call->target) {
		take_indirect(walker, call->address, to, arrival);
	} else if (!to.code && code_next_site(walker->wanted, call->target, &stub) &&
		   stub.flow == FLOW_INDIRECT_JUMP) {
		move(walker, (struct move){call->address, call->target, MOVE_BRANCH, true});
		move(walker, (struct move){stub.address, 0, MOVE_BRANCH, false});
		walker->position = 0;
	} else {
		split(walker, SPLIT_DIVERGED);
	}
}

static void
take_transfer(struct walker *walker, struct code *source, const struct instruction *event,
	      struct location to)
{
	const struct arrival arrival = {event->flow == FLOW_RETURN ? BY_RETURN : BY_INDIRECT,
					event_to_original(&walker->family->origin, source, event)};
	struct instruction twin;

	if (!meet(walker, source, event, arrival.origin, &twin))
		return;
	if (twin.flow != FLOW_CALL || (event->flow == FLOW_CALL && !to.code)) {
		take_indirect(walker, twin.address, to, arrival);
	} else if (event->flow == FLOW_CALL) {
		move(walker, (struct move){twin.address, twin.target, MOVE_BRANCH, true});
		walker->position = twin.target;
	} else {
		take_changed_call(walker, &twin, to, arrival);
	}
}

/* A direct jump says nothing, unless the wanted layout has that very jump still to take. */
static void
take_jump(struct walker *walker, struct location from)
{
	struct instruction jump;

	if (!is_native(walker, from) || (walker->position && walker->position != from.address) ||
	    !code_next_site(walker->wanted, from.address, &jump))
		return;
	move(walker, (struct move){jump.address, jump.target, MOVE_BRANCH, true});
	walker->position = jump.target;
}

/* The function whose entry may have been patched at this address, by BOLT or by a swap. */
static const struct function *
patch_point_of(struct location at)
{
	if (!at.code || at.code->layout)
		return NULL;

	const struct function *const function = function_containing(at.code->program, at.address);
	const uint64_t offset = at.address - function->address;
	if (offset == 0 ||
	    (offset == X86_ENDBR_LENGTH &&
	     x86_starts_with_endbr(image_bytes_at(at.code->image, function->address))))
		return function;
	return NULL;
}

static bool
is_entry_jump(struct location from, struct location to)
{
	const struct function *const function =
		to.code && to.code->layout ? patch_point_of(from) : NULL;
	const struct fragment *const hot =
		function ? layout_moved(to.code->layout, function) : NULL;

	return hot && to.address - hot->address <= X86_ENDBR_LENGTH;
}

/* Old code is redirected to new, so a target can be checked only within one file. */
static bool
could_branch(struct location from, struct location to, struct instruction *ret)
{
	struct instruction unused;

	if (!code_next_site(from.code, from.address, ret) || ret->address != from.address ||
	    ret->flow == FLOW_TRAP)
		return false;
	if (!ret->target)
		return true;
	if (!to.code)
		return !code_next_site(from.code, ret->target, &unused);
	return to.code != from.code || to.address == ret->target;
}

static void
take_branch(struct walker *walker, struct location from, struct location to)
{
	struct instruction site;

	if (!from.code)
		take_indirect(walker, 0, to, (struct arrival){.kind = FROM_OUTSIDE});
	else if (is_entry_jump(from, to))
		return;
	else if (!could_branch(from, to, &site))
		split(walker, SPLIT_MISFIT);
	else if (site.flow == FLOW_JUMP)
		take_jump(walker, from);
	else if (site.flow == FLOW_CONDITIONAL)
		take_conditional(walker, from.code, &site, true);
	else
		take_transfer(walker, from.code, &site, to);
}

static bool
could_run(struct location start, struct location end)
{
	struct instruction site;

	if (start.code != end.code || start.address > end.address)
		return false;
	if (end.address - start.address <= X86_ENDBR_LENGTH && patch_point_of(end) &&
	    patch_point_of(start) == patch_point_of(end))
		return true;
	for (uint64_t address = start.address; code_next_site(start.code, address, &site);
	     address = instruction_end(&site))
		if (site.address >= end.address || site.flow != FLOW_CONDITIONAL)
			return site.address == end.address;
	return false;
}

static void
run(struct walker *walker, struct location start, struct location end)
{
	struct instruction site;

	if (!start.code && !end.code) {
		advance(walker, 0, false);
		walker->position = 0;
		return;
	}
	if (!could_run(start, end)) {
		split(walker, SPLIT_MISFIT);
		return;
	}
	for (uint64_t address = start.address;
	     code_next_site(start.code, address, &site) && site.address < end.address;
	     address = instruction_end(&site))
		take_conditional(walker, start.code, &site, false);
	advance(walker, is_native(walker, end) ? end.address : 0, true);
}

static struct location
locate(struct walker *walker, uint64_t place)
{
	const struct location at = family_locate(walker->family, place);

	walker->inside |= at.code != NULL;
	walker->translated |= at.code && !is_native(walker, at);
	return at;
}

static void
begin(struct walker *walker)
{
	walker->moves.count = 0;
	walker->split = SPLIT_NONE;
	walker->translated = walker->inside = false;
}

void
walk_step(struct walker *walker, const struct step_key *key)
{
	begin(walker);

	const struct location from = locate(walker, key->from);
	const struct location to = locate(walker, key->to);
	take_branch(walker, from, to);
	if (key->next != PLACE_NONE)
		run(walker, to, locate(walker, key->next));
	else if (walker->translated)
		advance(walker, 0, false); /* Jumps that stand in for the branch itself. */
}

uint64_t
walk_ip(struct walker *walker, uint64_t place)
{
	begin(walker);

	const struct location at = locate(walker, place);
	if (!walker->translated)
		return at.address;
	return ip_from_original(walker->wanted, ip_to_original(at.code, at.address));
}
