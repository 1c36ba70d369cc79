#include "ocolos-swap/process/object.h"

#include "lib/base/file.h"
#include "lib/bolt/bolted.h"
#include "lib/bolt/find_original.h"
#include "lib/bolt/generation_note.h"
#include "lib/elf/build.h"
#include "lib/elf/dynsym.h"
#include "lib/elf/eh_frame.h"
#include "lib/elf/recovery_note.h"
#include "lib/proc/executable.h"

struct object *
object_create(pid_t pid, const struct mapping *mapping)
{
	struct object *const object = xcalloc(1, sizeof(*object));

	object->pid = pid;
	object->mapping = *mapping;
	object->mapping.path = xstrdup(mapping->path);
	object->code = (struct address_range){mapping->start, mapping->end};
	return object;
}

static void
program_destroy(struct program *program)
{
	if (program)
		program_deinit(program);
	free(program);
}

void
object_destroy(struct object *object)
{
	if (object->cfi)
		dwarf_cfi_end(object->cfi);
	table_deinit(&object->rules);
	layout_deinit(&object->layout);
	patch_table_deinit(&object->patches);
	vec_deinit(&object->generations);
	program_destroy(object->original);
	vec_deinit(&object->outline.functions); /* Its image is borrowed. */
	image_deinit(&object->own_image);
	free(object->mapping.path);
	free(object);
}

uint64_t
object_export(const struct object *object, const char *name)
{
	const uint64_t address =
		object->image ? dynsym_find_function(object->image, object->bias, name) : 0;

	return address ? address + object->bias : 0;
}

static enum object_role
role_of_library(const struct object *object)
{
	if (object_export(object, "__libc_start_main") ||
	    object_export(object, "pthread_barrier_wait"))
		return OBJECT_LIBC;
	if (object_export(object, "__tls_get_addr"))
		return OBJECT_LOADER;
	if (object_export(object, "ocolos_dl_iterate_phdr"))
		return OBJECT_LOOKUP;
	if (object_export(object, "_Unwind_RaiseException"))
		return OBJECT_UNWINDER;
	return OBJECT_OTHER;
}

/* Of a generation's notes only the build-id is in memory, and its padding tells it from others. */
static bool
is_lost_generation(const struct object *object)
{
	static const uint8_t padding[] = {0x0c, 0x0c, 0x0c, 0x0c};
	const struct bytes id = object->image->build_id;

	return object->is_copy && id.size > sizeof(padding) &&
	       memcmp(id.data + id.size - sizeof(padding), padding, sizeof(padding)) == 0;
}

static void
read_generation(struct object *generation)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};

	generation->role = OBJECT_GENERATION;
	generation->number = generation_number_of(generation->mapping.path);
	generation->has_patches = generation_note_read(&note, generation->image) &&
				  patch_table_read(&generation->patches, generation->image);
	generation->owner_bias = note.executable_bias;
	generation->owner_build_id = note.original_build_id;
}

void
object_set_image(struct object *object, struct image *image, uint64_t bias)
{
	object->own_image = *image;
	*image = (struct image){0};
	object->image = &object->own_image;
	object->bias = bias;
	object->cfi = dwarf_getcfi_elf(object->image->elf);
	if (image_is_generation(object->image) || is_lost_generation(object))
		read_generation(object);
	else if (object->role == OBJECT_OTHER)
		object->role = role_of_library(object);
}

bool
object_open_file(const struct object *object, struct image *ret)
{
	AUTO(close_fd)
	int fd = object->role == OBJECT_PROGRAM && !object->mapping.inode
			 ? proc_open_executable(object->pid)
			 : proc_open_mapped_file(object->pid, &object->mapping);

	if (fd >= 0 && image_open_fd(ret, fd, object_path(object)))
		return true;
	image_deinit(ret);
	return false;
}

bool
object_may_be_swapped(const struct object *object)
{
	return object->role == OBJECT_PROGRAM ||
	       (object->image && object->mapping.inode &&
		(object->role == OBJECT_OTHER || object->role == OBJECT_UNWINDER));
}

/* With no build-id, the note has the hash that stands in for one, or in version 1 nothing. */
static bool
names_build(struct bytes id, const struct image *image)
{
	if (image->build_id.size || !id.size)
		return bytes_equal(id, image->build_id);
	const struct build_id_text identity = build_identity(image);
	return bytes_equal(id,
			   (struct bytes){(const uint8_t *)identity.text, strlen(identity.text)});
}

