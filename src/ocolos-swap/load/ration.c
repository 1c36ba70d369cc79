#include "ocolos-swap/load/ration.h"

#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/proc/executable.h"

enum { MANY_WORKERS = 8, RATION_PAGES = 128 };

/* The store has a link to the file for each process that has loaded it, and one more. */
static bool
is_one_of_many(const struct process *process, const struct object *generation)
{
	AUTO(close_fd) int fd = proc_open_mapped_file(process->live_tid, &generation->mapping);
	struct proc_stat parent;
	struct stat file;

	return fstat(fd, &file) == 0 && file.st_nlink > MANY_WORKERS + 1 &&
	       proc_read_stat(process->stat.parent, process->stat.parent, &parent) &&
	       parent.start_stack == process->stat.start_stack;
}

static int
compare_targets(const void *a, const void *b)
{
	return COMPARE(((const struct patch_site *)a)->target,
		       ((const struct patch_site *)b)->target);
}

struct ration {
	const struct object *owner;
	uint8_t *states;     /* of its pages of text */
	struct table chosen; /* the numbers of some of those */
};

static void
ration_deinit(struct ration *ration)
{
	free(ration->states);
	table_deinit(&ration->chosen);
}

static uint64_t
page_number(const struct ration *ration, const struct patch_site *entry)
{
	return (entry->address + ration->owner->bias - ration->owner->code.start) / PAGE_BYTES;
}

static void
choose_page(struct ration *ration, const struct patch_site *entry)
{
	const uint64_t page = page_number(ration, entry);

	(void)table_get(&ration->chosen, uint64_t, &page);
}

/* Those of all roots, and then those of the hottest functions, which BOLT puts first. */
static void
choose_pages(struct ration *ration, const struct patch_table *patches)
{
	AUTO_VEC(struct patch_site) by_heat = {0};

	vec_for_each (root, &patches->roots)
		choose_page(ration, root);
	vec_for_each (entry, &patches->entries)
		vec_push(&by_heat, *entry);
	vec_sort(&by_heat, compare_targets);
	vec_for_each (entry, &by_heat)
		if (ration->chosen.count < RATION_PAGES)
			choose_page(ration, entry);
}

/* A page that has been copied already costs nothing more. */
static bool
is_afforded(const struct ration *ration, const struct patch_site *entry)
{
	const struct address_range code = ration->owner->code;
	const uint64_t page = page_number(ration, entry);

	return page >= (code.end - code.start) / PAGE_BYTES || table_find(&ration->chosen, &page) ||
	       ration->states[page] == PAGE_PRIVATE;
}

void
ration_entries(const struct process *process, struct object *generation)
{
	AUTO(ration_deinit) struct ration ration = {.owner = generation->owner};
	struct patch_table *const patches = &generation->patches;
	size_t kept = 0;

	if (ration.owner && is_one_of_many(process, generation))
		ration.states = process_page_states(process, ration.owner->code.start,
						    ration.owner->code.end);
	if (!ration.states)
		return;
	choose_pages(&ration, patches);
	vec_for_each (entry, &patches->entries)
		if (is_afforded(&ration, entry))
			patches->entries.items[kept++] = *entry;
	patches->entries.count = kept;
}
