#include "ocolos-loop/service/scan.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/bolt/generation_note.h"
#include "lib/proc/executable.h"

/* A swap runs their code to load a generation, so only --library has them laid out. */
static const char *const system_libraries[] = {
	"libc.so*", "libc-[0-9]*.so", "libpthread[.-]*", "libdl[.-]*", "ld-*.so*",
};

struct scan {
	struct member *member;
	const struct members *members;
	struct catalog *catalog;
	const struct options *options;
	struct maps maps;
	VEC(struct object) objects;
};

static void
scan_deinit(struct scan *scan)
{
	maps_deinit(&scan->maps);
	vec_deinit(&scan->objects);
}

bool
names_library(const char *name, const char *path)
{
	const char *const file = strchr(name, '/') ? path : basename(path);
	const size_t length = strlen(name);

	return strncmp(file, name, length) == 0 && strchr(".-", file[length]);
}

static bool
is_wanted_library(const struct options *options, const char *path)
{
	vec_for_each (name, &options->libraries)
		if (names_library(*name, path))
			return true;
	if (options->no_libraries || options->libraries.count)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(system_libraries); i++)
		if (fnmatch(system_libraries[i], basename(path), 0) == 0)
			return false;
	return true;
}

static bool
is_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

/* While a process maps a file, its inode number can mean no other. */
static struct build *
find_build(const struct scan *scan, const struct object *object)
{
	vec_for_each (member, scan->members)
		vec_for_each (known, &(*member)->objects)
			if (is_same_file(&known->file, &object->file))
				return known->build;

	AUTO(close_fd) int fd = proc_open_mapped_file(scan->member->pid, &object->file);
	return fd < 0 ? NULL
		      : catalog_find(scan->catalog, fd, object->file.path, object->is_executable);
}

static bool
maps_inode(const struct maps *maps, uint64_t inode)
{
	vec_for_each (mapping, maps)
		if (mapping->inode == inode)
			return true;
	return false;
}

/* Whether `known`, of this or another process, tells what the object runs. */
static bool
speaks_for(const struct scan *scan, const struct member *owner, const struct object *known,
	   const struct object *object)
{
	if (!known || known->code.start != object->code.start)
		return false;
	if (owner == scan->member)
		return true;
	return known->witness.generation_inode &&
	       maps_inode(&scan->maps, known->witness.generation_inode) &&
	       witness_holds(scan->member, &known->witness);
}

static bool
learn_from(const struct scan *scan, const struct member *owner, struct object *object)
{
	const struct object *const known = member_object(owner, object->build);

	if (!speaks_for(scan, owner, known, object))
		return false;
	object->serial = known->serial;
	object->generation = known->generation;
	object->witness = known->witness;
	return true;
}

static void
learn_layout(const struct scan *scan, struct object *object)
{
	if (learn_from(scan, scan->member, object))
		return;
	if (!scan->member->has_generation)
		object->serial = ORIGINAL_LAYOUT;
	else if (object->build->is_taken_on)
		vec_for_each (relative, scan->members)
			if (learn_from(scan, *relative, object))
				return;
}

static bool
add_object(struct scan *scan, struct object object)
{
	object.build = find_build(scan, &object);
	if (!object.build)
		return false;
	learn_layout(scan, &object);
	vec_push(&scan->objects, object);
	return true;
}

/* Its code is placed by the bias, since it may have been moved to anonymous memory. */
static bool
add_executable(struct scan *scan)
{
	AUTO(proc_program_deinit) struct proc_program program = {0};
	struct object object = {.is_executable = true};

	if (!proc_program_open(&program, scan->member->pid))
		return false;
	vec_for_each (segment, &program.image.segments)
		if (segment_is_code(segment) && !object.code.end) {
			object.code.start = program.bias + segment->p_vaddr;
			object.code.end = object.code.start + segment->p_filesz;
			object.code_offset = segment->p_offset;
		}
	vec_for_each (mapping, &scan->maps)
		if (!object.file.path && strcmp(mapping->path, program.image.path) == 0)
			object.file = *mapping;
	if (!object.file.path)
		return fail_as(FAILURE_BUSY, "process %d is starting another program",
			       scan->member->pid);
	if (add_object(scan, object))
		return true;
	return failure_kind() == FAILURE_UNSUPPORTED &&
	       fail_as(FAILURE_UNSUPPORTED, "process %d runs %s", scan->member->pid, failure());
}

/* What is no sound ELF file, such as the code of a JIT, is none of our business. */
static void
add_library(struct scan *scan, const struct mapping *mapping)
{
	vec_for_each (object, &scan->objects)
		if (is_same_file(&object->file, mapping)) {
			if (object->code.end == mapping->start)
				object->code.end = mapping->end;
			return;
		}
	if (is_wanted_library(scan->options, mapping->path))
		add_object(scan, (struct object){.file = *mapping,
						 .code = {mapping->start, mapping->end},
						 .code_offset = mapping->offset});
}

static bool
shares_with_us(pid_t pid, const char *link)
{
	AUTO_FREE char *its_path = xasprintf("/proc/%d/%s", pid, link);
	AUTO_FREE char *our_path = xasprintf("/proc/self/%s", link);
	struct stat its, ours;

	/* A kernel that lacks a kind of namespace has no link for it. */
	return stat(our_path, &ours) != 0 ||
	       (stat(its_path, &its) == 0 && its.st_dev == ours.st_dev &&
		its.st_ino == ours.st_ino);
}

static bool
is_root_of_host(const struct member *member, pid_t tid)
{
	uint64_t real, effective;

	return !member->is_contained && shares_with_us(tid, "ns/user") &&
	       proc_status_number(tid, "Uid", 0, &real) &&
	       proc_status_number(tid, "Uid", 1, &effective) && !real && !effective;
}

bool
scan_member(struct member *member, const struct members *members, struct catalog *catalog,
	    const struct options *options)
{
	AUTO(scan_deinit) struct scan scan = {member, members, catalog, options};
	const pid_t tid = proc_live_thread(member->pid) ?: member->pid;

	if (!maps_read_process(&scan.maps, member->pid))
		return false;
	member->is_contained = !shares_with_us(tid, "ns/mnt") || !shares_with_us(tid, "root");
	member->has_generation = false;
	/* The name is only a hint, which at worst costs a needless run of ocolos-swap. */
	vec_for_each (mapping, &scan.maps)
		member->has_generation |= generation_number_of(mapping->path) != 0;
	if (!catalog)
		return true;
	if (!add_executable(&scan))
		return false;
	vec_for_each (mapping, &scan.maps)
		if (mapping->protection & PROT_EXEC && mapping->inode)
			add_library(&scan, mapping);

	const bool is_foreign = !is_root_of_host(member, tid);
	vec_for_each (object, &scan.objects)
		object->build->is_foreign |= is_foreign;
	member_set_objects(member, scan.objects.items, scan.objects.count);
	return true;
}
