/*
 * usage: compare-recovered LINKED RECOVERED
 *
 * LINKED has the linker's own symbols and relocations, and RECOVERED is what elfrecover made of a
 * stripped copy.  Prints a line for each difference that bears on code that may move, then the
 * totals, and exits with 1 if any difference is a fault.  It shares no analysis with elfrecover.
 */
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "lib/base/table.h"
#include "lib/elf/eh_frame.h"
#include "lib/elf/recovery_note.h"
#include "lib/elf/symbols.h"

struct link {
	uint64_t place, value; /* symbol plus addend */
	bool is_relative, is_in_code;
};

struct address {
	uint64_t value;
};

struct file {
	struct image image;
	struct symbols symbols;
	struct symbol_list functions, vtables;
	struct table links;        /* by place */
	VEC(struct address) named; /* by the code, ascending */
};

static struct file linked, recovered;
static struct recovery_note note;
static struct table framed;
static struct {
	size_t functions, cold_parts, entries, pointers, slots, slots_found;
	size_t faults, guesses, unsplit;
	uint64_t bytes, movable_bytes;
} total;

static void
differ(size_t *count, const char *what, uint64_t address, const struct symbol *function)
{
	printf("%s at %#" PRIx64 " (%s)\n", what, address, function ? function->name : "?");
	++*count;
}

static bool
is_sized_function(const struct symbol *symbol)
{
	return symbol_is_function(symbol) && symbol->size;
}

static bool
is_vtable(const struct symbol *symbol)
{
	return symbol->section != SHN_UNDEF &&
	       (strncmp(symbol->name, "_ZTV", 4) == 0 || strncmp(symbol->name, "_ZTC", 4) == 0);
}

static const struct symbol *
containing(const struct symbol_list *list, uint64_t address)
{
	const struct symbol *const symbol = symbol_below(list, address);

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

static bool
may_move(uint64_t address)
{
	const struct symbol *const function = containing(&recovered.functions, address);

	return function && !recovery_note_doubt(&note, function->address);
}

static void
read_links(struct file *file, const struct section *section, const struct section *subject)
{
	const bool is_in_code = subject->header.sh_flags & SHF_EXECINSTR;

	for (size_t at = 0; at + sizeof(Elf64_Rela) <= section->bytes.size;
	     at += sizeof(Elf64_Rela)) {
		Elf64_Rela raw;

		memcpy(&raw, section->bytes.data + at, sizeof(raw));

		const struct symbol *const symbol = &file->symbols.items[ELF64_R_SYM(raw.r_info)];
		const uint64_t type = ELF64_R_TYPE(raw.r_info);
		const uint64_t value = symbol->address + (uint64_t)raw.r_addend;
		struct cursor stored = image_range(&file->image, raw.r_offset, 4);
		struct link link = {raw.r_offset, value, type == R_X86_64_PC32, is_in_code};

		if (symbol->section == SHN_UNDEF || symbol->type == STT_GNU_IFUNC)
			continue;
		/* The linker may turn a load from the GOT into an immediate, and not say so. */
		if ((type == R_X86_64_REX_GOTPCRELX || type == R_X86_64_GOTPCRELX) &&
		    cursor_u32(&stored) == symbol->address)
			link.value = symbol->address;
		else if (type != R_X86_64_PC32 && type != R_X86_64_64 && type != R_X86_64_32 &&
			 type != R_X86_64_32S)
			continue;
		if (link.is_relative && is_in_code)
			vec_push(&file->named, (struct address){value + 4});
		else
			*table_get(&file->links, struct link, &link.place) = link;
	}
}

static int
compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct address *)a)->value, ((const struct address *)b)->value);
}

static void
open_file(struct file *file, const char *path)
{
	must(image_open(&file->image, path) && symbols_init(&file->symbols, &file->image));
	symbol_list_init(&file->functions, &file->symbols, is_sized_function);
	symbol_list_init(&file->vtables, &file->symbols, is_vtable);
	vec_for_each (section, &file->image.sections) {
		if (section->header.sh_type != SHT_RELA || (section->header.sh_flags & SHF_ALLOC))
			continue;

		const struct section *subject =
			&file->image.sections.items[section->header.sh_info];
		if ((subject->header.sh_flags & SHF_ALLOC) &&
		    strcmp(subject->name, ".eh_frame") != 0 &&
		    strcmp(subject->name, ".gcc_except_table") != 0)
			read_links(file, section, subject);
	}
	vec_sort(&file->named, compare_addresses);
}

/* Whether one of the parent's names, followed by .cold, is one of the part's. */
static bool
is_cold_part_of(const struct symbol *part, uint64_t parent)
{
	const char *const suffix = strstr(part->name, ".cold");
	const struct symbol *const first = containing(&linked.functions, parent);

	if (!suffix || !first)
		return false;
	vec_for_each (name, &linked.functions)
		if ((*name)->address == parent &&
		    strncmp((*name)->name, part->name, (size_t)(suffix - part->name)) == 0 &&
		    !(*name)->name[suffix - part->name])
			return true;
	return false;
}

