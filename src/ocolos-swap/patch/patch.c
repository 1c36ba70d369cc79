#include "ocolos-swap/patch/patch.h"

#include <inttypes.h>

#include "lib/arch/arch.h"
#include "ocolos-swap/process/pause.h"

enum { MAX_PAUSES = 8 };

/* One object's part of a patch. */
struct switchover {
	struct patch *patch;
	const struct process *process;
	const struct object *object, *generation;
	const struct redirects *present;
	struct redirects wanted;
};

static uint64_t
page_of(uint64_t address)
{
	return address - address % PAGE_BYTES;
}

static struct bytes
pristine_bytes(const struct object *object, uint64_t address)
{
	return image_bytes_at(object_pristine(object), address - object->bias);
}

/* A jump that redirects_read() would miss could never be taken out again. */
static bool
want_jump(struct switchover *switchover, const struct patch_site *entry)
{
	const struct object *const object = switchover->object;
	const struct redirect jump = {.address = entry->address + object->bias,
				      .target = entry->target + switchover->generation->code.start};

	if (object_containing(switchover->process, jump.address) != object ||
	    object_containing(switchover->process, jump.target) != switchover->generation ||
	    page_of(jump.address) != page_of(jump.address + ENTRY_JUMP_LENGTH - 1) ||
	    pristine_bytes(object, jump.address).size < ENTRY_JUMP_LENGTH)
		return fail("%s wants a jump at %#" PRIx64 ", where %s can take none",
			    object_path(switchover->generation), entry->address,
			    object_path(object));
	vec_push(&switchover->wanted.jumps, jump);
	return true;
}

/* A slot that holds neither the function nor a copy of it is somebody else's hook, and stays. */
static bool
want_slots(struct switchover *switchover)
{
	const struct patch_table *const table = &switchover->generation->patches;
	const uint64_t bias = switchover->object->bias;
	uint64_t words[PAGE_BYTES / sizeof(uint64_t)], page = 0;

	vec_for_each (site, &table->slots) {
		const struct patch_site *const moved = patch_table_virtual(table, site->target);
		const uint64_t address = site->address + bias;

		if (!moved || address % sizeof(uint64_t))
			continue;
		if (page != page_of(address) &&
		    !process_read(switchover->process, page = page_of(address), words, PAGE_BYTES))
			return false;
		if (words[(address - page) / sizeof(uint64_t)] == site->target + bias ||
		    redirect_by_address(&switchover->present->slots, address))
			vec_push(&switchover->wanted.slots,
				 (struct redirect){.address = address,
						   .target = moved->target +
							     switchover->generation->code.start,
						   .original = site->target + bias});
	}
	return true;
}

static struct change *
add_change(const struct switchover *switchover, uint64_t address, const void *bytes, uint8_t size)
{
	struct change change = {.address = address, .object = switchover->object, .size = size};

	memcpy(change.bytes, bytes, size);
	vec_push(&switchover->patch->changes, change);
	return &vec_last(&switchover->patch->changes);
}

static void
change_jumps(const struct switchover *switchover)
{
	const struct redirect_list *const present = &switchover->present->jumps;

	vec_for_each (jump, present)
		if (!redirect_by_address(&switchover->wanted.jumps, jump->address))
			add_change(switchover, jump->address,
				   pristine_bytes(switchover->object, jump->address).data,
				   ENTRY_JUMP_LENGTH);
	vec_for_each (jump, &switchover->wanted.jumps) {
		const struct redirect *const old = redirect_by_address(present, jump->address);
		uint8_t bytes[ENTRY_JUMP_LENGTH];

		if (old && old->target == jump->target)
			continue;
		jump_encode(bytes, jump->address, jump->target);
		add_change(switchover, jump->address, bytes, sizeof(bytes))->covers_instructions =
			!old;
	}
}

static void
change_slot(const struct switchover *switchover, uint64_t address, uint64_t from, uint64_t to)
{
	const struct object *const object = switchover->object;
	struct change *const change = add_change(switchover, address, &to, sizeof(to));

	change->expected = from;
	change->is_writable =
		!image_stays_read_only(object_pristine(object), address - object->bias, sizeof(to));
}

static void
change_slots(const struct switchover *switchover)
{
	const struct redirect_list *const present = &switchover->present->slots;

	vec_for_each (slot, present)
		if (!redirect_by_address(&switchover->wanted.slots, slot->address))
			change_slot(switchover, slot->address, slot->target, slot->original);
	vec_for_each (slot, &switchover->wanted.slots) {
		const struct redirect *const old = redirect_by_address(present, slot->address);

		if (!old || old->target != slot->target)
			change_slot(switchover, slot->address, old ? old->target : slot->original,
				    slot->target);
	}
	switchover->patch->slots += switchover->wanted.slots.count;
}

static bool
list_wanted(struct switchover *switchover, bool with_slots)
{
	vec_for_each (entry, &switchover->generation->patches.entries)
		if (!want_jump(switchover, entry))
			return false;
	return !with_slots || want_slots(switchover);
}

bool
patch_add(struct patch *patch, const struct process *process, const struct object *object,
	  const struct redirects *present, const struct object *generation, bool with_slots)
{
	struct switchover switchover = {patch,      process, object,
					generation, present, {.foreign = 0}};
	const bool listed = !generation || list_wanted(&switchover, with_slots);

	if (listed) {
		change_jumps(&switchover);
		change_slots(&switchover);
	}
	redirects_deinit(&switchover.wanted);
	return listed;
}

