#include "ocolos-swap/load/load.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/bolt/generation_note.h"
#include "lib/generation/generation_file.h"
#include "lib/generation/write_elf.h"
#include "ocolos-swap/load/huge_pages.h"
#include "ocolos-swap/load/lookup/dynamic.h"
#include "ocolos-swap/load/lookup/static.h"
#include "ocolos-swap/load/map_file.h"
#include "ocolos-swap/load/ration.h"
#include "ocolos-swap/load/sandbox.h"
#include "ocolos-swap/load/store_trim.h"

struct load {
	struct process *process;
	struct object *object;
	const struct image *bolted;
	const struct load_options *options;
	struct store store;
	struct generation_source source;
	char *key; /* of the files that would serve as they are: the source, and the load bias */

	/* The source: one of these three. */
	struct object *loaded;
	bool is_shared;
	struct buffer file;

	uint64_t address, size;
	struct generation generation; /* once a file has had to be made */
};

static void
load_deinit(struct load *load)
{
	store_deinit(&load->store);
	free(load->key);
	buffer_deinit(&load->file);
	generation_deinit(&load->generation);
}

static bool
check_lookup(const struct process *process)
{
	return process_is_static(process) ? static_lookup_check(process)
					  : dynamic_lookup_check(process);
}

static bool
check_confinement(struct process *process, bool must_pass, const struct load_options *options)
{
	return confinement_check(process, must_pass ? INTRUSION_PASS : INTRUSION_MAP,
				 options->ignore_seccomp);
}

static bool
check_means(struct process *process, struct store *store, const struct load_options *options)
{
	return store_open(store, process, options->store) && check_lookup(process) &&
	       check_confinement(process, !store->is_reachable, options);
}

/* Adds the recorded failure to the text, unless the check passed. */
static bool
collect(char **obstacles, bool passed)
{
	AUTO_FREE char *earlier = passed ? NULL : *obstacles;

	if (!passed)
		*obstacles = earlier ? xasprintf("%s; also, %s", earlier, failure())
				     : xstrdup(failure());
	return passed;
}

bool
load_check_process(struct process *process, const struct load_options *options)
{
	AUTO(store_deinit) struct store store = STORE_INIT;
	AUTO_FREE char *obstacles = NULL;
	const bool has_store = collect(&obstacles, store_open(&store, process, options->store));

	if (has_store) {
		collect(&obstacles, store_check_room(&store, 0));
		collect(&obstacles, map_file_check(process, &store, 0));
	}
	collect(&obstacles, check_lookup(process));
	collect(&obstacles, check_confinement(process, has_store && !store.is_reachable, options));
	return !obstacles || fail("%s", obstacles);
}

static struct build_id_text
name_of_source(const struct load *load)
{
	return build_id_text((struct bytes){load->source.hash, sizeof(load->source.hash)});
}

static bool
load_init(struct load *load)
{
	if (load->object != load->process->executable && process_is_static(load->process))
		return fail_as(FAILURE_UNSUPPORTED,
			       "%s was loaded by a static program; swap only the program itself",
			       object_path(load->object));
	load->source = generation_source(load->bolted, object_pristine(load->object),
					 load->options->huge_pages);
	load->key = xasprintf("%s-%" PRIx64, name_of_source(load).text, load->object->bias);
	return true;
}

/* perf and debuggers could not name one whose file is gone. */
static struct object *
find_loaded(const struct load *load)
{
	vec_for_each (generation, &load->object->generations)
		if (!(*generation)->mapping.deleted &&
		    generation_is_from((*generation)->image, load->source))
			return *generation;
	return NULL;
}

static bool
place(struct load *load, uint64_t lowest, uint64_t highest)
{
	struct address_request request = {
		.size = load->size,
		.alignment = load->options->huge_pages ? HUGE_PAGE_BYTES : PAGE_BYTES,
		.lowest = lowest,
		.highest = highest,
		.near = load->object->code.start,
	};

	if (process_is_static(load->process))
		static_lookup_narrow(load->process, &request);
	return address_find(load->process, &request, &load->address);
}

static bool
take_shared(const struct image *file, uint64_t address, void *context)
{
	struct load *const load = context;

	load->size = generation_file_mapped_size(file);
	return load->size && place(load, address, address) &&
	       generation_is_from(file, load->source) && generation_file_is_whole(file);
}

