#include "ocolos-swap/load/lookup/debugger.h"

static uint64_t
find_entry(const struct object *executable)
{
	const Elf64_Phdr *const dynamic = image_segment_by_type(executable->image, PT_DYNAMIC);

	if (!dynamic)
		return 0;
	struct cursor cursor = cursor_over(image_bytes_at(executable->image, dynamic->p_vaddr));
	for (uint64_t tag; (tag = cursor_u64(&cursor)) != DT_NULL; cursor_u64(&cursor))
		if (tag == DT_DEBUG)
			return executable->bias + dynamic->p_vaddr + cursor.offset;
	return 0;
}

static uint64_t
find_symbol(const struct object *executable)
{
	AUTO(symbols_deinit) struct symbols symbols = {0};

	if (!symbols_init(&symbols, executable->image))
		return 0;
	const struct symbol *const symbol = symbol_by_name(&symbols, "_r_debug");
	return symbol ? executable->bias + symbol->address : 0;
}

bool
debug_anchor_read(struct debug_anchor *anchor, const struct process *process)
{
	struct debug_namespace *const first = &anchor->first;

	*anchor = (struct debug_anchor){.entry = find_entry(process->executable)};
	if (!anchor->entry)
		anchor->address = find_symbol(process->executable);
	else if (!process_read(process, anchor->entry, &anchor->address, sizeof(anchor->address)))
		return false;
	return !anchor->address ||
	       (process_read(process, anchor->address, first,
			     offsetof(struct debug_namespace, next)) &&
		((uint32_t)first->version < CHAINED_NAMESPACES ||
		 process_read(process, anchor->address, first, sizeof(*first))));
}

struct debug_link
debug_link_of(const struct object *object, uint64_t name, uint64_t previous)
{
	const Elf64_Phdr *const dynamic = image_segment_by_type(object->image, PT_DYNAMIC);

	return (struct debug_link){object->bias, name,
				   dynamic ? object->bias + dynamic->p_vaddr : 0,
				   .previous = previous};
}
