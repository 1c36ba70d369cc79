/*
 * Which parts are cold parts, and whose.  Parts that jump into each other's middles, or into a
 * frame that is already built, share one activation.  Such a group is a family if it has one way
 * in.  Otherwise somebody wrote it by hand, and it stays.
 */
#include "elfrecover/analysis.h"
#include "lib/base/table.h"

enum { FUNCTION_ALIGNMENT = 16 };

/* The evidence that a part is no function of its own. */
enum coldness { CERTAINLY_A_FUNCTION, POINTED_TO, UNKNOWN_TO_CALLERS, CERTAINLY_COLD };

struct node {
	struct node *group;         /* towards the node that stands for the group */
	const struct part *jumper;  /* one of the other parts that lead to it */
	struct part *function;      /* of the group that this node stands for */
	bool has_several_jumpers;   /* of different groups */
	bool is_jumped_to_at_start; /* by any of them */
	bool is_branched_to;        /* in a way that GCC never uses for a tail call */
	bool is_tangled;            /* the group that this node stands for is no family */
};

struct table_use {
	uint64_t table;
	const struct part *user;
};

struct grouping {
	struct analysis *analysis;
	struct node *nodes; /* parallel to the parts */
};

static enum coldness
coldness_of(const struct part *part)
{
	if (part->is_called || part->has_function_name || !part->has_unwind_entry)
		return CERTAINLY_A_FUNCTION;
	if (part->starts_in_frame || part->has_cold_name)
		return CERTAINLY_COLD;
	return part->is_pointed_to ? POINTED_TO : UNKNOWN_TO_CALLERS;
}

static struct node *
node_of(const struct grouping *grouping, const struct part *part)
{
	return &grouping->nodes[part - grouping->analysis->parts.items];
}

static struct node *
group_of(const struct grouping *grouping, const struct part *part)
{
	struct node *node = node_of(grouping, part);

	for (; node->group; node = node->group)
		if (node->group->group)
			node->group = node->group->group;
	return node;
}

static void
join(const struct grouping *grouping, const struct part *a, const struct part *b)
{
	struct node *const first = group_of(grouping, a), *const second = group_of(grouping, b);

	if (first != second)
		second->group = first;
}

/* False unless it is a jump between two parts.  Compilers send to a part's end what cannot be. */
static bool
resolve_jump(const struct analysis *analysis, const struct reference *reference,
	     struct part **ret_from, struct part **ret_to)
{
	if (reference->kind > REFERENCE_COLD_PATH)
		return false;
	*ret_from = part_containing(analysis, reference->place);
	*ret_to = part_containing(analysis, reference->target);
	return *ret_from && *ret_to && *ret_from != *ret_to &&
	       (reference->target != part_end(*ret_from) || coldness_of(*ret_to) == CERTAINLY_COLD);
}

static void
join_by_middles(const struct grouping *grouping)
{
	struct part *from, *to;

	vec_for_each (reference, &grouping->analysis->references) {
		if (!resolve_jump(grouping->analysis, reference, &from, &to))
			continue;
		mark(grouping->analysis, MARK_TARGET, reference->target);
		if (reference->target != to->address)
			join(grouping, from, to);
	}
}

static void
note_jumpers(const struct grouping *grouping)
{
	struct part *from, *to;

	vec_for_each (part, &grouping->analysis->parts)
		*node_of(grouping, part) = (struct node){.group = node_of(grouping, part)->group};
	vec_for_each (reference, &grouping->analysis->references) {
		if (!resolve_jump(grouping->analysis, reference, &from, &to))
			continue;

		struct node *const node = node_of(grouping, to);
		node->has_several_jumpers |= node->jumper && group_of(grouping, node->jumper) !=
								     group_of(grouping, from);
		node->jumper = from;
		node->is_jumped_to_at_start |= reference->target == to->address;
		node->is_branched_to |=
			reference->kind == REFERENCE_COLD_PATH ||
			(reference->kind == REFERENCE_CONDITIONAL_JUMP && to < from);
	}
}

/* Clang makes conditional tail calls too, but linkers gather cold parts in one place. */
static bool
lies_among_functions(const struct analysis *analysis, const struct part *part)
{
	return part != analysis->parts.items && part != &vec_last(&analysis->parts) &&
	       part[-1].has_unwind_entry && coldness_of(part - 1) < UNKNOWN_TO_CALLERS &&
	       coldness_of(part + 1) < UNKNOWN_TO_CALLERS;
}

/*
 * A cold part with no frame that never jumps back is no different from a function that is reached
 * by a tail call.  To take one for the other is harmless.
 */
static void
join_by_starts(const struct grouping *grouping)
{
	note_jumpers(grouping);
	vec_for_each (part, &grouping->analysis->parts) {
		const struct node *const node = node_of(grouping, part);

		if (node->jumper && !node->has_several_jumpers && node->jumper->has_unwind_entry &&
		    (coldness_of(part) == CERTAINLY_COLD ||
		     (coldness_of(part) == UNKNOWN_TO_CALLERS && node->is_branched_to &&
		      !lies_among_functions(grouping->analysis, part))))
			join(grouping, node->jumper, part);
	}
}

static bool
may_be_adopted(const struct grouping *grouping, const struct part *part, const struct part *user,
	       uint8_t entry_size)
{
	const struct node *const node = node_of(grouping, part);

	if (node->has_several_jumpers ||
	    (node->jumper && group_of(grouping, node->jumper) != group_of(grouping, user)))
		return false;
	/* An absolute entry is itself a pointer. */
	return !node->group &&
	       coldness_of(part) >= (entry_size == 8 ? POINTED_TO : UNKNOWN_TO_CALLERS);
}

