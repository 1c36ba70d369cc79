#include "lib/replay/counterpart.h"

/* BAT lists nearly every event, so the one that is looked for is never far from an entry. */
enum { MOST_UNLISTED_CONTROLS = 4 };

static const struct fragment *
fragment_of(const struct decoded_file *code, uint64_t address)
{
	return code->layout ? fragment_containing(code->layout, address) : NULL;
}

/* The hot part of the function that holds an original address, if `code` has moved it. */
static const struct fragment *
moved_in(const struct decoded_file *code, uint64_t address)
{
	const struct function *const function =
		code->layout ? function_containing(code->program, address) : NULL;

	return function ? layout_moved(code->layout, function) : NULL;
}

bool
events_agree(const struct instruction *a, const struct instruction *b)
{
	if (flow_is_call(a->flow) && flow_is_call(b->flow))
		return true; /* -plt and -icp turn one kind into the other. */
	return a->flow == b->flow && a->condition >> 1 == b->condition >> 1;
}

static bool
skip_nops(const struct image *image, uint64_t address, struct instruction *ret)
{
	for (; insn_decode(image_bytes_at(image, address), address, ret); address += ret->length)
		if (ret->kind != INSN_NOP)
			return true;
	return false;
}

/* Identical functions may still differ in their nops and in the length of their jumps. */
uint64_t
fold_address(const struct decoded_file *code, uint64_t address)
{
	const struct fragment *const hot = moved_in(code, address);
	const struct function *const folded =
		hot ? function_containing(code->program, address) : NULL;
	const struct image *const image = &code->program->image;
	struct instruction here, there;

	if (!hot || hot->function == folded)
		return address;
	for (uint64_t a = folded->address, b = hot->function->address;;
	     a = instruction_end(&here), b = instruction_end(&there)) {
		if (a == address)
			return b;
		if (a > address || !skip_nops(image, a, &here) || !skip_nops(image, b, &there))
			return 0;
		if (here.address >= address)
			return there.address;
	}
}

/* With -plt, a tail call does the jump of its PLT stub itself. */
static bool
next_old_control(const struct origin *origin, uint64_t address, const struct instruction *new,
		 struct instruction *ret)
{
	return next_control(origin->code, address, ret) &&
	       (new->flow != FLOW_INDIRECT_JUMP || ret->flow != FLOW_JUMP ||
		!slot_of_stub(origin->code->program, ret->target) ||
		next_control(origin->code, ret->target, ret));
}

/* Runs both sides from one BAT entry until the layout's side comes to the event. */
static uint64_t
run_in_step(const struct origin *origin, struct decoded_file *code, uint64_t new_address,
	    uint64_t old_address, const struct instruction *event)
{
	struct instruction new_control, old_control;

	for (int i = 0; i < MOST_UNLISTED_CONTROLS; i++) {
		if (!next_control(code, new_address, &new_control) ||
		    !next_old_control(origin, old_address, &new_control, &old_control) ||
		    new_control.address > event->address ||
		    !events_agree(&new_control, &old_control))
			return 0;
		if (new_control.address == event->address)
			return old_control.address;
		new_address = instruction_end(&new_control);
		old_address = instruction_end(&old_control);
	}
	return 0;
}

uint64_t
event_to_original(const struct origin *origin, struct decoded_file *code,
		  const struct instruction *event)
{
	const struct fragment *const fragment = fragment_of(code, event->address);

	if (!fragment)
		return event->address;

	const struct bat *const bat = &code->layout->bat;
	const struct bat_entry *entry =
		bat_entry_below(bat, fragment->table, event->address - fragment->address);
	/* A conditional tail call may be listed as the old tail jump: try earlier entries too. */
	for (int i = 0; entry && i < MOST_UNLISTED_CONTROLS; i++, entry--) {
		const uint64_t found =
			run_in_step(origin, code, fragment->address + entry->output,
				    fragment->function->address + entry->input, event);

		if (found || !entry->is_branch || entry == bat_entries(bat, fragment->table))
			return found;
	}
	return 0;
}

static bool
find_event_after(const struct origin *origin, struct decoded_file *code, uint64_t start,
		 uint64_t wanted, struct instruction *ret)
{
	for (int i = 0; i < MOST_UNLISTED_CONTROLS && next_control(code, start, ret); i++) {
		if (ret->flow == FLOW_JUMP)
			return false;
		if (event_to_original(origin, code, ret) == wanted)
			return true;
		start = instruction_end(ret);
	}
	return false;
}

