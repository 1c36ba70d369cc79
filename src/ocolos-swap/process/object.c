#include "ocolos-swap/module.h"

#include "lib/generation_note.h"

enum { MAX_COPIED_IMAGE = 64 << 20 };

static struct cursor
dynamic_table(const struct module *module, int64_t tag)
{
	uint64_t address = 0;

	if (!image_dynamic(module->image, tag, &address))
		return (struct cursor){.bad = true};
	/* In a copy of the process's memory, the dynamic linker has added the bias. */
	if (address >= module->bias)
		address -= module->bias;
	return cursor_over(image_bytes_at(module->image, address));
}

static bool
is_definition_of(const struct module *module, uint64_t index, const char *name, uint64_t *ret)
{
	struct cursor symbols = dynamic_table(module, DT_SYMTAB);
	struct cursor strings = dynamic_table(module, DT_STRTAB);
	Elf64_Sym symbol;

	cursor_seek(&symbols, index * sizeof(symbol));
	const struct bytes bytes = cursor_bytes(&symbols, sizeof(symbol));
	if (!bytes.data)
		return false;
	memcpy(&symbol, bytes.data, sizeof(symbol));
	cursor_seek(&strings, symbol.st_name);
	*ret = symbol.st_value + module->bias;
	return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
	       strcmp(cursor_string(&strings), name) == 0;
}

/* By way of the hash table, since a copy from memory has no sections. */
uint64_t
module_export(const struct module *module, const char *name)
{
	if (!module->image)
		return 0;
	struct cursor table = dynamic_table(module, DT_GNU_HASH);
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
		if (is_definition_of(module, index++, name, &address))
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
copy_image(const struct target *target, const struct mapping *code, struct image *ret)
{
	struct buffer copy = {0};

	vec_for_each (mapping, &target->maps) {
		const uint64_t size = mapping->end - mapping->start, end = mapping->offset + size;

		if (!same_file(mapping, code) || !(mapping->protection & PROT_READ) ||
		    end > MAX_COPIED_IMAGE)
			continue;
		if (end > copy.size)
			buffer_extend(&copy, end - copy.size);
		if (!target_read(target, mapping->start, copy.data + mapping->offset, size))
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
open_image(const struct target *target, const struct mapping *mapping, struct image *ret)
{
	AUTO(close_fd) int fd = proc_open_mapped_file(target->live_tid, mapping);

	if (fd >= 0 && image_open_fd(ret, fd, mapping->path))
		return true;
	image_deinit(ret);
	*ret = (struct image){0};
	return false;
}

static bool
find_image(const struct target *target, struct module *module)
{
	const struct mapping *const mapping = &module->mapping;

	if (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0)
		return false;
	if (!(mapping->inode && open_image(target, mapping, &module->own_image)) &&
	    !copy_image(target, mapping, &module->own_image))
		return false;
	vec_for_each (segment, &module->own_image.segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    mapping->offset >= segment->p_offset + segment->p_filesz)
			continue;
		module->bias =
			mapping->start - mapping->offset - (segment->p_vaddr - segment->p_offset);
		module->image = &module->own_image;
		return true;
	}
	return false;
}

static enum module_role
role_of_library(const struct module *module)
{
	if (module_export(module, "__libc_start_main") ||
	    module_export(module, "pthread_barrier_wait"))
		return MODULE_LIBC;
	if (module_export(module, "__tls_get_addr"))
		return MODULE_LOADER;
	if (module_export(module, "malloc"))
		return MODULE_ALLOCATOR;
	if (module_export(module, "_Unwind_RaiseException"))
		return MODULE_UNWINDER;
	return MODULE_OTHER;
}

/* By address, since some servers move their own text to anonymous huge pages. */
static bool
is_program_text(const struct target *target, const struct mapping *mapping)
{
	vec_for_each (segment, &target->program.image.segments) {
		const uint64_t start = segment->p_vaddr + target->bias;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    mapping->start < start + segment->p_memsz && start < mapping->end)
			return true;
	}
	return false;
}

static struct module *
module_create(const struct target *target, const struct mapping *mapping)
{
	struct module *const module = xcalloc(1, sizeof(*module));

	module->mapping = *mapping;
	module->mapping.path = xstrdup(mapping->path);
	if (is_program_text(target, mapping)) {
		module->role = MODULE_PROGRAM;
		module->image = &target->program.image;
		module->bias = target->bias;
	} else if (find_image(target, module)) {
		module->role = role_of_library(module);
	}
	if (module->role == MODULE_OTHER &&
	    (module->number = generation_number_of(mapping->path))) {
		module->role = MODULE_GENERATION;
		module->has_plan = module->image && plan_read(&module->plan, module->image);
	}
	if (module->image)
		module->cfi = dwarf_getcfi_elf(module->image->elf);
	return module;
}

static void
module_destroy(struct module *module)
{
	if (!module)
		return;
	if (module->cfi)
		dwarf_cfi_end(module->cfi);
	table_deinit(&module->rules);
	layout_deinit(&module->layout);
	plan_deinit(&module->plan);
	image_deinit(&module->own_image);
	free(module->mapping.path);
	free(module);
}

/* Takes the module for this mapping out of the target's list, or makes one. */
static struct module *
take_module(struct target *target, const struct mapping *mapping)
{
	vec_for_each (slot, &target->modules) {
		struct module *const module = *slot;

		if (module && module->mapping.start == mapping->start &&
		    module->mapping.end == mapping->end && same_file(&module->mapping, mapping)) {
			*slot = NULL;
			return module;
		}
	}
	return module_create(target, mapping);
}

bool
modules_update(struct target *target)
{
	__typeof__(target->modules) fresh = {0};

	if (!maps_read_process(&target->maps, target->pid))
		return false;
	vec_for_each (mapping, &target->maps)
		if (mapping->protection & PROT_EXEC)
			vec_push(&fresh, take_module(target, mapping));
	modules_deinit(target);
	target->modules = fresh;
	return true;
}

void
modules_deinit(struct target *target)
{
	vec_for_each (module, &target->modules)
		module_destroy(*module);
	vec_deinit(&target->modules);
}

struct module *
module_containing(const struct target *target, uint64_t address)
{
	struct module *const *const modules = target->modules.items;
	size_t low = 0, high = target->modules.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (address < modules[middle]->mapping.start)
			high = middle;
		else if (address >= modules[middle]->mapping.end)
			low = middle + 1;
		else
			return modules[middle];
	}
	return NULL;
}

bool
module_read_layout(const struct target *target, struct module *module)
{
	struct image image = {0};

	if (module->layout_state == LAYOUT_UNREAD) {
		const bool read = module->has_plan &&
				  open_image(target, &module->mapping, &image) &&
				  layout_init(&module->layout, &image, &target->program, false);

		module->layout_state = read ? LAYOUT_READ : LAYOUT_UNREADABLE;
	}
	return module->layout_state == LAYOUT_READ;
}

const struct function *
module_function(const struct target *target, const struct module *module, uint64_t address)
{
	if (module && module->role == MODULE_PROGRAM)
		return function_containing(&target->program, address - module->bias);
	if (!module || module->layout_state != LAYOUT_READ)
		return NULL;
	const struct fragment *const fragment =
		fragment_containing(&module->layout, address - module->bias);
	return fragment ? fragment->function : NULL;
}
