#include "lib/generation/relocate.h"
#include "lib/generation/relocate_internal.h"

enum { LARGEST_BLOCK = 1 << 30 };

bool
in_block(const struct relocation *relocation, uint64_t address, uint64_t size)
{
	const uint64_t offset = address - relocation->start;

	return offset <= relocation->block.size && size <= relocation->block.size - offset;
}

static uint8_t *
block_at(const struct relocation *relocation, uint64_t address)
{
	return relocation->block.data + (address - relocation->start);
}

const struct function *
entry_at(const struct relocation *relocation, uint64_t address)
{
	const struct fragment *fragment = fragment_containing(relocation->layout, address);

	if (!fragment || fragment->address != address || fragment->table->is_cold)
		return NULL;
	return fragment->function;
}

int64_t
block_read(const struct relocation *relocation, uint64_t place, uint8_t size)
{
	const unsigned unused_bits = 64 - 8U * size;
	uint64_t value = 0;

	if (!size || !in_block(relocation, place, size))
		return 0;
	memcpy(&value, block_at(relocation, place), size);
	return (int64_t)(value << unused_bits) >> unused_bits;
}

static void
add_to_field(uint8_t *field, uint8_t size, uint64_t addend)
{
	uint64_t value = 0;

	memcpy(&value, field, size);
	value += addend;
	memcpy(field, &value, size);
}

void
block_add(struct relocation *relocation, uint64_t place, uint8_t size, uint64_t addend)
{
	if (in_block(relocation, place, size))
		add_to_field(block_at(relocation, place), size, addend);
}

static void
narrow_shifts(struct relocation *relocation, int64_t least, int64_t greatest)
{
	if (least > relocation->least_shift)
		relocation->least_shift = least;
	if (greatest < relocation->greatest_shift)
		relocation->greatest_shift = greatest;
}

void
relocation_limit(struct relocation *relocation, int64_t distance)
{
	narrow_shifts(relocation, INT32_MIN - distance, INT32_MAX - distance);
}

bool
add_fixup(struct relocation *relocation, struct fixup fixup)
{
	const int64_t value = block_read(relocation, fixup.place, fixup.size);

	if (fixup.size < 4 || !in_block(relocation, fixup.place, fixup.size) ||
	    (fixup.kind == FIXUP_INWARD && image_is_pie(&relocation->layout->image)))
		return false;
	if (fixup.size == 4 && fixup.kind == FIXUP_INWARD)
		relocation_limit(relocation, value);
	else if (fixup.size == 4)
		narrow_shifts(relocation, value - INT32_MAX, value - INT32_MIN);
	vec_push(&relocation->fixups, fixup);
	return true;
}

void
relocation_apply(const struct relocation *relocation, int64_t shift, uint8_t *copy)
{
	vec_for_each (fixup, &relocation->fixups)
		add_to_field(copy + (fixup->place - relocation->start), fixup->size,
			     (uint64_t)(fixup->kind == FIXUP_INWARD ? shift : -shift));
}

bool
relocation_keeps(const struct relocation *relocation, const struct fragment *fragment)
{
	return fragment && layout_moved(relocation->layout, fragment->function) &&
	       !facts_of(&relocation->movability, fragment->function)->obstacle;
}

static uint64_t
end_of_memory(const struct image *image)
{
	uint64_t end = 0;

	vec_for_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > end)
			end = segment->p_vaddr + segment->p_memsz;
	return end;
}

static bool
adopt_section(struct relocation *relocation, const struct section *section)
{
	const Elf64_Shdr *header = &section->header;

	if (header->sh_flags & SHF_WRITE)
		return fail("llvm-bolt added the writable section %s, and live data cannot move; "
			    "use the options from 'ocolos-swap --bolt-flags'",
			    section->name);
	if (section->bytes.size != header->sh_size || header->sh_addr > INT32_MAX)
		return fail("section %s is damaged or out of reach", section->name);
	if (strcmp(section->name, ".eh_frame") == 0)
		relocation->eh_frame =
			(struct address_range){header->sh_addr, header->sh_addr + header->sh_size};
	else if ((header->sh_flags & SHF_EXECINSTR) || strncmp(section->name, ".rodata", 7) == 0 ||
		 strcmp(section->name, ".gcc_except_table") == 0)
		vec_push(&relocation->sections, section);
	else if (strcmp(section->name, ".eh_frame_hdr") != 0)
		return fail("llvm-bolt added the unknown section %s; "
			    "use the options from 'ocolos-swap --bolt-flags'",
			    section->name);
	return true;
}

