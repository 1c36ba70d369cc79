#include "ocolos-swap/patch/entry_jumps.h"

#include <sys/param.h>

#include <inttypes.h>

#include "lib/arch/insn.h"

enum { JUMP_OPCODE = 0xe9 };

static uint64_t
page_of(uint64_t address)
{
	return address & ~(uint64_t)(PAGE_BYTES - 1);
}

static struct bytes
original_bytes(const struct process *process, uint64_t address)
{
	return image_bytes_at(&process->program.image, address - process->bias);
}

static uint64_t
entry_of(const struct process *process, const struct function *function)
{
	const uint64_t start = function->address + process->bias;

	return start +
	       (x86_starts_with_endbr(original_bytes(process, start)) ? X86_ENDBR_LENGTH : 0);
}

/* The destination of a jump into a generation, or 0. */
static uint64_t
decode_jump(const struct process *process, uint64_t address, const uint8_t *bytes)
{
	int32_t distance;

	memcpy(&distance, bytes + 1, sizeof(distance));
	const uint64_t destination = address + ENTRY_JUMP_LENGTH + (uint64_t)(int64_t)distance;
	const struct object *const object = object_containing(process, destination);
	return bytes[0] == JUMP_OPCODE && object && object->role == OBJECT_GENERATION ? destination
										      : 0;
}

/* Compares the text from `start` to `end`, within one page, with the executable. */
static bool
scan_page(struct jumps *jumps, const struct process *process, uint64_t start, uint64_t end,
	  uint64_t *foreign)
{
	const struct program *const program = &process->program;
	const uint8_t *const original = original_bytes(process, start).data;
	uint8_t live[PAGE_BYTES];

	if (!process_read(process, start, live, end - start))
		return false;
	size_t i = count_up_to(program->functions.items, program->functions.count, address,
			       start - process->bias - X86_ENDBR_LENGTH - 1);
	for (; i < program->functions.count; i++) {
		const uint64_t entry = entry_of(process, &program->functions.items[i]);

		if (entry + ENTRY_JUMP_LENGTH > end)
			break;
		if (entry < start)
			continue;
		const size_t at = entry - start;
		const uint64_t destination = decode_jump(process, entry, live + at);
		if (destination && memcmp(live + at, original + at, ENTRY_JUMP_LENGTH) != 0) {
			vec_push(jumps, (struct jump){entry, destination});
			memcpy(live + at, original + at, ENTRY_JUMP_LENGTH);
		}
	}
	for (size_t at = 0; at < end - start && !*foreign; at++)
		if (live[at] != original[at])
			*foreign = start + at;
	return true;
}

/* Only a page that the process has a private copy of can differ from the file. */
static bool
scan_segment(struct jumps *jumps, const struct process *process, const Elf64_Phdr *segment,
	     uint64_t *foreign)
{
	const uint64_t start = segment->p_vaddr + process->bias, end = start + segment->p_filesz;
	AUTO_FREE uint8_t *states =
		process_page_states(process, page_of(start), page_of(end + PAGE_BYTES - 1));
	const uint8_t *state = states;

	if (!states)
		return false;
	for (uint64_t page = page_of(start); page < end; page += PAGE_BYTES)
		if (*state++ == PAGE_PRIVATE && !scan_page(jumps, process, MAX(page, start),
							   MIN(page + PAGE_BYTES, end), foreign))
			return false;
	return true;
}

bool
jumps_read(struct jumps *jumps, const struct process *process, uint64_t *ret_foreign)
{
	jumps->count = 0;
	*ret_foreign = 0;
	vec_for_each (segment, &process->program.image.segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz &&
		    !scan_segment(jumps, process, segment, ret_foreign))
			return false;
	return true;
}

const struct jump *
jump_by_address(const struct jumps *jumps, uint64_t address)
{
	const size_t count = count_up_to(jumps->items, jumps->count, address, address);

	return count && jumps->items[count - 1].address == address ? &jumps->items[count - 1]
								   : NULL;
}

