#include "ocolos-swap/load/lookup/dynamic.h"

#include <sys/param.h>

#include "lib/bolt/generation_note.h"
#include "ocolos-swap/load/address.h"
#include "ocolos-swap/load/lookup/debugger.h"
#include "ocolos-swap/load/lookup/hooks.h"
#include "ocolos-swap/load/map_file.h"
#include "ocolos-swap/load/remote_call.h"

#define LIBRARY_NAME "ocolos-lookup.so"

extern const uint8_t lookup_library[], lookup_library_end[];

/* What the process has of ours, and of its dynamic linker's. */
struct lookup {
	struct debug_anchor debug;
	struct hooks hooks;
	const struct object *library; /* NULL while it is yet to be mapped */
	uint64_t registry;
	uint64_t last_entry, free_entry; /* the first is 0 while there is none */
};

/* A killed swap may have left a copy that was never filled in. */
static void
find_library(struct lookup *lookup, const struct process *process)
{
	vec_for_each (slot, &process->objects) {
		const struct object *const object = *slot;
		uint64_t version;

		if (strcmp(basename(object->mapping.path), LIBRARY_NAME) != 0 ||
		    !object_export(object, "ocolos_dl_iterate_phdr") ||
		    !process_read(process, object->bias + REGISTRY_OFFSET, &version,
				  sizeof(version)))
			continue;
		if (version == REGISTRY_VERSION || (!version && !lookup->library)) {
			lookup->library = object;
			lookup->registry = object->bias + REGISTRY_OFFSET;
		}
	}
}

static bool
lookup_read(struct lookup *lookup, const struct process *process)
{
	*lookup = (struct lookup){0};
	find_library(lookup, process);
	return debug_anchor_read(&lookup->debug, process) &&
	       hooks_find(&lookup->hooks, process, lookup->debug.first.first_link);
}

/* A trampoline holds the C library's own references to its data. */
static bool
place_library(const struct lookup *lookup, const struct process *process, uint64_t *ret)
{
	const struct object *const libc = lookup->hooks.libc;
	struct address_range range = libc->code;

	vec_for_each (segment, &libc->image->segments)
		range.end = MAX(range.end, libc->bias + segment->p_vaddr + segment->p_memsz);
	const struct address_request request = address_request_near(range, REGISTRY_END);
	return address_find(process, &request, ret);
}

static struct bytes
library_contents(void)
{
	return (struct bytes){lookup_library,
			      (uintptr_t)lookup_library_end - (uintptr_t)lookup_library};
}

static bool
is_library(const struct image *file, uint64_t address, void *unused)
{
	const struct bytes contents = library_contents();

	(void)unused;
	return !address && file->file.size == REGISTRY_END &&
	       bytes_equal((struct bytes){file->file.data, contents.size}, contents);
}

/* Shared, since the kernel reads its holes ahead as pages of zeros. */
static bool
store_library(struct store *store)
{
	if (store_find_shared(store, LIBRARY_NAME, is_library, NULL))
		return store_link(store, LIBRARY_NAME, 0, LIBRARY_NAME);
	if (!store_add(store, LIBRARY_NAME, library_contents(), REGISTRY_END))
		return false;
	store_share(store, LIBRARY_NAME, LIBRARY_NAME, 0);
	return true;
}

static bool
map_library(struct lookup *lookup, struct process *process, struct store *store)
{
	uint64_t address;

	if (!place_library(lookup, process, &address) || !store_library(store) ||
	    !map_file(process, store, LIBRARY_NAME, address, REGISTRY_END, PROT_READ | PROT_EXEC))
		return false;
	find_library(lookup, process);
	return lookup->library || fail("process %d did not map " LIBRARY_NAME, process->pid);
}

/* Goes to the end of the list, unless it meets the object's entry. */
static bool
find_entry(struct lookup *lookup, const struct process *process, const struct object *object,
	   bool *ret)
{
	const uint64_t limit = lookup->library->bias + REGISTRY_END - 2 * (uint64_t)PAGE_BYTES;
	struct registry_entry entry;

	lookup->last_entry = 0;
	for (lookup->free_entry = lookup->registry + sizeof(struct registry);
	     lookup->free_entry < limit; lookup->free_entry += MAX(entry.size, sizeof(entry))) {
		if (!process_read(process, lookup->free_entry, &entry, sizeof(entry)))
			return false;
		*ret = entry.is_ready;
		if (!entry.is_ready || (object && entry.start == object->mapping.start))
			return true;
		lookup->last_entry = lookup->free_entry;
	}
	return fail(
		"process %d has no room to list another generation; go back to a layout that it "
		"has loaded, or restart it",
		process->pid);
}