/* Finds the cold parts that only a switch leads to, which jumps alone do not show. */
static void
follow_table(const struct grouping *grouping, struct reference table)
{
	struct analysis *const analysis = grouping->analysis;
	const uint8_t entry_size = table.kind == REFERENCE_RELATIVE_TABLE ? 4 : 8;
	const struct part *const user = part_containing(analysis, table.place);
	const size_t first_new = analysis->references.count;
	bool leads_home = false;

	for (uint64_t place = table.target;
	     place == table.target || !is_marked(analysis, MARK_NAMED, place);
	     place += entry_size) {
		const uint64_t target = table_entry(analysis, table.target, entry_size, place);
		const struct part *const part = part_containing(analysis, target);

		if (target == part_end(user))
			continue;
		if (!part || !is_marked(analysis, MARK_INSTRUCTION, target))
			break;
		if (group_of(grouping, part) == group_of(grouping, user))
			leads_home |= target != user->address;
		else if (!may_be_adopted(grouping, part, user, entry_size))
			break;
		if (part != user)
			vec_push(&analysis->references,
				 (struct reference){table.place, target, REFERENCE_COLD_PATH});
	}
	if (!leads_home)
		analysis->references.count = first_new;
}

static void
join_by_tables(const struct grouping *grouping)
{
	struct analysis *const analysis = grouping->analysis;
	const size_t count = analysis->references.count;
	AUTO(table_deinit) struct table followed = {0};

	for (size_t i = 0; i < count; i++) {
		const struct reference reference = analysis->references.items[i];

		if (reference.kind != REFERENCE_RELATIVE_TABLE &&
		    reference.kind != REFERENCE_ABSOLUTE_TABLE)
			continue;

		const struct table_use key = {reference.target,
					      part_containing(analysis, reference.place)};
		if (!table_find(&followed, &key)) {
			table_add(&followed, struct table_use, &key);
			follow_table(grouping, reference);
		}
	}
	for (size_t i = count; i < analysis->references.count; i++)
		join(grouping, part_containing(analysis, analysis->references.items[i].place),
		     part_containing(analysis, analysis->references.items[i].target));
}

static bool
is_likelier_function(const struct grouping *grouping, const struct part *a, const struct part *b)
{
	const struct node *const first = node_of(grouping, a), *const second = node_of(grouping, b);

	return (COMPARE(coldness_of(b), coldness_of(a))
			?: COMPARE(first->has_several_jumpers, second->has_several_jumpers)
			   ?: COMPARE(second->is_jumped_to_at_start, first->is_jumped_to_at_start)
			      ?: COMPARE(a->size, b->size)) > 0;
}

static bool
can_be_cold_part(const struct grouping *grouping, const struct part *part)
{
	const struct node *const node = node_of(grouping, part);

	/* Others may seem to jump to its start: their own cold parts are empty, and lie there too.
	 */
	if (coldness_of(part) == CERTAINLY_COLD || !node->jumper)
		return coldness_of(part) == CERTAINLY_COLD;
	/* Code whose start nothing leads to is a function that nobody calls. */
	if (coldness_of(part) == UNKNOWN_TO_CALLERS && !node->is_jumped_to_at_start && !part->lsda)
		return false;
	return coldness_of(part) != CERTAINLY_A_FUNCTION && !node->has_several_jumpers &&
	       group_of(grouping, node->jumper) == group_of(grouping, part);
}

/* Compilers seldom align a cold part, and put it apart from its function. */
static bool
is_laid_out_by_hand(const struct grouping *grouping, const struct part *part)
{
	const struct node *const group = group_of(grouping, part);

	if (part < group->function || part->has_cold_name || part->address % FUNCTION_ALIGNMENT ||
	    part->address == part_end(part - 1))
		return false;
	return !part->starts_in_frame || group_of(grouping, part - 1) == group;
}

static void
form_families(const struct grouping *grouping)
{
	struct analysis *const analysis = grouping->analysis;

	note_jumpers(grouping);
	vec_for_each (part, &analysis->parts) {
		struct node *const group = group_of(grouping, part);

		if (!group->function || is_likelier_function(grouping, part, group->function))
			group->function = part;
	}
	vec_for_each (part, &analysis->parts) {
		struct node *const group = group_of(grouping, part);

		group->is_tangled |=
			part != group->function &&
			(!can_be_cold_part(grouping, part) || is_laid_out_by_hand(grouping, part));
	}
	for (size_t i = analysis->parts.count; i--;) {
		struct part *const part = &analysis->parts.items[i];
		const struct node *const group = group_of(grouping, part);

		part->function = group->is_tangled ? part : group->function;
		part->function->family_jumps |= part->jumps;
		if (group->is_tangled) {
			doubt(part, DOUBT_SEVERAL_ENTRIES);
		} else if (part != part->function) {
			part->next = part->function->next;
			part->function->next = part;
		} else if (coldness_of(part) == CERTAINLY_COLD) {
			doubt(part, DOUBT_UNCLEAR_PARENT);
		}
	}
}

void
find_families(struct analysis *analysis)
{
	AUTO_FREE struct node *nodes = xcalloc(analysis->parts.count, sizeof(*nodes));
	const struct grouping grouping = {analysis, nodes};

	join_by_middles(&grouping);
	join_by_starts(&grouping);
	join_by_tables(&grouping);
	form_families(&grouping);
}
