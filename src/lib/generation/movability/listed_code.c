/* Code that a run time finds in a table of its own form.  Sections keep their names when stripped.
 */
#include "lib/generation/movability/passes.h"

/* These give a function's address, and then offsets into it or a place to rewrite. */
static const char listing_sections[] =
	".llvm_stackmaps .llvm_faultmaps __patchable_function_entries xray_instr_map __mcount_loc ";

static const char go_sections[] =
	".gopclntab .data.rel.ro.gopclntab .go.buildinfo .note.go.buildid ";

static void
leave_range(struct scan *scan, struct address_range range, enum obstacle obstacle)
{
	vec_for_each (function, &scan->program->functions)
		if (function->address >= range.start && function->address < range.end)
			movability_leave(scan->movability, function, obstacle);
}

/* The C code of cgo lies outside these symbols.  Without them, any function may be Go's. */
static struct address_range
go_text(const struct symbols *symbols)
{
	const struct symbol *start = symbol_by_name(symbols, "runtime.text");
	const struct symbol *end = symbol_by_name(symbols, "runtime.etext");

	return start && end ? (struct address_range){start->address, end->address + 1}
			    : (struct address_range){0, UINT64_MAX};
}

static void
leave_if_within(struct scan *scan, const struct section *section, uint64_t place, uint64_t address)
{
	const struct function *function = place - section->header.sh_addr < section->header.sh_size
						  ? function_containing(scan->program, address)
						  : NULL;

	if (function)
		movability_leave(scan->movability, function, OBSTACLE_PC_TABLE);
}

static bool
is_mentioned(const struct scan *scan, uint64_t address)
{
	vec_for_each (edge, &scan->edges)
		if (edge->kind == EDGE_MENTION && edge->target == address)
			return true;
	vec_for_each (binding, &scan->bindings)
		if (binding->value == address)
			return true;
	return false;
}

/* A program takes __stop_NAME in order to ask whether a program counter lies in that section. */
static void
leave_if_bounded(struct scan *scan, const struct section *section)
{
	const Elf64_Shdr *header = &section->header;
	const struct address_range range = {header->sh_addr, header->sh_addr + header->sh_size};

	if ((header->sh_flags & SHF_EXECINSTR) && *section->name != '.' &&
	    is_mentioned(scan, range.end))
		leave_range(scan, range, OBSTACLE_PC_TABLE);
}

/* So does one that takes the address just past a function, where no other begins. */
static void
leave_if_end(struct scan *scan, uint64_t address)
{
	const struct function *function = function_containing(scan->program, address);

	if (function && function->symbol && address == function->address + function->size)
		movability_leave(scan->movability, function, OBSTACLE_PC_TABLE);
}

void
leave_listed_code(struct scan *scan)
{
	const struct program *program = scan->program;
	bool has_go = symbol_by_name(&program->symbols, "runtime.pclntab");

	vec_for_each (section, &program->image.sections) {
		has_go |= name_is_among(section->name, go_sections);
		leave_if_bounded(scan, section);
		if (!name_is_among(section->name, listing_sections))
			continue;
		vec_for_each (binding, &scan->bindings)
			leave_if_within(scan, section, binding->place, binding->value);
		vec_for_each (slot, &scan->movability->slots.in_data)
			leave_if_within(scan, section, slot->place, slot->code);
	}
	vec_for_each (edge, &scan->edges)
		if (edge->kind == EDGE_MENTION && edge->target < scan->code.end)
			leave_if_end(scan, edge->target);
	vec_for_each (binding, &scan->bindings)
		if (binding->value < scan->code.end &&
		    address_is_in_got(&program->image, binding->place))
			leave_if_end(scan, binding->value);
	if (has_go)
		leave_range(scan, go_text(&program->symbols), OBSTACLE_GO_CODE);
}
