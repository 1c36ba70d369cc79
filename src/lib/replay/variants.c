#include "lib/replay/variants.h"

#include <unistd.h>

#include "cli/cli.h"
#include "lib/bolt/bolted.h"
#include "lib/bolt/find_original.h"
#include "lib/bolt/generation_note.h"
#include "lib/proc/procfs.h"

struct verdict {
	struct text_key file;
	struct identity identity;
};

static struct member *
add_member(struct family *family)
{
	if (family->members.count == MOST_MEMBERS)
		die("more than %d layouts of %s; convert the recordings one at a time",
		    MOST_MEMBERS, family->program.image.path);

	struct member *const member = xcalloc(1, sizeof(*member));
	vec_push(&family->members, member);
	member->place_base = (uint64_t)family->members.count << PLACE_ADDRESS_BITS;
	return member;
}

static bool
read_layout(struct family *family, struct member *member)
{
	if (!layout_init(&member->layout, &member->image, &family->program,
			 family->options.ignore_build_id))
		return false;
	code_init(&member->code, &family->program, &member->layout);
	return true;
}

static struct member *
add_derived(struct family *family, struct image *image)
{
	struct member *const member = add_member(family);

	member->image = *image;
	*image = (struct image){0};
	return member;
}

static struct member *
add_unusable(struct family *family, const struct perf_mapping *mapping, const char *fault)
{
	struct member *const member = add_member(family);

	member->unusable = xasprintf(
		"samples lie in %.*s, which %s; copy the file that was running here, and name its directory with --symfs",
		(int)mapping->path.length, mapping->path.data, fault);
	return member;
}

static void
add_original(struct family *family)
{
	family->named = add_member(family);
	code_init(&family->named->code, &family->program, NULL);
	family->blocks.program = &family->program;
	family->origin = (struct origin){&family->named->code, &family->blocks};
}

static bool
is_derived(const struct image *image)
{
	return image_is_bolted(image) || image_is_generation(image);
}

static bool
same_section(const struct image *a, const struct image *b, const char *name)
{
	const struct section *const in_a = image_section_by_name(a, name);
	const struct section *const in_b = image_section_by_name(b, name);

	return in_a && in_b ? bytes_equal(in_a->bytes, in_b->bytes) : in_a == in_b;
}

static bool
is_original(const struct family *family, const struct image *image)
{
	const struct image *const original = &family->program.image;

	if (original->build_id.size && !family->options.ignore_build_id)
		return bytes_equal(image->build_id, original->build_id);
	return same_section(image, original, ".text");
}

static bool
start_from(struct family *family, struct image *image)
{
	const struct family_options *const options = &family->options;
	AUTO(bat_deinit) struct bat bat = {0};

	if (!is_derived(image) && !options->needs_bat) {
		if (!(options->original_path
			      ? original_open(&family->program, options->original_path)
			      : program_init(&family->program, image)))
			return false;
		add_original(family);
		return !options->original_path || is_original(family, image) ||
		       fail("%s (build-id %s) is not %s (build-id %s); leave --orig out",
			    image->path, build_id_text(image->build_id).text,
			    options->original_path,
			    build_id_text(family->program.image.build_id).text);
	}
	/* Without BAT no original would help, so that is the thing to say. */
	if (!image_section_by_name(image, BAT_SECTION))
		return bat_read(&bat, image);
	if (!(options->original_path
		      ? original_open(&family->program, options->original_path)
		      : original_find(&family->program, image, options->ignore_build_id)))
		return false;
	add_original(family);
	family->named = add_derived(family, image);
	return read_layout(family, family->named);
}

bool
family_init(struct family *family, const char *path, const struct family_options *options)
{
	AUTO(image_deinit) struct image image = {0};

	*family = (struct family){.options = *options};
	if (path)
		return image_open(&image, path) && start_from(family, &image);
	if (!options->original_path)
		return true;
	if (!original_open(&family->program, options->original_path))
		return false;
	add_original(family);
	return true;
}

void
family_deinit(struct family *family)
{
	vec_for_each (member, &family->members) {
		code_deinit(&(*member)->code);
		layout_deinit(&(*member)->layout);
		image_deinit(&(*member)->image);
		free((*member)->unusable);
		free(*member);
	}
	vec_deinit(&family->members);
	table_deinit(&family->verdicts);
	block_finder_deinit(&family->blocks);
	program_deinit(&family->program);
	free(family->near_miss);
	*family = (struct family){0};
}