/* 0 if it is not a cold part. */
static uint64_t
recovered_parent(const struct symbol *part)
{
	const char *const suffix = strstr(part->name, ".cold");
	AUTO_FREE char *name = xstrndup(part->name, suffix ? (size_t)(suffix - part->name) : 0);

	if (!suffix)
		return 0;
	if (strncmp(name, "sub_", 4) == 0)
		return strtoull(name + 4, NULL, 16);

	const struct symbol *const parent = symbol_by_name(&recovered.symbols, name);
	return parent ? parent->address : UINT64_MAX;
}

static void
compare_function(const struct symbol *found)
{
	const struct symbol *const truth = containing(&linked.functions, found->address);
	const uint64_t parent = recovered_parent(found);

	total.movable_bytes += found->size;
	++*(parent ? &total.cold_parts : &total.functions);
	if (!truth || truth->address != found->address || truth->size != found->size)
		differ(&total.faults, "wrong function", found->address, truth);
	else if (parent && !is_cold_part_of(truth, parent))
		differ(&total.faults, "wrong parent", found->address, truth);
	else if (!parent && strstr(truth->name, ".cold") && table_find(&framed, &found->address))
		differ(&total.faults, "missed cold part", found->address, truth);
	else if (!parent && strstr(truth->name, ".cold"))
		differ(&total.unsplit, "cold part with no frame taken for a function",
		       found->address, truth);
}

static void
compare_functions(void)
{
	vec_for_each (function, &recovered.functions) {
		if (*function != symbol_below(&recovered.functions, (*function)->address))
			continue;
		total.bytes += (*function)->size;
		if (may_move((*function)->address))
			compare_function(*function);
	}
	vec_for_each (function, &linked.functions) {
		const struct symbol *found = containing(&recovered.functions, (*function)->address);

		if (found ? found->address != (*function)->address && may_move(found->address)
			  : !strchr((*function)->name, '$'))
			differ(&total.faults, "missed function", (*function)->address, *function);
	}
}

/* An entry is relative to its table, which begins at the last address that the code names. */
static uint64_t
target_of(const struct link *link)
{
	const size_t count =
		count_up_to(linked.named.items, linked.named.count, value, link->place);

	if (!link->is_relative || !count)
		return link->value;
	return link->value - (link->place - linked.named.items[count - 1].value);
}

static bool
is_in(const struct file *file, const struct link *link)
{
	const struct link *const other = table_find(&file->links, &link->place);

	return other && other->value == link->value && other->is_relative == link->is_relative;
}

static void
compare_links(void)
{
	table_for_each (struct link, link, &linked.links) {
		const uint64_t target = target_of(link);
		const struct symbol *const function = containing(&linked.functions, target);

		if (!function || !may_move(target))
			continue;
		++*(target == function->address && !link->is_relative ? &total.pointers
								      : &total.entries);
		if (!is_in(&recovered, link))
			differ(&total.faults, "missed reference", link->place, function);
		if (containing(&linked.vtables, link->place)) {
			total.slots++;
			total.slots_found += containing(&recovered.vtables, link->place) != NULL;
		}
	}
	table_for_each (struct link, link, &recovered.links) {
		const uint64_t target = target_of(link);
		const struct symbol *const function = containing(&linked.functions, target);

		if (containing(&recovered.vtables, link->place) &&
		    !containing(&linked.vtables, link->place))
			differ(&total.faults, "wrong vtable slot", link->place, function);
		if (is_in(&linked, link) || (function && !may_move(target)))
			continue;
		if (function && target == function->address && !note.has_exact_pointers)
			differ(&total.guesses, "number taken for a pointer", link->place, function);
		else if (function || link->is_in_code)
			differ(&total.faults, "wrong reference", link->place, function);
	}
}

int
main(int argc, char **argv)
{
	AUTO(eh_frame_deinit) struct eh_frame frame = {0};

	if (argc != 3)
		die("usage: compare-recovered LINKED RECOVERED");
	open_file(&linked, argv[1]);
	open_file(&recovered, argv[2]);
	must(recovery_note_read(&note, &recovered.image) && eh_frame_read(&frame, &linked.image));
	if (!note.is_recovered || !linked.links.count)
		die("name a file with relocations, and a recovered one");
	vec_for_each (entry, &frame.functions)
		if (entry->starts_in_frame)
			table_get(&framed, uint64_t, &entry->start.value);
	compare_functions();
	compare_links();
	printf("movable %.2f functions %zu cold %zu entries %zu pointers %zu slots %zu/%zu "
	       "unsplit %zu guesses %zu faults %zu\n",
	       100.0 * (double)total.movable_bytes / (double)total.bytes, total.functions,
	       total.cold_parts, total.entries, total.pointers, total.slots_found, total.slots,
	       total.unsplit, total.guesses, total.faults);
	finish_stdout();
	return total.faults != 0;
}