static bool
find_sections(struct relocation *relocation)
{
	const uint64_t old_end = end_of_memory(&relocation->layout->program->image);

	vec_for_each (section, &relocation->layout->image.sections)
		if ((section->header.sh_flags & SHF_ALLOC) && section->header.sh_size &&
		    section->header.sh_addr >= old_end && !adopt_section(relocation, section))
			return false;
	if (!relocation->sections.count || !relocation->layout->fragments.count)
		return fail("llvm-bolt moved no function; give it a profile of this executable");
	return relocation->eh_frame.end || fail("llvm-bolt wrote no unwind tables");
}

/* Everything keeps its place in the block, so that references within it need no change. */
static bool
copy_sections(struct relocation *relocation)
{
	struct address_range span = relocation->eh_frame;
	uint64_t previous_end = 0;

	vec_for_each (section, &relocation->sections) {
		const Elf64_Shdr *header = &(*section)->header;

		if (header->sh_addr < span.start)
			span.start = header->sh_addr;
		if (header->sh_addr + header->sh_size > span.end)
			span.end = header->sh_addr + header->sh_size;
	}
	if (span.end - span.start > LARGEST_BLOCK)
		return fail("the new code spans more than %d MiB", LARGEST_BLOCK >> 20);
	relocation->start = span.start - span.start % PAGE_BYTES;
	buffer_extend(&relocation->block, span.end - relocation->start);
	vec_for_each (section, &relocation->sections)
		memcpy(block_at(relocation, (*section)->header.sh_addr), (*section)->bytes.data,
		       (*section)->bytes.size);
	vec_for_each (fragment, &relocation->layout->fragments) {
		if (!in_block(relocation, fragment->address, fragment->size) ||
		    fragment->address < previous_end)
			return fail("%s is not in the new code; use the options from "
				    "'ocolos-swap --bolt-flags'",
				    fragment->function->name);
		previous_end = fragment->address + fragment->size;
	}
	return true;
}

/* A function that jumps into the middle of one that is left has to be left as well. */
static void
spread_obstacles(struct relocation *relocation)
{
	struct movability *movability = &relocation->movability;

	for (bool spread = true; spread;) {
		spread = false;
		vec_for_each (link, &relocation->links) {
			if (link->call.place || !facts_of(movability, link->to)->obstacle ||
			    facts_of(movability, link->from)->obstacle)
				continue;
			movability_leave(movability, link->from, OBSTACLE_TIED);
			spread = true;
		}
	}
}

static void
redirect_calls(struct relocation *relocation)
{
	vec_for_each (link, &relocation->links) {
		if (!link->call.place || !facts_of(&relocation->movability, link->to)->obstacle)
			continue;
		block_add(relocation, link->call.place, 4, link->to->address - link->call.target);
		add_fixup(relocation, (struct fixup){link->call.place, 4, FIXUP_OUTWARD});
	}
}

static int
compare_fixups(const void *a, const void *b)
{
	return COMPARE(((const struct fixup *)a)->place, ((const struct fixup *)b)->place);
}

/* Fills the code that is left with traps, and makes sure that no field is shifted twice. */
static void
drop_unused(struct relocation *relocation)
{
	size_t count = 0;

	vec_for_each (fragment, &relocation->layout->fragments)
		if (!relocation_keeps(relocation, fragment))
			memset(block_at(relocation, fragment->address), TRAP_BYTE, fragment->size);
	vec_sort(&relocation->fixups, compare_fixups);
	vec_for_each (fixup, &relocation->fixups) {
		const struct fragment *owner =
			fragment_containing(relocation->layout, fixup->place);

		if ((!owner || relocation_keeps(relocation, owner)) &&
		    (!count || relocation->fixups.items[count - 1].place != fixup->place))
			relocation->fixups.items[count++] = *fixup;
	}
	relocation->fixups.count = count;
}

bool
relocation_init(struct relocation *relocation, const struct layout *layout)
{
	*relocation = (struct relocation){
		.layout = layout,
		.least_shift = INT32_MIN * INT64_C(2),
		.greatest_shift = INT32_MAX * INT64_C(2),
	};
	if (!find_sections(relocation) || !copy_sections(relocation))
		return fail_context("%s", layout->image.path);
	if (!movability_init(&relocation->movability, layout->program) ||
	    !eh_frame_read(&relocation->unwind, &layout->image))
		return false;
	relocate_code(relocation);
	relocate_tables(relocation);
	relocate_exception_tables(relocation);
	spread_obstacles(relocation);
	redirect_calls(relocation);
	copy_tables(relocation);
	if (!rebuild_unwind_tables(relocation))
		return fail_context("%s", layout->image.path);
	drop_unused(relocation);
	return true;
}

void
relocation_deinit(struct relocation *relocation)
{
	movability_deinit(&relocation->movability);
	buffer_deinit(&relocation->block);
	vec_deinit(&relocation->sections);
	vec_deinit(&relocation->fixups);
	vec_deinit(&relocation->links);
	vec_deinit(&relocation->tables);
	vec_deinit(&relocation->dispatches);
	eh_frame_deinit(&relocation->unwind);
}