static void
add_change(struct patch *patch, const struct process *process, struct jump jump, bool is_jump_now)
{
	struct change change = {jump.address, {JUMP_OPCODE}, .covers_instructions = !is_jump_now};
	const uint32_t distance = (uint32_t)(jump.target - jump.address - ENTRY_JUMP_LENGTH);

	if (jump.target)
		memcpy(change.bytes + 1, &distance, sizeof(distance));
	else
		memcpy(change.bytes, original_bytes(process, jump.address).data, ENTRY_JUMP_LENGTH);
	vec_push(&patch->changes, change);
}

/* A jump that jumps_read() would miss could never be taken out again. */
static bool
check_entry(const struct process *process, uint64_t address)
{
	const struct function *const function =
		function_containing(&process->program, address - process->bias);

	return (function && entry_of(process, function) == address &&
		page_of(address) == page_of(address + ENTRY_JUMP_LENGTH - 1) &&
		original_bytes(process, address).size >= ENTRY_JUMP_LENGTH) ||
	       fail("the generation wants a jump at %#" PRIx64 ", which is no function's entry",
		    address - process->bias);
}

static bool
list_changes(struct patch *patch, const struct process *process, const struct jumps *present,
	     const struct object *generation)
{
	size_t old = 0;

	for (size_t i = 0; generation && i < generation->patches.entries.count; i++) {
		const struct patch_site *const entry = &generation->patches.entries.items[i];
		const struct jump jump = {entry->address + process->bias,
					  entry->target + generation->mapping.start};

		if (!check_entry(process, jump.address))
			return false;
		for (; old < present->count && present->items[old].address < jump.address; old++)
			add_change(patch, process, (struct jump){present->items[old].address, 0},
				   true);
		const bool is_jump_now = jump_by_address(present, jump.address) != NULL;
		old += is_jump_now;
		add_change(patch, process, jump, is_jump_now);
	}
	for (; old < present->count; old++)
		add_change(patch, process, (struct jump){present->items[old].address, 0}, true);
	return true;
}

/* One write a page, since a system call costs more than the bytes between two entries. */
static void
list_spans(struct patch *patch)
{
	vec_for_each (change, &patch->changes) {
		if (!patch->spans.count ||
		    page_of(vec_last(&patch->spans).address) != page_of(change->address))
			vec_push(&patch->spans, (struct span){.address = change->address});
		struct span *const span = &vec_last(&patch->spans);
		span->size = change->address + ENTRY_JUMP_LENGTH - span->address;
	}
}

bool
patch_prepare(struct patch *patch, const struct process *process, const struct jumps *present,
	      const struct object *generation)
{
	if (!list_changes(patch, process, present, generation))
		return false;
	list_spans(patch);
	vec_for_each (span, &patch->spans) {
		span->offset = patch->bytes.size;
		uint8_t *const bytes = buffer_extend(&patch->bytes, span->size);

		/* Writing the same bytes back makes the kernel copy the page now, not in the pause.
		 */
		if (!process_read(process, span->address, bytes, span->size) ||
		    !process_write(process, span->address, bytes, span->size))
			return false;
	}
	return true;
}

void
patch_deinit(struct patch *patch)
{
	vec_deinit(&patch->changes);
	vec_deinit(&patch->spans);
	buffer_deinit(&patch->bytes);
}

void
patch_avoid(struct patch *patch, uint64_t pc)
{
	const size_t count =
		count_up_to(patch->changes.items, patch->changes.count, address, pc - 1);
	struct change *const change = count ? &patch->changes.items[count - 1] : NULL;

	if (change && change->covers_instructions && pc < change->address + ENTRY_JUMP_LENGTH)
		change->blocked = true;
}

bool
patch_apply(struct patch *patch, const struct process *process)
{
	struct change *const changes = patch->changes.items;
	size_t next = 0, kept = 0;

	vec_for_each (span, &patch->spans) {
		uint8_t *const bytes = patch->bytes.data + span->offset;
		bool changed = false;

		for (; next < patch->changes.count &&
		       changes[next].address < span->address + span->size;
		     next++) {
			if (changes[next].blocked) {
				changes[next].blocked = false;
				changes[kept++] = changes[next];
				continue;
			}
			memcpy(bytes + (changes[next].address - span->address), changes[next].bytes,
			       ENTRY_JUMP_LENGTH);
			changed = true;
		}
		if (changed && !process_write(process, span->address, bytes, span->size))
			return false;
	}
	patch->changes.count = kept;
	return true;
}