static int
compare_changes(const void *a, const void *b)
{
	return COMPARE(((const struct change *)a)->address, ((const struct change *)b)->address);
}

/* One write a page, since a system call costs more than the bytes between two entries. */
static void
list_spans(struct patch *patch)
{
	vec_sort(&patch->changes, compare_changes);
	vec_for_each (change, &patch->changes) {
		if (!patch->spans.count ||
		    page_of(vec_last(&patch->spans).address) != page_of(change->address))
			vec_push(&patch->spans, (struct span){.address = change->address,
							      .object = change->object});
		struct span *const span = &vec_last(&patch->spans);
		span->size = change->address + change->size - span->address;
		span->is_writable |= change->is_writable;
	}
}

static bool
read_spans(struct patch *patch, const struct process *process)
{
	vec_for_each (span, &patch->spans) {
		span->offset = patch->bytes.size;
		uint8_t *const bytes = buffer_extend(&patch->bytes, span->size);

		if (!process_read(process, span->address, bytes, span->size) &&
		    object_is_mapped(process, span->object))
			return false;
	}
	return true;
}

/* The change that would break a thread which resumes at `pc`, or NULL. */
static struct change *
change_around(const struct patch *patch, uint64_t pc)
{
	const size_t count =
		count_up_to(patch->changes.items, patch->changes.count, address, pc - 1);
	struct change *const change = count ? &patch->changes.items[count - 1] : NULL;

	return change && change->covers_instructions && pc < change->address + change->size ? change
											    : NULL;
}

/*
 * A library that was loaded again at the same address has lost its redirects.  What the process may
 * write is brought up to date instead.
 */
static bool
is_as_prepared(struct patch *patch, const struct process *process, const struct span *first)
{
	const bool is_executable = first->object == process->executable;
	uint8_t live[PAGE_BYTES];

	for (const struct span *span = first;
	     span <= &vec_last(&patch->spans) && span->object == first->object; span++) {
		uint8_t *const prepared = patch->bytes.data + span->offset;

		if (span->is_writable) {
			if (!process_read(process, span->address, prepared, span->size))
				return false;
		} else if (!is_executable &&
			   (!process_read(process, span->address, live, span->size) ||
			    memcmp(live, prepared, span->size) != 0)) {
			return false;
		}
	}
	return is_executable || object_is_mapped(process, first->object);
}

static bool
was_taken_over(const struct change *change, const uint8_t *now)
{
	return change->is_writable && memcmp(now, &change->expected, change->size) != 0;
}

/* Makes the changes that are not blocked, and keeps the rest. */
static bool
write_spans(struct patch *patch, const struct process *process, pid_t traced)
{
	struct change *const changes = patch->changes.items;
	size_t next = 0, kept = 0;

	vec_for_each (span, &patch->spans) {
		uint8_t *const bytes = patch->bytes.data + span->offset;
		bool changed = false;

		if ((span == patch->spans.items || span->object != span[-1].object) &&
		    !is_as_prepared(patch, process, span))
			patch->unloaded = span->object;
		for (; next < patch->changes.count &&
		       changes[next].address < span->address + span->size;
		     next++) {
			uint8_t *const place = bytes + (changes[next].address - span->address);

			if (span->object == patch->unloaded ||
			    was_taken_over(&changes[next], place))
				continue;
			if (changes[next].blocked) {
				changes[next].blocked = false;
				changes[kept++] = changes[next];
				continue;
			}
			memcpy(place, changes[next].bytes, changes[next].size);
			changed = true;
		}
		if (changed &&
		    !process_write_text(process, traced, span->address, bytes, span->size))
			return false;
	}
	patch->changes.count = kept;
	return true;
}

struct applying {
	struct patch *patch;
	const struct process *process;
	size_t copied; /* spans */
};

/*
 * Writing a byte back makes the kernel copy its page now, not in the pause.  But a library's page
 * may be something else's by the time of the write.
 */
static bool
copy_next_page(void *context)
{
	struct applying *const applying = context;
	const struct patch *const patch = applying->patch;
	const struct span *const span = &patch->spans.items[applying->copied++];

	return (span->object != applying->process->executable || span->is_writable ||
		process_write(applying->process, span->address, patch->bytes.data + span->offset,
			      1)) &&
	       applying->copied < patch->spans.count;
}

static bool
is_in_way(void *context, uint64_t pc)
{
	return change_around(((struct applying *)context)->patch, pc) != NULL;
}

/* Slots too wait for the pause: the kernel does not promise to write even a word in one piece. */
static bool
write_in_pause(void *context, const struct resume_points *in_way, pid_t traced, bool *ret_done)
{
	const struct applying *const applying = context;
	struct patch *const patch = applying->patch;

	vec_for_each (pc, in_way) {
		struct change *const change = change_around(patch, *pc);

		if (change)
			change->blocked = true;
	}
	if (!write_spans(patch, applying->process, traced))
		return false;
	*ret_done = !patch->changes.count;
	return true;
}

bool
patch_apply(struct patch *patch, struct process *process)
{
	struct applying applying = {patch, process, 0};
	const struct pause_work work = {is_in_way, write_in_pause, &applying, copy_next_page,
					MAX_PAUSES};

	list_spans(patch);
	return !patch->changes.count || (read_spans(patch, process) && pause_run(process, &work));
}

void
patch_deinit(struct patch *patch)
{
	vec_deinit(&patch->changes);
	vec_deinit(&patch->spans);
	buffer_deinit(&patch->bytes);
}
