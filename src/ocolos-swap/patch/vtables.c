#include "ocolos-swap/vtables.h"

#include "ocolos-swap/slots.h"

static uint64_t
wanted_value(const struct target *target, const struct module *generation, uint64_t function)
{
	const struct plan_entry *entry =
		generation ? plan_virtual(&generation->plan, function) : NULL;

	return entry ? generation->mapping.start + entry->target : function + target->bias;
}

/* Any other value is someone else's hook, and stays. */
static bool
is_ours(const struct target *target, const struct slot *slot, uint64_t value)
{
	if (value == slot->code + target->bias)
		return true;
	const struct module *module = module_containing(target, value);
	return module && module->role == MODULE_GENERATION;
}

/* The slots from `first` to `last` lie in one page. */
static bool
prepare_page(struct vtable_patch *patch, const struct target *target,
	     const struct module *generation, const struct slot *first, const struct slot *last)
{
	const struct span span = {.address = first->place + target->bias,
				  .size = last->place + sizeof(uint64_t) - first->place,
				  .offset = patch->bytes.size};
	uint8_t present[PAGE_BYTES], wanted[PAGE_BYTES];

	if (!target_read(target, span.address, present, span.size))
		return false;
	memcpy(wanted, present, span.size);
	for (const struct slot *slot = first; slot <= last; slot++) {
		uint8_t *const word = wanted + (slot->place - first->place);
		uint64_t value;

		memcpy(&value, word, sizeof(value));
		if (!is_ours(target, slot, value))
			continue;
		value = wanted_value(target, generation, slot->code);
		memcpy(word, &value, sizeof(value));
		patch->redirected += value != slot->code + target->bias;
	}
	if (memcmp(present, wanted, span.size) == 0)
		return true;
	vec_push(&patch->spans, span);
	buffer_put(&patch->bytes, wanted, span.size);
	/* Writing the same bytes back makes the kernel copy the page now, not in the pause. */
	return target_write(target, span.address, present, span.size);
}

bool
vtable_patch_prepare(struct vtable_patch *patch, const struct target *target,
		     const struct module *generation)
{
	AUTO(slots_deinit) struct slots slots = {0};
	AUTO_VEC(struct slot) words = {0};

	slots_read(&slots, &target->program);
	vec_for_each (slot, &slots.in_data)
		if (slot->in_vtable)
			vec_push(&words, *slot);
	for (size_t first = 0, end; first < words.count; first = end) {
		end = count_up_to(words.items, words.count, place,
				  words.items[first].place | (PAGE_BYTES - 1));
		if (!prepare_page(patch, target, generation, &words.items[first],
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
vtable_patch_apply(struct vtable_patch *patch, const struct target *target)
{
	vec_for_each (span, &patch->spans)
		if (!target_write(target, span->address, patch->bytes.data + span->offset,
				  span->size))
			return false;
	patch->spans.count = 0;
	return true;
}
