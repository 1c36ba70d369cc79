#include "ocolos-swap/process/object.h"

#include "lib/base/file.h"
#include "lib/bolt/generation_note.h"

enum { MAX_COPIED_IMAGE = 64 << 20 };

static struct cursor
dynamic_table(const struct object *object, int64_t tag)
{
	uint64_t address = 0;

	if (!image_dynamic(object->image, tag, &address))
		return (struct cursor){.bad = true};
	/* In a copy of the process's memory, the dynamic linker has added the bias. */
	if (address >= object->bias)
		address -= object->bias;
	return cursor_over(image_bytes_at(object->image, address));
}

static bool
is_definition_of(const struct object *object, uint64_t index, const char *name, uint64_t *ret)
{
	struct cursor symbols = dynamic_table(object, DT_SYMTAB);
	struct cursor strings = dynamic_table(object, DT_STRTAB);
	Elf64_Sym symbol;

	cursor_seek(&symbols, index * sizeof(symbol));
	const struct bytes bytes = cursor_bytes(&symbols, sizeof(symbol));
	if (!bytes.data)
		return false;
	memcpy(&symbol, bytes.data, sizeof(symbol));
	cursor_seek(&strings, symbol.st_name);
	*ret = symbol.st_value + object->bias;
	return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
	       strcmp(cursor_string(&strings), name) == 0;
}

/* By way of the hash table, since a copy from memory has no sections. */
uint64_t
object_export(const struct object *object, const char *name)
{
	if (!object->image)
		return 0;
	struct cursor table = dynamic_table(object, DT_GNU_HASH);
	const uint64_t buckets = cursor_u32(&table), first = cursor_u32(&table);
	const uint64_t buckets_at = 4 * sizeof(uint32_t) + cursor_u32(&table) * sizeof(uint64_t);

	if (!buckets)
		return 0;
	cursor_seek(&table, buckets_at + elf_gnu_hash(name) % buckets * sizeof(uint32_t));
	uint64_t index = cursor_u32(&table), address;
	if (index < first || !index)
		return 0;
	cursor_seek(&table, buckets_at + (buckets + index - first) * sizeof(uint32_t));
	do {
		if (is_definition_of(object, index++, name, &address))
			return address;
	} while (!(cursor_u32(&table) & 1) && !table.bad);
	return 0;
}

static bool
same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && strcmp(a->path, b->path) == 0;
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

static bool
open_image(const struct process *process, const struct mapping *mapping, struct image *ret)
{
	AUTO(close_fd) int fd = proc_open_mapped_file(process->live_tid, mapping);

	if (fd >= 0 && image_open_fd(ret, fd, mapping->path))
		return true;
	image_deinit(ret);
	*ret = (struct image){0};
	return false;
}

static bool
find_image(const struct process *process, struct object *object)
{
	const struct mapping *const mapping = &object->mapping;

	if (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0)
		return false;
	if (!(mapping->inode && open_image(process, mapping, &object->own_image)) &&
	    !copy_image(process, mapping, &object->own_image))
		return false;
	vec_for_each (segment, &object->own_image.segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    mapping->offset >= segment->p_offset + segment->p_filesz)
			continue;
		object->bias =
			mapping->start - mapping->offset - (segment->p_vaddr - segment->p_offset);
		object->image = &object->own_image;
		return true;
	}
	return false;
}

static enum object_role
role_of_library(const struct object *object)
{
	if (object_export(object, "__libc_start_main") ||
	    object_export(object, "pthread_barrier_wait"))
		return OBJECT_LIBC;
	if (object_export(object, "__tls_get_addr"))
		return OBJECT_LOADER;
	if (object_export(object, "malloc"))
		return OBJECT_ALLOCATOR;
	if (object_export(object, "_Unwind_RaiseException"))
		return OBJECT_UNWINDER;
	return OBJECT_OTHER;
}

/* By address, since some servers move their own text to anonymous huge pages. */
static bool
is_program_text(const struct process *process, const struct mapping *mapping)
{
	vec_for_each (segment, &process->program.image.segments) {
		const uint64_t start = segment->p_vaddr + process->bias;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    mapping->start < start + segment->p_memsz && start < mapping->end)
			return true;
	}
	return false;
}

static struct object *
object_create(const struct process *process, const struct mapping *mapping)
{
	struct object *const object = xcalloc(1, sizeof(*object));

	object->mapping = *mapping;
	object->mapping.path = xstrdup(mapping->path);
	if (is_program_text(process, mapping)) {
		object->role = OBJECT_PROGRAM;
		object->image = &process->program.image;
		object->bias = process->bias;
	} else if (find_image(process, object)) {
		object->role = role_of_library(object);
	}
	if (object->role == OBJECT_OTHER &&
	    (object->number = generation_number_of(mapping->path))) {
		object->role = OBJECT_GENERATION;
		object->has_patches =
			object->image && patch_table_read(&object->patches, object->image);
	}
	if (object->image)
		object->cfi = dwarf_getcfi_elf(object->image->elf);
	return object;
}

static void
object_destroy(struct object *object)
{
	if (!object)
		return;
	if (object->cfi)
		dwarf_cfi_end(object->cfi);
	table_deinit(&object->rules);
	layout_deinit(&object->layout);
	patch_table_deinit(&object->patches);
	image_deinit(&object->own_image);
	free(object->mapping.path);
	free(object);
}

/* Takes the object for this mapping out of the target's list, or makes one. */
static struct object *
take_object(struct process *process, const struct mapping *mapping)
{
	vec_for_each (slot, &process->objects) {
		struct object *const object = *slot;

		if (object && object->mapping.start == mapping->start &&
		    object->mapping.end == mapping->end && same_file(&object->mapping, mapping)) {
			*slot = NULL;
			return object;
		}
	}
	return object_create(process, mapping);
}

bool
objects_update(struct process *process)
{
	__typeof__(process->objects) fresh = {0};

	if (!maps_read_process(&process->maps, process->pid))
		return false;
	vec_for_each (mapping, &process->maps)
		if (mapping->protection & PROT_EXEC)
			vec_push(&fresh, take_object(process, mapping));
	objects_deinit(process);
	process->objects = fresh;
	return true;
}

void
objects_deinit(struct process *process)
{
	vec_for_each (object, &process->objects)
		object_destroy(*object);
	vec_deinit(&process->objects);
}

struct object *
object_containing(const struct process *process, uint64_t address)
{
	struct object *const *const objects = process->objects.items;
	size_t low = 0, high = process->objects.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (address < objects[middle]->mapping.start)
			high = middle;
		else if (address >= objects[middle]->mapping.end)
			low = middle + 1;
		else
			return objects[middle];
	}
	return NULL;
}

bool
object_read_layout(const struct process *process, struct object *object)
{
	struct image image = {0};

	if (object->layout_state == LAYOUT_UNREAD) {
		const bool read = object->has_patches &&
				  open_image(process, &object->mapping, &image) &&
				  layout_init(&object->layout, &image, &process->program, false);

		object->layout_state = read ? LAYOUT_READ : LAYOUT_UNREADABLE;
	}
	return object->layout_state == LAYOUT_READ;
}

const struct function *
object_function(const struct process *process, const struct object *object, uint64_t address)
{
	if (object && object->role == OBJECT_PROGRAM)
		return function_containing(&process->program, address - object->bias);
	if (!object || object->layout_state != LAYOUT_READ)
		return NULL;
	const struct fragment *const fragment =
		fragment_containing(&object->layout, address - object->bias);
	return fragment ? fragment->function : NULL;
}
