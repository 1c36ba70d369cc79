#include "ocolos-swap/patch/vtables.h"

#include "lib/generation/pointers.h"

static uint64_t
wanted_value(const struct process *process, const struct object *generation, uint64_t function)
{
	const struct patch_site *entry =
		generation ? patch_table_virtual(&generation->patches, function) : NULL;

	return entry ? generation->mapping.start + entry->target : function + process->bias;
}

/* Any other value is someone else's hook, and stays. */
static bool
is_ours(const struct process *process, const struct slot *slot, uint64_t value)
{
	if (value == slot->code + process->bias)
		return true;
	const struct object *object = object_containing(process, value);
	return object && object->role == OBJECT_GENERATION;
}

/* The slots from `first` to `last` lie in one page. */
static bool
prepare_page(struct vtable_patch *patch, const struct process *process,
	     const struct object *generation, const struct slot *first, const struct slot *last)
{
	const struct span span = {.address = first->place + process->bias,
				  .size = last->place + sizeof(uint64_t) - first->place,
				  .offset = patch->bytes.size};
	uint8_t present[PAGE_BYTES], wanted[PAGE_BYTES];

	if (!process_read(process, span.address, present, span.size))
		return false;
	memcpy(wanted, present, span.size);
	for (const struct slot *slot = first; slot <= last; slot++) {
		uint8_t *const word = wanted + (slot->place - first->place);
		uint64_t value;

		memcpy(&value, word, sizeof(value));
		if (!is_ours(process, slot, value))
			continue;
		value = wanted_value(process, generation, slot->code);
		memcpy(word, &value, sizeof(value));
		patch->redirected += value != slot->code + process->bias;
	}
	if (memcmp(present, wanted, span.size) == 0)
		return true;
	vec_push(&patch->spans, span);
	buffer_put(&patch->bytes, wanted, span.size);
	/* Writing the same bytes back makes the kernel copy the page now, not in the pause. */
	return process_write(process, span.address, present, span.size);
}

bool
vtable_patch_prepare(struct vtable_patch *patch, const struct process *process,
		     const struct object *generation)
{
	AUTO(slots_deinit) struct slots slots = {0};
	AUTO_VEC(struct slot) words = {0};

	slots_read(&slots, &process->program);
	vec_for_each (slot, &slots.in_data)
		if (slot->in_vtable)
			vec_push(&words, *slot);
	for (size_t first = 0, end; first < words.count; first = end) {
		end = count_up_to(words.items, words.count, place,
				  words.items[first].place | (PAGE_BYTES - 1));
		if (!prepare_page(patch, process, generation, &words.items[first],
				  &words.items[end - 1]))
			return false;
	}
	return true;
}

void
vtable_patch_deinit(struct vtable_patch *patch)
{
	vec_deinit(&patch->spans);
	buffer_deinit(&patch->bytes);
}

bool
vtable_patch_apply(struct vtable_patch *patch, const struct process *process)
{
	vec_for_each (span, &patch->spans)
		if (!process_write(process, span->address, patch->bytes.data + span->offset,
				   span->size))
			return false;
	patch->spans.count = 0;
	return true;
}