static const char *
base_name(const char *path)
{
	const char *const slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* perf records at most 20 bytes of an id, and old recordings pad a shorter one with zeros. */
static bool
id_agrees(const struct perf_mapping *mapping, struct bytes id)
{
	for (size_t i = 0; i < mapping->build_id_size; i++)
		if (mapping->build_id[i] != (i < id.size ? id.data[i] : 0))
			return false;
	return true;
}

static bool
try_open(const struct perf_mapping *mapping, char *path, const char *name, struct image *ret)
{
	const bool fits = image_open(ret, path) && id_agrees(mapping, ret->build_id);

	free(path);
	if (!fits) {
		image_deinit(ret);
	} else if (name) {
		free(ret->path);
		ret->path = xstrdup(name);
	}
	return fits;
}

/* The file itself, if this host has it.  A live process still has one that was replaced. */
static bool
open_mapped(const struct family *family, const struct perf_mapping *mapping, const char *path,
	    struct image *ret)
{
	const char *const symfs = family->options.symfs;

	if (symfs && (try_open(mapping, xasprintf("%s/%s", symfs, path), NULL, ret) ||
		      try_open(mapping, xasprintf("%s/%s", symfs, base_name(path)), NULL, ret)))
		return true;
	if (!mapping->deleted && try_open(mapping, xstrdup(path), NULL, ret))
		return true;

	AUTO_FREE char *executable = mapping->pid > 0 ? proc_executable_path(mapping->pid) : NULL;
	if (!executable)
		return false;
	if (strcmp(executable, path) == 0)
		return try_open(mapping, xasprintf("/proc/%d/exe", mapping->pid), path, ret);
	return !mapping->deleted &&
	       try_open(mapping, xasprintf("/proc/%d/root/%s", mapping->pid, path), path, ret);
}

static void
note_near_miss(struct family *family)
{
	if (!family->near_miss)
		family->near_miss = xstrdup(failure());
}

/* All BOLTings of one original share a build-id, so only the notes tell them apart. */
static struct member *
member_by_contents(struct family *family, struct image *image)
{
	if (!is_derived(image))
		return is_original(family, image) ? family_original(family) : NULL;
	for (size_t i = 1; i < family->members.count; i++) {
		const struct image *const known = member_image(family->members.items[i]);

		if (known->path && bytes_equal(image->build_id, known->build_id) &&
		    same_section(image, known, BAT_SECTION) &&
		    same_section(image, known, GENERATION_SECTION))
			return family->members.items[i];
	}
	return layout_check_origin(image, &family->program.image, family->options.ignore_build_id)
		       ? add_derived(family, image)
		       : NULL;
}

static bool
has_name_of(const struct member *member, const char *path)
{
	return strcmp(base_name(member_image(member)->path), base_name(path)) == 0;
}

/* For a recording from another host: by build-id if it has one, else by name. */
static struct member *
member_by_record(const struct family *family, const struct perf_mapping *mapping, const char *path)
{
	struct member *const candidates[] = {family->named, family_original(family)};
	const bool by_id = mapping->build_id_size && !family->options.ignore_build_id;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (by_id ? id_agrees(mapping, member_image(candidates[i])->build_id)
			  : has_name_of(candidates[i], path))
			return candidates[i];
	return NULL;
}

static bool
is_missing_member(const struct family *family, const struct perf_mapping *mapping, const char *path)
{
	return generation_number_of(path) ||
	       (mapping->build_id_size &&
		build_id_is_bolted_from((struct bytes){mapping->build_id, mapping->build_id_size},
					family->program.image.build_id));
}

static bool
could_be_program(struct family *family, const struct image *image)
{
	if (image_is_generation(image))
		return true;
	if (!image_is_executable(image))
		return false;
	if (image_section_by_type(image, SHT_SYMTAB))
		return true;
	fail("%s is stripped; name its unstripped copy with --binary", image->path);
	note_near_miss(family);
	return false;
}

static bool
judge_file(struct family *family, struct image *image, struct member **ret)
{
	if (!family->named) {
		if (!could_be_program(family, image))
			return true;
		family->discovered = true;
		if (!start_from(family, image))
			return false;
		*ret = family->named;
		return true;
	}
	*ret = member_by_contents(family, image);
	if (*ret || !family->discovered || !could_be_program(family, image))
		return true;
	return fail("the samples come from both %s and %s; choose one with --binary",
		    member_image(family->named)->path, image->path);
}

static void
explain_namesake(struct family *family, const char *path, struct bytes id)
{
	if (!has_name_of(family->named, path) && !has_name_of(family_original(family), path))
		return;
	fail("the mapped %s (build-id %s) is another build than %s (build-id %s); use the files "
	     "that were running, or --ignore-build-id",
	     path, build_id_text(id).text, member_image(family->named)->path,
	     build_id_text(member_image(family->named)->build_id).text);
	note_near_miss(family);
}

static bool
judge(struct family *family, const struct perf_mapping *mapping, const char *path,
      struct identity *ret)
{
	AUTO(image_deinit) struct image image = {0};

	*ret = (struct identity){.was_read = open_mapped(family, mapping, path, &image)};
	if (ret->was_read && !judge_file(family, &image, &ret->member))
		return false;
	if (ret->member || !family->named)
		return true;
	if (!ret->was_read || family->options.ignore_build_id)
		ret->member = member_by_record(family, mapping, path);
	if (!ret->member && !ret->was_read && is_missing_member(family, mapping, path))
		ret->member = add_unusable(family, mapping, "cannot be read");
	if (!ret->member)
		explain_namesake(
			family, path,
			ret->was_read ? image.build_id
				      : (struct bytes){mapping->build_id, mapping->build_id_size});
	return true;
}

static bool
identify_file(struct family *family, const struct perf_mapping *mapping, struct text_key key,
	      struct identity *ret)
{
	const struct verdict *const verdict = table_find(&family->verdicts, &key);

	if (verdict) {
		*ret = verdict->identity;
		return true;
	}

	AUTO_FREE char *path = xstrndup(mapping->path.data, mapping->path.length);
	if (!judge(family, mapping, path, ret))
		return false;
	table_add(&family->verdicts, struct verdict, &key)->identity = *ret;
	return true;
}

/* Neighbouring segments may share a page of the file, and a mapping starts at a page's start. */
static bool
find_bias(const struct image *image, const struct perf_mapping *mapping, uint64_t *ret)
{
	const Elf64_Phdr *found = NULL;

	*ret = 0;
	if (!image_is_pie(image)) {
		vec_for_each (segment, &image->segments)
			if (segment_is_code(segment) &&
			    segment->p_vaddr < mapping->start + mapping->length &&
			    mapping->start < segment->p_vaddr + segment->p_filesz)
				return true;
		return mapping->start == 0;
	}
	vec_for_each (segment, &image->segments) {
		if (!segment_is_code(segment) ||
		    mapping->offset >= segment->p_offset + segment->p_filesz ||
		    mapping->offset + mapping->length <= segment->p_offset)
			continue;
		if (!found || segment->p_offset / X86_PAGE_SIZE == mapping->offset / X86_PAGE_SIZE)
			found = segment;
	}
	if (found)
		*ret = mapping->start - (found->p_vaddr - found->p_offset + mapping->offset);
	return found != NULL;
}

bool
family_identify(struct family *family, const struct perf_mapping *mapping, struct identity *ret)
{
	struct text_key key = text_key_of(mapping->path.data, mapping->path.length);

	/* A verdict from before the program was known does not hold afterwards. */
	key.low ^= XXH3_64bits(mapping->build_id, mapping->build_id_size) + mapping->deleted;
	key.high ^= family->named != NULL;
	if (!identify_file(family, mapping, key, ret))
		return false;
	if (!ret->member || ret->member->unusable || !mapping->length ||
	    find_bias(member_image(ret->member), mapping, &ret->bias))
		return true;

	/* The name was right, but the mapping is of code that the file does not have. */
	key.high = ~key.high;

	struct verdict *const impostor = table_get(&family->verdicts, struct verdict, &key);
	if (!impostor->identity.member)
		impostor->identity.member = add_unusable(
			family, mapping, "was another file than the one of that name here");
	*ret = impostor->identity;
	return true;
}

struct location
family_locate(struct family *family, uint64_t place)
{
	const uint64_t number = place >> PLACE_ADDRESS_BITS;

	if (!number)
		return (struct location){0};

	struct member *const member = family->members.items[number - 1];
	const uint64_t address = place - member->place_base;
	if (member->unusable)
		die("%s", member->unusable);
	if (!member->code.image)
		must(read_layout(family, member));
	if (member->code.layout && fragment_containing(member->code.layout, address))
		return (struct location){&member->code, address};

	const struct function *const function =
		member->layout.is_generation ? NULL
					     : function_containing(&family->program, address);
	if (function && address - function->address < function->size)
		return (struct location){family->origin.code, address};
	return (struct location){0};
}
