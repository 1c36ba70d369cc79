/*
 * ocolos-lookup.so, which runs inside the target.
 *
 * The dynamic linker knows nothing of generations, so these functions stand in front of those by
 * which a program asks it about addresses, and add the generations to its answers.  They take no
 * lock, write only to their callers' results and call nothing else, so they are as safe in a signal
 * handler or after a fork as the functions that they wrap.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#include "ocolos-swap/load/lookup/registry.h"

#define EXPORT __attribute__((visibility("default")))

extern const struct registry registry __attribute__((visibility("hidden")));

/* A struct generation_fragment, as it lies in the note. */
struct fragment {
	uint64_t address, size, original;
} __attribute__((packed));

/* The start of glibc's struct dl_find_object. */
struct found_object {
	uint64_t flags, start, end;
	const void *link;
	uint64_t eh_frame_header;
};

typedef int callback_function(struct dl_phdr_info *, size_t, void *);
typedef int describe_function(const void *, Dl_info *, const void **link, const void **symbol);

EXPORT int ocolos_dl_iterate_phdr(callback_function *callback, void *data);
EXPORT int ocolos_dl_find_object(const void *address, struct found_object *ret);
EXPORT describe_function ocolos_dl_addr;
EXPORT int ocolos_dladdr(const void *address, Dl_info *info);

#define ORIGINAL(hook, function) ((__typeof__(&(function)))registry.trampolines[hook])

#define for_each_entry(entry)                                                                      \
	for (const struct registry_entry *entry = (const void *)(&registry + 1);                   \
	     __atomic_load_n(&(entry)->is_ready, __ATOMIC_ACQUIRE);                                \
	     (entry) = (const void *)((const char *)(entry) + (entry)->size))

static const struct registry_entry *
entry_containing(const void *address)
{
	for_each_entry(entry) if ((uint64_t)address >= entry->start &&
				  (uint64_t)address < entry->end) return entry;
	return NULL;
}

struct iteration {
	callback_function *callback;
	void *data;
	uint64_t entry_count;
	bool is_past_program;
};

/* Generations are listed from within the original, since unwinders rely on the lock it holds. */
static int
report_object(struct dl_phdr_info *object, size_t size, void *data)
{
	struct iteration *const iteration = data;

	object->dlpi_adds += iteration->entry_count;
	int result = iteration->callback(object, size, iteration->data);
	if (iteration->is_past_program)
		return result;
	iteration->is_past_program = true;
	for_each_entry(entry)
	{
		if (result)
			break;
		struct dl_phdr_info generation = {
			.dlpi_addr = entry->link.bias,
			.dlpi_name = entry->path,
			.dlpi_phdr = (const Elf64_Phdr *)entry->segments,
			.dlpi_phnum = (Elf64_Half)entry->segment_count,
			.dlpi_adds = object->dlpi_adds,
			.dlpi_subs = object->dlpi_subs,
		};
		result = iteration->callback(&generation, sizeof(generation), iteration->data);
	}
	return result;
}

int
ocolos_dl_iterate_phdr(callback_function *callback, void *data)
{
	struct iteration iteration = {callback, data};

	for_each_entry(entry) iteration.entry_count++;
	return ORIGINAL(HOOK_ITERATE_PHDR, ocolos_dl_iterate_phdr)(report_object, &iteration);
}

int
ocolos_dl_find_object(const void *address, struct found_object *ret)
{
	if (ORIGINAL(HOOK_FIND_OBJECT, ocolos_dl_find_object)(address, ret) == 0)
		return 0;
	const struct registry_entry *const entry = entry_containing(address);
	if (!entry)
		return -1;
	*ret = (struct found_object){0, entry->start, entry->end, &entry->link,
				     entry->eh_frame_header};
	return 0;
}

static const struct fragment *
fragment_containing(const struct registry_entry *entry, uint64_t address)
{
	const struct fragment *const fragments = (const void *)entry->fragments;

	for (uint64_t i = 0; i < entry->fragment_count; i++)
		if (address - fragments[i].address < fragments[i].size)
			return &fragments[i];
	return NULL;
}

/* New code has the name that its original has, which may be none. */
static int
describe(enum hook hook, const void *address, Dl_info *info, const void **link, const void **symbol)
{
	const struct registry_entry *const entry = entry_containing(address);

	if (!entry)
		return ORIGINAL(hook, ocolos_dl_addr)(address, info, link, symbol);
	const struct fragment *const fragment = fragment_containing(entry, (uint64_t)address);
	*info = (Dl_info){0};
	if (symbol)
		*symbol = NULL;
	if (fragment) {
		const void *const original = (const void *)(fragment->original + entry->owner_bias);

		if (ORIGINAL(hook, ocolos_dl_addr)(original, info, link, symbol) && info->dli_saddr)
			info->dli_saddr = (void *)fragment->address;
	}
	info->dli_fname = entry->path;
	info->dli_fbase = (void *)entry->start;
	if (link)
		*link = &entry->link;
	return 1;
}

/* What dladdr(), dladdr1() and backtrace_symbols() call in glibc. */
int
ocolos_dl_addr(const void *address, Dl_info *info, const void **link, const void **symbol)
{
	return describe(HOOK_DL_ADDR, address, info, link, symbol);
}

int
ocolos_dladdr(const void *address, Dl_info *info)
{
	return describe(HOOK_DLADDR, address, info, NULL, NULL);
}
