/*
 * Some functions act on their return address, so whoever calls them must stay.  That property marks
 * them, and spreads to whatever leads to them with the same return address: a word that points at
 * them, a PLT stub, a tail call.
 */
#include "lib/generation/movability/passes.h"
#include "lib/generation/movability/return_slot.h"
#include "lib/generation/movability/trace.h"

/* glibc finds the search path, $ORIGIN, the scope, the name space and RTLD_NEXT by the caller. */
static const char finders[] = "dlsym dlvsym ";
static const char openers[] = "dlopen dlmopen __libc_dlopen_mode dl_iterate_phdr ";
/* Profilers drop calls from outside the file; the stack splitter calls its caller's remainder. */
static const char observers[] = "mcount _mcount __fentry__ __morestack __morestack_non_split "
				"__morestack_large_model ";

enum concern {
	CONCERN_FILE = 1,    /* which file calls; the default is the executable */
	CONCERN_HANDLE = 2,  /* the same, with no default if the handle is RTLD_NEXT */
	CONCERN_NEXT = 4,    /* the handle may well be that */
	CONCERN_ADDRESS = 8, /* the very address */
};

struct mark {
	uint64_t address;
	unsigned concerns;
	unsigned returned_in; /* the registers in which the caller gets its own address */
};

struct marking {
	struct scan *scan;
	struct table marks;
	unsigned
		exposed; /* the concerns of all that a pointer of unknown whereabouts may lead to */
	bool has_grown;
};

static void
mark(struct marking *marking, uint64_t address, struct mark like)
{
	if (!like.concerns && !like.returned_in)
		return;

	struct mark *known = table_get(&marking->marks, struct mark, &address);
	marking->has_grown |=
		(like.concerns & ~known->concerns) || (like.returned_in & ~known->returned_in);
	known->concerns |= like.concerns;
	known->returned_in |= like.returned_in;
}

static struct mark
mark_at(const struct marking *marking, uint64_t address)
{
	const struct mark *known = table_find(&marking->marks, &address);

	return known ? *known : (struct mark){0};
}

static void
mark_by_name(struct marking *marking, uint64_t address, const char *name)
{
	if (name_is_among(name, finders))
		mark(marking, address, (struct mark){.concerns = CONCERN_HANDLE | CONCERN_NEXT});
	else if (name_is_among(name, openers))
		mark(marking, address, (struct mark){.concerns = CONCERN_FILE});
	else if (name_is_among(name, observers))
		mark(marking, address, (struct mark){.concerns = CONCERN_ADDRESS});
}

static void
mark_sources(struct marking *marking)
{
	const struct scan *scan = marking->scan;
	const struct symbols *symbols = &scan->program->symbols;

	vec_for_each (binding, &scan->bindings)
		mark_by_name(marking, binding->place, binding->name);
	for (size_t i = 0; i < symbols->count; i++)
		if (symbol_is_function(&symbols->items[i]))
			mark_by_name(marking, symbols->items[i].address, symbols->items[i].name);
	vec_for_each (function, &scan->program->functions) {
		if (!function->symbol || !reads_return_address(scan, function))
			continue;

		const struct return_use use = return_use_of(scan, function);
		mark(marking, function->address,
		     (struct mark){.concerns = use.is_used ? CONCERN_ADDRESS : 0,
				   .returned_in = use.returned_in});
	}
}

static void
spread_to_words(struct marking *marking)
{
	const struct image *image = &marking->scan->program->image;

	vec_for_each (binding, &marking->scan->bindings) {
		if (binding->value)
			mark(marking, binding->place, mark_at(marking, binding->value));

		const unsigned concerns = mark_at(marking, binding->place).concerns;
		if (concerns && !address_is_in_got(image, binding->place))
			marking->exposed |= concerns;
	}
}

static bool
has_labels(const struct scan *scan, const struct function *function)
{
	const size_t count = count_up_to(scan->labels.items, scan->labels.count, address,
					 function->address + function->size - 1);

	return count && is_label(function, scan->labels.items[count - 1].address);
}