/* A restarted process has another load address, and need not wait for the analysis. */
static bool
take_shifted(const struct image *file, uint64_t address, void *context)
{
	struct load *const load = context;
	AUTO(generation_note_deinit) struct generation_note note = {0};

	if (!generation_note_read(&note, file))
		return false;

	const uint64_t distance = load->object->bias - note.executable_bias;
	return take_shared(file, address + distance, load) &&
	       generation_file_shift(file, distance, &load->file);
}

static bool
build(struct load *load)
{
	struct generation *const generation = &load->generation;
	const bool huge = load->options->huge_pages;
	uint64_t lowest, highest;

	if (!generation->relocation &&
	    (!object_open_original(load->object, load->bolted, load->options->original) ||
	     !generation_open(generation, load->object->original, load->bolted->path)))
		return false;
	/* The analysis may have taken seconds. */
	if (!objects_update(load->process))
		return false;
	generation_reach(generation, load->object->bias, &lowest, &highest);
	load->size = generation_mapped_size(generation, huge);
	load->file.size = 0;
	return place(load, lowest, highest) &&
	       generation_build(generation,
				&(struct placement){load->object->bias, load->address, huge},
				&load->file);
}

static bool
make_file(struct load *load)
{
	return (store_find_shared(&load->store, name_of_source(load).text, take_shifted, load) ||
		build(load)) &&
	       store_check_room(&load->store, load->file.size);
}

static bool
choose_source(struct load *load)
{
	load->size = 0;
	load->loaded = find_loaded(load);
	if (load->loaded)
		return true;
	load->is_shared = store_find_shared(&load->store, load->key, take_shared, load);
	return (load->is_shared || make_file(load)) &&
	       map_file_check(load->process, &load->store, load->size);
}

bool
load_check(struct process *process, struct object *object, const struct image *bolted,
	   const struct load_options *options)
{
	AUTO(load_deinit) struct load load = {process, object, bolted, options, STORE_INIT};

	return load_init(&load) && check_means(process, &load.store, options) &&
	       choose_source(&load);
}

static bool
store_file(struct load *load, const char *name)
{
	struct store *const store = &load->store;

	if (load->is_shared)
		return store_link(store, load->key, load->address, name);
	if (!store_trim(store->root_fd, load->file.size, TRIM_REMOVE) ||
	    !store_add(store, name, buffer_bytes(&load->file), 0))
		return false;
	store_share(store, name, load->key, load->address);
	if (load->options->huge_pages &&
	    !huge_pages_prepare(store->fd, name, load->size - PAGE_BYTES))
		say("warning: %s", failure());
	return true;
}

/* Makes sure that the process has what was meant, where it was meant. */
static bool
map_generation(struct load *load)
{
	struct process *const process = load->process;
	AUTO_FREE char *name = store_unused_name(&load->store, process, load->object);

	if (!store_file(load, name) || !map_file(process, &load->store, name, load->address,
						 load->size, PROT_READ | PROT_EXEC))
		return false;
	load->loaded = object_containing(process, load->address);
	return (load->loaded && load->loaded->has_patches && !load->loaded->bias &&
		generation_is_from(load->loaded->image, load->source)) ||
	       fail("process %d did not map %s at its address", process->pid, name);
}

/* A killed swap may have stopped anywhere, so each step does what it finds undone. */
static bool
attempt(struct load *load)
{
	return choose_source(load) && (load->loaded || map_generation(load)) &&
	       (process_is_static(load->process)
			? static_lookup_update(load->process, &load->store)
			: dynamic_lookup_add(load->process, &load->store, load->loaded));
}

bool
load_generation(struct process *process, struct object *object, const struct image *bolted,
		const struct load_options *options, struct object **ret)
{
	AUTO(load_deinit) struct load load = {process, object, bolted, options, STORE_INIT};

	if (!load_init(&load) || !check_means(process, &load.store, options))
		return false;
	/* The target may map something at the chosen address before our file gets there. */
	for (const uint64_t deadline = clock_now() + process->timeout; !attempt(&load);)
		if (failure_kind() != FAILURE_BUSY || clock_now() >= deadline)
			return false;
	ration_entries(process, load.loaded);
	*ret = load.loaded;
	return true;
}