bool
generation_fits(const struct object *generation, const struct object *object)
{
	return generation->has_patches && object->image && object->role != OBJECT_GENERATION &&
	       generation->owner_bias == object->bias &&
	       names_build(generation->owner_build_id, object->image);
}

/* An editor of binaries leaves the build-id as it was. */
static bool
has_same_code(const struct image *original, const struct image *mapped)
{
	vec_for_each (section, &original->sections) {
		struct bytes code = image_bytes_at(mapped, section->header.sh_addr);

		if (!(section->header.sh_flags & SHF_EXECINSTR))
			continue;
		if (code.size > section->bytes.size)
			code.size = section->bytes.size;
		if (!bytes_equal(code, section->bytes))
			return false;
	}
	return true;
}

static bool
check_original(const struct object *object, const struct image *original)
{
	if (!images_are_same_build(original, object->image))
		return fail("%s (build-id %s) is another build than the %s of process %d (build-id "
			    "%s); start from the file that the process runs",
			    original->path, build_id_text(original->build_id).text,
			    object_path(object), object->pid,
			    build_id_text(object->image->build_id).text);
	return object->is_copy || has_same_code(original, object->image) ||
	       fail("%s has the build-id of %s, but other code; start from the file that process %d "
		    "runs",
		    original->path, object_path(object), object->pid);
}

/* A generation records the path, for tools that run in other directories. */
static void
make_path_absolute(struct image *image)
{
	char *const path = realpath(image->path, NULL);

	if (path) {
		free(image->path);
		image->path = path;
	}
}

static bool
find_original(const struct object *object, const struct image *derived, const char *path,
	      struct program *ret)
{
	struct image image = {0};

	if (image_is_bolted(object->image))
		return fail(
			"process %d was started from %s, which is already BOLTed; start it from "
			"the original",
			object->pid, object_path(object));
	if (!path && !object->is_copy && !image_needs_recovery(object->image))
		return object_open_file(object, &image) && program_init(ret, &image);
	if (path && !original_open(ret, path))
		return false;
	if (!path && !original_find(ret, derived, false))
		return fail_context("%s lacks symbols or relocations", object_path(object));
	make_path_absolute(&ret->image);
	return check_original(object, &ret->image);
}

bool
object_open_original(struct object *object, const struct image *derived, const char *path)
{
	if (object->original)
		return true;
	struct program *const original = xcalloc(1, sizeof(*original));
	if (find_original(object, derived, path, original))
		object->original = original;
	else
		program_destroy(original);
	return object->original != NULL;
}

const struct image *
object_pristine(const struct object *object)
{
	if (!object->is_copy)
		return object->image;
	return object->original ? &object->original->image : NULL;
}

static int
compare_functions(const void *a, const void *b)
{
	return COMPARE(((const struct function *)a)->address,
		       ((const struct function *)b)->address);
}

/*
 * Stands in for the original: the functions that the generation holds, as the unwind table bounds
 * them.  No other can have a frame that is found.
 */
static bool
outline_init(struct program *outline, const struct object *generation)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};
	AUTO(eh_frame_deinit) struct eh_frame frame = {0};
	AUTO(table_deinit) struct table moved = {0};
	const struct image *const image = object_pristine(generation->owner);

	if (!image || !generation_note_read(&note, generation->image) ||
	    !eh_frame_read(&frame, image))
		return false;
	vec_for_each (fragment, &note.fragments)
		(void)table_get(&moved, uint64_t, &fragment->original);
	outline->image = *image;
	vec_for_each (function, &frame.functions)
		if (function->size && table_find(&moved, &function->start.value))
			vec_push(&outline->functions,
				 (struct function){.address = function->start.value,
						   .size = function->size,
						   .extent = function->size,
						   .name = ""});
	vec_sort(&outline->functions, compare_functions);
	return true;
}

bool
generation_read_layout(struct object *generation)
{
	struct image image = {0};

	if (generation->layout_state == LAYOUT_UNREAD) {
		const bool read =
			generation->owner && outline_init(&generation->outline, generation) &&
			object_open_file(generation, &image) &&
			layout_init(&generation->layout, &image, &generation->outline, false);

		generation->layout_state = read ? LAYOUT_READ : LAYOUT_UNREADABLE;
	}
	return generation->layout_state == LAYOUT_READ;
}
