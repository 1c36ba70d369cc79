#include "lib/replay/variants.h"

#include "lib/bolt/bolted.h"
#include "lib/bolt/find_original.h"
#include "lib/bolt/generation_note.h"
#include "lib/elf/build.h"

/* A generation's name has this much of its object's at most, with "_" for unusual letters. */
enum { LONGEST_OWNER = 64 };

static struct variant *
add_variant(struct variants *variants)
{
	struct variant *const variant = xcalloc(1, sizeof(*variant));

	vec_push(&variants->all, variant);
	variant->base = (uint64_t)variants->all.count << LINK_ADDRESS_BITS;
	return variant;
}

static bool
check_room(const struct variants *variants)
{
	return variants->all.count < MOST_VARIANTS ||
	       fail("more than %d layouts of %s; convert the recordings one at a time",
		    MOST_VARIANTS, variants->program.image.path);
}

static bool
read_layout(struct variants *variants, struct variant *variant)
{
	if (!layout_init(&variant->layout, &variant->image, &variants->program,
			 variants->options.ignore_build_id))
		return false;
	decoded_file_init(&variant->code, &variants->program, &variant->layout);
	return true;
}

static struct variant *
add_derived(struct variants *variants, struct image *image)
{
	struct variant *const variant = add_variant(variants);

	variant->image = *image;
	*image = (struct image){0};
	return variant;
}

/* Where the path has the form NAME.genN.so, its NAME, to be freed; else NULL. */
static char *
owner_of(const char *path)
{
	const char *const name = basename(path), *end = name;

	if (!generation_number_of(name))
		return NULL;
	for (const char *next = name; (next = strstr(next, GENERATION_NAME_MIDDLE)); next++)
		end = next;
	return xstrndup(name, (size_t)(end - name));
}

struct variant *
variants_add_unreadable(struct variants *variants, const char *path, const char *reason,
			bool by_name)
{
	if (!check_room(variants))
		return NULL;

	struct variant *const variant = add_variant(variants);
	variant->fault = xasprintf("samples lie in %s, which %s; copy the file that was running "
				   "here, and name its directory with --symfs",
				   path, reason);
	variant->owner = by_name ? owner_of(path) : NULL;
	return variant;
}

void
variants_add_file_name(struct variants *variants, const char *path)
{
	const char *const name = basename(path);

	vec_for_each (known, &variants->file_names)
		if (strcmp(*known, name) == 0)
			return;
	vec_push(&variants->file_names, xstrdup(name));
}