static void
spread_to_tail_caller(struct marking *marking, const struct code_edge *edge, struct mark target)
{
	const struct function *function = &marking->scan->program->functions.items[edge->from];
	/* Stubs that nothing tells apart are 16 bytes each. */
	const uint64_t stub = (function->address + edge->offset) & ~UINT64_C(15);

	if (edge->target == ANY_FUNCTION && has_labels(marking->scan, function))
		return;
	if (function->symbol && !traits_of(marking->scan, function)->may_pass_rtld_next)
		target.concerns &= ~(unsigned)CONCERN_NEXT;
	mark(marking, function->symbol || stub < function->address ? function->address : stub,
	     target);
}

/* Code that makes several calls may keep the callee in a register, or first test that it exists. */
static bool
lets_pointer_loose(const struct scan *scan, uint64_t site)
{
	AUTO(trace_deinit) struct trace trace = {.scan = scan};
	struct usage usage;

	if (!trace_result(&trace, site, 0, &usage) || usage.flow.stores ||
	    usage.flow.value == VALUE_PUSHED)
		return true;
	while (trace_next(&trace, &usage)) {
		const bool is_tested = usage.kind == USAGE_COMPUTED && !usage.flow.writes &&
				       usage.flow.value == VALUE_OTHER;

		if (usage.kind != USAGE_JUMPED_TO && !usage_is_idle(&usage) && !is_tested)
			return true;
	}
	return trace.is_incomplete;
}

static void
follow_edge(struct marking *marking, const struct code_edge *edge, struct mark target)
{
	struct scan *scan = marking->scan;
	const struct function *function = &scan->program->functions.items[edge->from];

	if (edge->kind == EDGE_JUMP ||
	    (edge->kind == EDGE_MENTION && traits_of(scan, function)->jumps_indirectly))
		spread_to_tail_caller(marking, edge, target);
	if (edge->kind == EDGE_JUMP)
		return;
	if (edge->kind == EDGE_MENTION && (target.concerns & ~marking->exposed) &&
	    lets_pointer_loose(scan, function->address + edge->offset))
		marking->exposed |= target.concerns;
	if (target.concerns & ~(unsigned)CONCERN_ADDRESS) {
		movability_leave(scan->movability, function, OBSTACLE_CALLS_LOADER);
		/* It may be loading on its caller's behalf. */
		if (edge->target != ANY_FUNCTION && reads_return_address(scan, function))
			mark(marking, function->address, (struct mark){.concerns = CONCERN_FILE});
	} else if (target.concerns || (edge->kind == EDGE_CALL &&
				       uses_returned_address(scan, function->address + edge->offset,
							     target.returned_in))) {
		movability_leave(scan->movability, function, OBSTACLE_RETURN_ADDRESS);
	}
}

static bool
has_own_search_path(const struct image *image)
{
	uint64_t unused;

	return image_dynamic(image, DT_RUNPATH, &unused) ||
	       image_dynamic(image, DT_RPATH, &unused) ||
	       memmem(image->file.data, image->file.size, "$ORIGIN", strlen("$ORIGIN"));
}

/*
 * Any call through a pointer may lead to what is exposed.  Most functions make one, so they all
 * stay only where the answer would differ.  The loader takes code that it does not know for the
 * executable's.
 */
static void
weigh_exposure(struct marking *marking)
{
	const struct scan *scan = marking->scan;
	const struct image *image = &scan->program->image;
	unsigned concerns = marking->exposed & (CONCERN_NEXT | CONCERN_ADDRESS);

	if ((marking->exposed & CONCERN_FILE) && !image_is_executable(image) &&
	    has_own_search_path(image))
		concerns |= CONCERN_FILE;
	mark(marking, ANY_FUNCTION, (struct mark){.concerns = concerns});
	if (marking->exposed & CONCERN_HANDLE)
		vec_for_each (edge, &scan->edges)
			if (edge->target == ANY_FUNCTION &&
			    scan->traits[edge->from].may_pass_rtld_next)
				follow_edge(
					marking, edge,
					(struct mark){.concerns = CONCERN_HANDLE | CONCERN_NEXT});
}

void
leave_observed_callers(struct scan *scan)
{
	struct marking marking = {.scan = scan};

	mark_sources(&marking);
	while (marking.has_grown) {
		marking.has_grown = false;
		spread_to_words(&marking);
		vec_for_each (edge, &scan->edges) {
			const struct mark *target = table_find(&marking.marks, &edge->target);

			if (target)
				follow_edge(&marking, edge, *target);
		}
		weigh_exposure(&marking);
	}
	table_deinit(&marking.marks);
}