bool
event_from_original(const struct origin *origin, struct decoded_file *code, uint64_t address,
		    struct instruction *ret)
{
	const struct fragment *const hot = moved_in(code, address);

	if (!hot)
		return next_control(code, address, ret) && ret->address == address;
	address = fold_address(code, address);

	const struct reverse_table *const table = reverse_table_of(code, hot);
	const struct reverse_entry *entry =
		reverse_entry_below(table, address - hot->function->address);
	for (int i = 0; entry && i < 2 * MOST_UNLISTED_CONTROLS; i++) {
		if (find_event_after(origin, code, entry->address, address, ret))
			return true;
		entry = entry == table->items ? NULL : entry - 1;
	}
	return false;
}

/* The call that ends at `address`, decoding from `start`. */
static bool
call_before(struct decoded_file *code, uint64_t start, uint64_t address, struct instruction *ret)
{
	for (; start < address && next_control(code, start, ret); start = instruction_end(ret))
		if (instruction_end(ret) == address)
			return flow_is_call(ret->flow);
	return false;
}

struct landing {
	const struct origin *origin;
	struct decoded_file *code;
	const struct fragment *fragment; /* that holds it, or the hot part of its function */
	uint64_t address;
	struct arrival arrival;
};

static uint64_t
entry_to_original(const struct landing *landing)
{
	const struct fragment *const fragment = landing->fragment;

	return landing->address == fragment->address && !fragment->table->is_cold
		       ? fragment->function->address
		       : 0;
}

static uint64_t
return_to_original(const struct landing *landing)
{
	const struct fragment *const fragment = landing->fragment;
	const uint64_t offset = landing->address - fragment->address;
	const struct bat_entry *const entry =
		offset ? bat_entry_below(&landing->code->layout->bat, fragment->table, offset - 1)
		       : NULL;
	struct instruction call;

	if (!entry ||
	    !call_before(landing->code, fragment->address + entry->output, landing->address, &call))
		return 0;

	const uint64_t counterpart = event_to_original(landing->origin, landing->code, &call);
	return counterpart && next_control(landing->origin->code, counterpart, &call)
		       ? instruction_end(&call)
		       : 0;
}

static bool
is_case_of(const struct landing *landing, uint64_t target)
{
	const struct blocks *const blocks =
		blocks_of(landing->origin->blocks, landing->fragment->function);

	vec_for_each (known, &blocks->cases)
		if (known->jump == landing->arrival.origin && known->target == target)
			return true;
	return false;
}

/*
 * An emptied block shares its address with its successor, and the profile must name one that the
 * jump can reach.  BOLT keeps an empty block only for a jump table or the unwinder, so where the
 * table cannot be read the first is the best guess.
 */
static uint64_t
block_to_original(const struct landing *landing)
{
	const struct fragment *const fragment = landing->fragment;
	const struct bat *const bat = &landing->code->layout->bat;
	const uint64_t offset = landing->address - fragment->address;
	const struct bat_entry *const first = bat_entries(bat, fragment->table);
	const struct bat_entry *const last = bat_entry_below(bat, fragment->table, offset);
	uint64_t found = 0;

	for (ptrdiff_t i = last ? last - first : -1; i >= 0 && first[i].output == offset; i--) {
		if (first[i].is_branch)
			continue;
		if (found && is_case_of(landing, found))
			break;
		found = fragment->function->address + first[i].input;
	}
	return found;
}

static uint64_t
entry_from_original(const struct landing *landing)
{
	return function_by_address(landing->code->program, landing->address)
		       ? landing->fragment->address
		       : 0;
}

static uint64_t
return_from_original(const struct landing *landing)
{
	const struct function *const function =
		function_containing(landing->code->program, landing->address);
	uint64_t start = function->address;
	struct instruction call;

	/* A BAT entry starts an instruction, and is nearer than the function's start. */
	if (function == landing->fragment->function && landing->address > start) {
		const struct reverse_entry *const entry =
			reverse_entry_below(reverse_table_of(landing->code, landing->fragment),
					    landing->address - 1 - start);
		start += entry ? entry->input : 0;
	}
	return call_before(landing->origin->code, start, landing->address, &call) &&
			       event_from_original(landing->origin, landing->code, call.address,
						   &call)
		       ? instruction_end(&call)
		       : 0;
}