static void
add_original(struct variants *variants)
{
	variants->named = add_variant(variants);
	decoded_file_init(&variants->named->code, &variants->program, NULL);
	variants->blocks.program = &variants->program;
	variants->origin = (struct origin){&variants->named->code, &variants->blocks};
	variants_add_file_name(variants, variants->program.image.path);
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

/* An embedded original lacks its data, and taking a build-id out changes a segment. */
static bool
is_original(const struct variants *variants, const struct image *image)
{
	const struct image *const original = &variants->program.image;

	if (original->build_id.size && image->build_id.size && !variants->options.ignore_build_id)
		return images_are_same_build(image, original);
	return images_have_same_segments(image, original) ||
	       (image_section_by_name(image, ".text") && same_section(image, original, ".text"));
}

static bool
start_from_plain(struct variants *variants, struct image *image)
{
	const char *const original_path = variants->options.original_path;

	if (!(original_path ? original_open(&variants->program, original_path)
			    : program_init(&variants->program, image)))
		return false;
	add_original(variants);
	if (!original_path)
		return true;
	variants_add_file_name(variants, image->path);
	return is_original(variants, image) ||
	       fail("%s (build-id %s) is not %s (build-id %s); leave --orig out", image->path,
		    build_id_text(image->build_id).text, original_path,
		    build_id_text(variants->program.image.build_id).text);
}

static bool
start_from_derived(struct variants *variants, struct image *image)
{
	const struct variants_options *const options = &variants->options;
	AUTO(bat_deinit) struct bat bat = {0};

	/* Without BAT no original would help, so that is the thing to say. */
	if (!image_section_by_name(image, BAT_SECTION))
		return bat_read(&bat, image);
	if (!(options->original_path
		      ? original_open(&variants->program, options->original_path)
		      : original_find(&variants->program, image, options->ignore_build_id)))
		return false;
	add_original(variants);
	variants_add_file_name(variants, image->path);
	variants->named = add_derived(variants, image);
	return read_layout(variants, variants->named);
}

bool
variants_start(struct variants *variants, struct image *image)
{
	if (is_derived(image) || variants->options.needs_bat ? start_from_derived(variants, image)
							     : start_from_plain(variants, image))
		return true;
	if (!variants->named)
		program_deinit(&variants->program);
	return false;
}

bool
variants_init(struct variants *variants, const char *path, const struct variants_options *options)
{
	AUTO(image_deinit) struct image image = {0};

	*variants = (struct variants){.options = *options};
	if (path)
		return image_open(&image, path) && variants_start(variants, &image);
	if (!options->original_path)
		return true;
	if (!original_open(&variants->program, options->original_path))
		return false;
	add_original(variants);
	return true;
}

void
variants_deinit(struct variants *variants)
{
	vec_for_each (variant, &variants->all) {
		decoded_file_deinit(&(*variant)->code);
		layout_deinit(&(*variant)->layout);
		image_deinit(&(*variant)->image);
		free((*variant)->fault);
		free((*variant)->owner);
		free(*variant);
	}
	vec_deinit(&variants->all);
	vec_for_each (name, &variants->file_names)
		free(*name);
	vec_deinit(&variants->file_names);
	block_finder_deinit(&variants->blocks);
	program_deinit(&variants->program);
	*variants = (struct variants){.options = variants->options};
}

static bool
is_named_after(const struct variants *variants, const char *owner)
{
	const size_t length = strlen(owner);

	vec_for_each (name, &variants->file_names) {
		size_t i = 0;

		while (i < length && (*name)[i] && (owner[i] == (*name)[i] || owner[i] == '_'))
			i++;
		if (i == length && (!(*name)[i] || length == LONGEST_OWNER))
			return true;
	}
	return false;
}

/* Waiving the build-id must not let in the generations of the process's other objects. */
static bool
is_made_from_original(const struct variants *variants, const struct image *image)
{
	AUTO_FREE char *owner = image_is_generation(image) ? owner_of(image->path) : NULL;
	const bool waived =
		variants->options.ignore_build_id && (!owner || is_named_after(variants, owner));

	return layout_check_origin(image, &variants->program.image, waived);
}

/* All BOLTings of one original share a build-id, so only the notes tell them apart. */
bool
variants_recognise(struct variants *variants, struct image *image, struct variant **ret)
{
	*ret = NULL;
	if (!is_derived(image)) {
		if (is_original(variants, image))
			*ret = variants_original(variants);
		return true;
	}
	for (size_t i = 1; i < variants->all.count; i++) {
		const struct image *const known = variant_image(variants->all.items[i]);

		if (known->path && bytes_equal(image->build_id, known->build_id) &&
		    same_section(image, known, BAT_SECTION) &&
		    same_section(image, known, GENERATION_SECTION)) {
			*ret = variants->all.items[i];
			return true;
		}
	}
	if (!is_made_from_original(variants, image))
		return true;
	if (!check_room(variants))
		return false;
	*ret = add_derived(variants, image);
	return true;
}

/* The name is judged only now, since a generation may be mapped before its object. */
static void
meet_fault(struct variants *variants, const struct variant *variant)
{
	const bool is_ours = !variant->owner || is_named_after(variants, variant->owner);
	const char **const first = is_ours ? &variants->fault : &variants->doubt;

	*first = *first ?: variant->fault;
}

struct location
variants_locate(struct variants *variants, uint64_t code_address)
{
	const uint64_t number = code_address >> LINK_ADDRESS_BITS;

	if (!number)
		return (struct location){0};

	struct variant *const variant = variants->all.items[number - 1];
	const uint64_t address = code_address - variant->base;
	if (!variant->fault && !variant->code.image && !read_layout(variants, variant))
		variant->fault = xstrdup(failure());
	if (variant->fault) {
		meet_fault(variants, variant);
		return (struct location){0};
	}
	if (variant->code.layout && fragment_containing(variant->code.layout, address))
		return (struct location){&variant->code, address};

	const struct function *const function =
		variant->layout.is_generation ? NULL
					      : function_containing(&variants->program, address);
	if (function && address - function->address < function->size)
		return (struct location){variants->origin.code, address};
	return (struct location){0};
}