static bool
describe(const struct object *object, struct registry_entry *ret)
{
	const struct image *const image = object->image;
	const Elf64_Phdr *const unwind = image_segment_by_type(image, PT_GNU_EH_FRAME);
	const struct section *const section = image_section_by_name(image, GENERATION_SECTION);
	AUTO(generation_note_deinit) struct generation_note note = {0};

	if (section && !generation_note_read(&note, image))
		return false;
	*ret = (struct registry_entry){
		.start = object->mapping.start,
		.end = object->mapping.end,
		.segments = object->mapping.start + image->header.e_phoff,
		.segment_count = image->segments.count,
		.eh_frame_header = unwind ? object->bias + unwind->p_vaddr : 0,
		.fragment_count = note.fragments.count,
		.owner_bias = note.executable_bias,
	};
	if (section)
		ret->fragments =
			object->mapping.start + (uint64_t)(note.table.data - image->file.data);
	return true;
}

/* The process reads the list meanwhile, so one byte is what makes an entry count. */
static bool
add_entry(struct lookup *lookup, struct process *process, const struct object *object)
{
	const char *const path = object->mapping.path;
	AUTO(buffer_deinit) struct buffer bytes = {0};
	struct registry_entry entry;
	bool is_present;

	if (!find_entry(lookup, process, object, &is_present) || !describe(object, &entry))
		return false;
	if (is_present)
		return true;
	const uint64_t address = lookup->free_entry;
	entry.link = debug_link_of(object, address + offsetof(struct registry_entry, path),
				   lookup->last_entry);
	entry.size = (uint32_t)roundup(offsetof(struct registry_entry, path) + strlen(path) + 1,
				       sizeof(uint64_t));
	buffer_put(&bytes, &entry, offsetof(struct registry_entry, path));
	buffer_put_string(&bytes, path);
	/* The end of the list follows, whatever a killed swap left there. */
	buffer_extend(&bytes, entry.size - bytes.size + sizeof(entry));

	const uint64_t way_in =
		lookup->last_entry
			? lookup->last_entry + offsetof(struct registry_entry, link.next)
			: lookup->registry + offsetof(struct registry, generations.first_link);
	const struct remote_write writes[] = {
		{address, bytes.data, bytes.size},
		{way_in, &address, sizeof(address)},
		{address + offsetof(struct registry_entry, is_ready), &(uint8_t){1}, 1},
	};
	return remote_write_all(process, writes, ARRAY_SIZE(writes));
}

/*
 * Debuggers start from DT_DEBUG.  It is pointed at a copy of the dynamic linker's record that leads
 * on to ours, since an old glibc's has no room for that, and a new one's may write to the next.
 */
static bool
start_registry(const struct lookup *lookup, struct process *process)
{
	const uint64_t version = REGISTRY_VERSION;
	const uint64_t first = lookup->registry + offsetof(struct registry, program);
	struct debug_namespace both[2] = {lookup->debug.first, lookup->debug.first};
	uint64_t present;

	if (!process_read(process, lookup->registry, &present, sizeof(present)))
		return false;
	if (present)
		return true;
	both[0].version = both[1].version = CHAINED_NAMESPACES;
	both[0].state = both[1].state = 0;
	both[0].next = first + sizeof(*both);
	both[1].first_link = 0;
	const struct remote_write writes[] = {
		{first, both, lookup->debug.address == first ? 0 : sizeof(both)},
		{lookup->debug.entry, &first,
		 lookup->debug.entry && lookup->debug.address ? sizeof(first) : 0},
		{lookup->registry, &version, sizeof(version)},
	};
	return remote_write_all(process, writes, ARRAY_SIZE(writes));
}

bool
dynamic_lookup_check(const struct process *process)
{
	struct lookup lookup;
	uint64_t address;
	bool is_present;

	return lookup_read(&lookup, process) &&
	       (lookup.library ? find_entry(&lookup, process, NULL, &is_present)
			       : place_library(&lookup, process, &address));
}

bool
dynamic_lookup_add(struct process *process, struct store *store, const struct object *generation)
{
	struct lookup lookup;

	return lookup_read(&lookup, process) &&
	       (lookup.library || map_library(&lookup, process, store)) &&
	       start_registry(&lookup, process) && add_entry(&lookup, process, lookup.library) &&
	       add_entry(&lookup, process, generation) &&
	       hooks_install(&lookup.hooks, process, lookup.library);
}