/* A block of nothing but nops and a jump may have no entry: go on to where it leads. */
static uint64_t
block_from_original(const struct landing *landing)
{
	const struct reverse_table *const table =
		reverse_table_of(landing->code, landing->fragment);
	const struct image *const image = &landing->code->program->image;
	uint64_t address = fold_address(landing->code, landing->address);
	struct instruction next;

	for (int i = 0; i < MOST_JUMPS_IN_A_CHAIN; i++) {
		const uint64_t offset = address - landing->fragment->function->address;
		const struct reverse_entry *entry = reverse_entry_below(table, offset);

		while (entry && entry->is_branch && entry > table->items &&
		       entry[-1].input == offset)
			entry--;
		if (entry && entry->input == offset && !entry->is_branch)
			return entry->address;
		if (!insn_decode(image_bytes_at(image, address), address, &next) ||
		    (next.kind != INSN_NOP && next.flow != FLOW_JUMP))
			return 0;
		address = next.kind == INSN_NOP ? instruction_end(&next) : next.target;
	}
	return 0;
}

/* Whether the same event comes first from both places; true where that cannot be told. */
static bool
lead_alike(const struct landing *landing, uint64_t new_address, uint64_t old_address)
{
	struct instruction new_event, old_event;

	if (!next_event(landing->code, new_address, &new_event) ||
	    !next_event(landing->origin->code, old_address, &old_event))
		return true;

	const uint64_t counterpart = event_to_original(landing->origin, landing->code, &new_event);
	return !counterpart || counterpart == old_event.address ||
	       counterpart == fold_address(landing->code, old_event.address);
}

enum reading { AS_ENTRY, AS_RETURN, AS_BLOCK, READINGS };

/*
 * One address may be both a return address and a block's start, as when a landing pad follows a
 * call that never returns; and longjmp and retpolines arrive in disguise.  So each reading is
 * tried, the likeliest first.
 */
static uint64_t
land(const struct landing *landing, bool to_original)
{
	static const enum reading likeliest[][READINGS] = {
		[BY_RETURN] = {AS_RETURN, AS_ENTRY, AS_BLOCK},
		[BY_INDIRECT] = {AS_ENTRY, AS_BLOCK, AS_RETURN},
		[FROM_OUTSIDE] = {AS_ENTRY, AS_RETURN, AS_BLOCK},
	};
	static uint64_t (*const readers[2][READINGS])(const struct landing *) = {
		{entry_from_original, return_from_original, block_from_original},
		{entry_to_original, return_to_original, block_to_original},
	};
	uint64_t fallback = 0;

	for (int i = 0; i < READINGS; i++) {
		const uint64_t counterpart =
			readers[to_original][likeliest[landing->arrival.kind][i]](landing);

		if (counterpart &&
		    (to_original ? lead_alike(landing, landing->address, counterpart)
				 : lead_alike(landing, counterpart, landing->address)))
			return counterpart;
		/* What follows may have been inlined, which the next event will show. */
		if (i == 0)
			fallback = counterpart;
	}
	return fallback;
}

uint64_t
landing_to_original(const struct origin *origin, struct decoded_file *code, uint64_t address,
		    struct arrival arrival)
{
	const struct landing landing = {origin, code, fragment_of(code, address), address, arrival};

	return landing.fragment ? land(&landing, true) : address;
}

uint64_t
landing_from_original(const struct origin *origin, struct decoded_file *code, uint64_t address,
		      struct arrival arrival)
{
	const struct landing landing = {origin, code, moved_in(code, address), address, arrival};

	return landing.fragment ? land(&landing, false) : address;
}

uint64_t
ip_to_original(const struct decoded_file *code, uint64_t address)
{
	const struct fragment *const fragment = fragment_of(code, address);

	if (!fragment)
		return address;

	const struct function *const function = fragment->function;
	const uint64_t offset =
		bat_translate(&code->layout->bat, fragment->table, address - fragment->address);
	return function->address + (offset < function->size ? offset : function->size - 1);
}

uint64_t
ip_from_original(struct decoded_file *code, uint64_t address)
{
	const struct fragment *const hot = moved_in(code, address);

	if (!hot)
		return address;
	return reverse_table_translate(
		reverse_table_of(code, hot), hot,
		address - function_containing(code->program, address)->address);
}
