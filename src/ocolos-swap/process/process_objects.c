/* Finds the objects of a process among its mappings. */
#include <sys/param.h>

#include "lib/base/file.h"
#include "lib/elf/build.h"
#include "ocolos-swap/process/process.h"

enum { MAX_COPIED_IMAGE = 64 << 20 };

static bool
same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

static bool
still_has(const struct maps *maps, const struct mapping *mapping)
{
	const struct mapping *const now = maps_find_containing(maps, mapping->start);

	return now && now->start == mapping->start && now->end == mapping->end &&
	       now->offset == mapping->offset && same_file(now, mapping);
}

/* From the start of an image's first page of code to the end of its last. */
static struct address_range
code_of(const struct image *image, uint64_t bias)
{
	struct address_range code = {UINT64_MAX, 0};

	vec_for_each (segment, &image->segments) {
		if (!segment_is_code(segment))
			continue;
		code.start = MIN(code.start, (segment->p_vaddr + bias) / PAGE_BYTES * PAGE_BYTES);
		code.end = MAX(code.end, roundup(segment->p_vaddr + segment->p_memsz + bias,
						 (uint64_t)PAGE_BYTES));
	}
	return code;
}

/* Pieces together the vDSO, or a library that an upgrade has taken off the disk. */
static bool
copy_image(const struct process *process, const struct mapping *code, struct image *ret)
{
	struct buffer copy = {0};

	vec_for_each (mapping, &process->maps) {
		const uint64_t size = mapping->end - mapping->start, end = mapping->offset + size;

		if (!same_file(mapping, code) || !(mapping->protection & PROT_READ) ||
		    end > MAX_COPIED_IMAGE)
			continue;
		if (end > copy.size)
			buffer_extend(&copy, end - copy.size);
		if (!process_read(process, mapping->start, copy.data + mapping->offset, size))
			break;
	}
	if (copy.size < sizeof(Elf64_Ehdr)) {
		buffer_deinit(&copy);
		return false;
	}
	if (code->inode) {
		Elf64_Ehdr *const header = (void *)copy.data;

		header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	}
	return image_adopt(ret, copy.data, copy.size, code->path);
}

/* Some servers move their text to anonymous huge pages.  The file's headers stay just below it. */
static const struct mapping *
file_mapping_of(const struct process *process, const struct mapping *code)
{
	if (*code->path || code == process->maps.items)
		return code;
	const struct mapping *const below = code - 1;
	return below->inode && !below->offset && below->end == code->start &&
			       !(below->protection & PROT_EXEC)
		       ? below
		       : code;
}

static void
find_image(const struct process *process, struct object *object, const struct mapping *code)
{
	AUTO(image_deinit) struct image image = {0};
	const struct mapping *const file = &object->mapping;
	uint64_t bias;

	if (!file->inode && strcmp(file->path, "[vdso]") != 0)
		return;
	object->is_copy = !file->inode || !object_open_file(object, &image);
	if ((!object->is_copy || copy_image(process, file, &image)) &&
	    image_bias_of_mapping(&image, code->start, code->end - code->start,
				  file->offset + (code->start - file->start), &bias))
		object_set_image(object, &image, bias);
}

/* `code` is the object's first executable mapping.  More may follow, as after an mprotect(2). */
static struct object *
discover(const struct process *process, const struct mapping *code)
{
	struct object *const object = object_create(process->pid, file_mapping_of(process, code));

	object->code = (struct address_range){code->start, code->end};
	find_image(process, object, code);

	const uint64_t end = object->image ? code_of(object->image, object->bias).end : 0;
	for (const struct mapping *next = code + 1;
	     next <= &vec_last(&process->maps) && next->start == object->code.end &&
	     next->end <= end && (next->protection & PROT_EXEC);
	     next++)
		object->code.end = next->end;
	return object;
}

static struct object *
object_for(const struct process *process, const struct mapping *code)
{
	struct object *const executable = process->executable;
	struct object *const known = object_containing(process, code->start);

	if (code->start < executable->code.end && executable->code.start < code->end)
		return executable;
	return known && still_has(&process->maps, &known->mapping) ? known
								   : discover(process, code);
}

static int
compare_numbers(const void *a, const void *b)
{
	return COMPARE((*(struct object *const *)a)->number, (*(struct object *const *)b)->number);
}

static void
adopt_generations(struct object *object, const struct object_list *generations)
{
	object->generations.count = 0;
	vec_for_each (generation, generations) {
		if (!generation_fits(*generation, object))
			continue;
		(*generation)->owner = object;
		vec_push(&object->generations, *generation);
	}
}

static void
link_generations(const struct process *process)
{
	AUTO_FREE struct object_list generations = {0};

	vec_for_each (object, &process->objects) {
		(*object)->owner = NULL;
		if ((*object)->role == OBJECT_GENERATION)
			vec_push(&generations, *object);
	}
	vec_sort(&generations, compare_numbers);
	vec_for_each (object, &process->objects)
		adopt_generations(*object, &generations);
}

bool
objects_update(struct process *process)
{
	struct object_list fresh = {0};

	if (!maps_read_process(&process->maps, process->pid))
		return false;
	process->executable->code = code_of(process->executable->image, process->executable->bias);
	vec_for_each (mapping, &process->maps)
		if ((mapping->protection & PROT_EXEC) &&
		    (!fresh.count || mapping->start >= vec_last(&fresh)->code.end))
			vec_push(&fresh, object_for(process, mapping));

	AUTO_FREE struct object_list old = process->objects;
	process->objects = fresh;
	vec_for_each (object, &old)
		if (object_containing(process, (*object)->code.start) != *object)
			vec_push(&process->departed, *object);
	link_generations(process);
	return true;
}

struct object *
object_containing(const struct process *process, uint64_t address)
{
	struct object *const *const objects = process->objects.items;
	size_t low = 0, high = process->objects.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (address < objects[middle]->code.start)
			high = middle;
		else if (address >= objects[middle]->code.end)
			low = middle + 1;
		else
			return objects[middle];
	}
	return NULL;
}

/* The run-time address of the object's build-id, or 0. */
static uint64_t
build_id_address(const struct object *object)
{
	const struct image *const image = object->image;

	if (!image || !image->build_id.size)
		return 0;
	const uint64_t offset = (uint64_t)(image->build_id.data - image->file.data);
	vec_for_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
			return object->bias + segment->p_vaddr + (offset - segment->p_offset);
	return 0;
}

/* Threads are held during this, and the maps of a process with a thousand are slow to read. */
bool
object_is_mapped(const struct process *process, const struct object *object)
{
	AUTO(maps_deinit) struct maps maps = {0};
	const uint64_t address = build_id_address(object);

	if (object == process->executable)
		return true;
	if (!address)
		return maps_read_process(&maps, process->pid) && still_has(&maps, &object->mapping);

	const struct bytes id = object->image->build_id;
	AUTO_FREE uint8_t *live = xmalloc(id.size);
	return process_read(process, address, live, id.size) && memcmp(live, id.data, id.size) == 0;
}
