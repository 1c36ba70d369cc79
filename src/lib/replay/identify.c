#include "lib/replay/identify.h"

#include <inttypes.h>

#include "lib/bolt/bolted.h"
#include "lib/bolt/generation_note.h"
#include "lib/elf/build.h"
#include "lib/perf/inode.h"
#include "lib/replay/candidates.h"

struct known_match {
	struct text_key record; /* all that the record says of the file */
	struct file_match match;
	struct variant *impostor; /* for mappings of code that the variant does not have */
	int32_t pid;              /* through which it was last looked for */
	/* Set if a build-id that this input lists later could still overturn the match. */
	uint64_t input_number;
	struct text_key path;
};

/* perf makes its list when the recording ends, of the files that are at those paths by then. */
struct listed_id {
	struct text_key path;
	uint8_t id[sizeof(((struct perf_mapping *)NULL)->build_id)];
	size_t size; /* 0 if the path has several */
};

/* A mapped file while it is being identified. */
struct inquiry {
	struct identifier *identifier;
	struct variants *variants;
	const struct perf_mapping *mapping;
	char *path;
	enum file_certainty certainty;
	struct image image;    /* of the file that was found, unless a new variant has taken it */
	struct variant *found; /* the variant that this file is */
};

void
identifier_deinit(struct identifier *identifier)
{
	table_deinit(&identifier->matches);
	table_deinit(&identifier->listed_ids);
	free(identifier->left_out);
	free(identifier->undiscovered);
	free(identifier->unconfirmed);
}

void
identifier_start_input(struct identifier *identifier)
{
	table_deinit(&identifier->listed_ids);
	identifier->input_number++;
}

/* Keeps the first of several remarks, and takes this one over. */
static void
remark(char **first, char *text)
{
	if (*first)
		free(text);
	else
		*first = text;
}

static struct build_id_text
recorded_id(const struct perf_mapping *mapping)
{
	return build_id_text((struct bytes){mapping->build_id, mapping->build_id_size});
}

bool
identifier_list_build_id(struct identifier *identifier, const struct perf_mapping *listed)
{
	const struct text_key path = text_key_of(listed->path.data, listed->path.length);
	struct listed_id *known = table_find(&identifier->listed_ids, &path);

	if (identifier->variants->options.ignore_build_id)
		return true;
	if (known) {
		if (!perf_build_id_agrees(listed, (struct bytes){known->id, known->size}))
			known->size = 0;
		return true;
	}
	known = table_add(&identifier->listed_ids, struct listed_id, &path);
	memcpy(known->id, listed->build_id, listed->build_id_size);
	known->size = listed->build_id_size;
	table_for_each (const struct known_match, made, &identifier->matches) {
		if (made->input_number != identifier->input_number ||
		    memcmp(&made->path, &path, sizeof(path)) != 0)
			continue;

		const struct image *const image = variant_image(made->match.variant);
		if (image->build_id.size && !perf_build_id_agrees(listed, image->build_id))
			return fail("the mapped %.*s (build-id %s) is another build than %s "
				    "(build-id %s); use the files that were running",
				    (int)listed->path.length, listed->path.data,
				    recorded_id(listed).text, image->path,
				    build_id_text(image->build_id).text);
	}
	return true;
}

static bool
was_read(const struct inquiry *inquiry)
{
	return inquiry->certainty > FILE_OTHER_BUILD;
}

/* The latest is likelier to be the program than a shell that started it. */
static void
explain_undiscovered(struct identifier *identifier, char *reason)
{
	free(identifier->undiscovered);
	identifier->undiscovered = reason;
}

static bool
is_program(const struct image *image)
{
	return !image_is_generation(image) && image_is_executable(image) &&
	       image_section_by_type(image, SHT_SYMTAB);
}

/* A generation leads to the original of a stripped program.  Any other is no reason to give up. */
static void
discover_by_generation(struct inquiry *inquiry)
{
	struct variants *const variants = inquiry->variants;

	if (!variants_start(variants, &inquiry->image))
		explain_undiscovered(inquiry->identifier, xstrdup(failure()));
	else if (image_is_executable(&variants->program.image))
		return;
	variants_deinit(variants);
}

static bool
discover(struct inquiry *inquiry)
{
	struct identifier *const identifier = inquiry->identifier;
	struct image *const image = &inquiry->image;

	if (image_is_generation(image)) {
		if (was_read(inquiry))
			discover_by_generation(inquiry);
	} else if (is_program(image) && was_read(inquiry)) {
		if (!variants_start(inquiry->variants, image))
			return false;
	} else if (is_program(image)) {
		remark(&identifier->left_out,
		       xasprintf("%s has changed since the recording (build-id %s, now %s); name a "
				 "copy of the file that was running with --binary",
				 inquiry->path, recorded_id(inquiry->mapping).text,
				 build_id_text(image->build_id).text));
	} else if (image_is_executable(image)) {
		explain_undiscovered(identifier,
				     xasprintf("%s is stripped; name its unstripped copy, or one "
					       "that elfrecover made, with --binary",
					       inquiry->path));
	}
	inquiry->found = inquiry->variants->named;
	identifier->discovered = inquiry->found != NULL;
	return true;
}

static bool
look_at_file(struct inquiry *inquiry)
{
	struct identifier *const identifier = inquiry->identifier;
	struct variants *const variants = inquiry->variants;

	inquiry->certainty =
		identifier->resolver->open(identifier->resolver, inquiry->mapping, &inquiry->image);
	if (!variants->named)
		return inquiry->certainty == FILE_MISSING || discover(inquiry);
	if (!was_read(inquiry))
		return true;
	if (!variants_recognise(variants, &inquiry->image, &inquiry->found))
		return false;
	return inquiry->found || !identifier->discovered || !is_program(&inquiry->image) ||
	       fail("the samples come from both %s and %s; choose one with --binary",
		    variant_image(variants->named)->path, inquiry->image.path);
}

static bool
has_name_of(const struct variant *variant, const char *path)
{
	return strcmp(basename(variant_image(variant)->path), basename(path)) == 0;
}

/* What speaks for a file that the user named, or for its original. */
static enum support
support_of(const struct inquiry *inquiry, const struct variant *variant)
{
	const struct perf_mapping *const mapping = inquiry->mapping;
	const struct image *const image = variant_image(variant);
	const bool has_name = has_name_of(variant, inquiry->path);
	const bool has_size = has_segment_like(image, mapping);
	const bool has_inode = perf_inode_is_known(&mapping->inode);

	if (inquiry->variants->options.ignore_build_id)
		return has_name ? SUPPORT_NAME : SUPPORT_NONE;
	if (inquiry->certainty == FILE_CERTAIN)
		return SUPPORT_NONE;
	if (mapping->build_id_size && image->build_id.size &&
	    !perf_build_id_agrees(mapping, image->build_id))
		return SUPPORT_NONE;
	/* An embedded original has a path, but is not the file that lies there. */
	if (image->mapped && perf_inode_is_at(&mapping->inode, image->path))
		return SUPPORT_INODE;
	if (mapping->build_id_size && image->build_id.size)
		return SUPPORT_BUILD_ID;
	if (has_name && inquiry->certainty != FILE_LIKELY && has_size)
		return SUPPORT_NAME_AND_SIZE;
	if (has_name && !was_read(inquiry))
		return SUPPORT_NAME;
	return has_size && (has_inode || mapping->build_id_size) ? SUPPORT_SIZE : SUPPORT_NONE;
}

static void
list_candidates(const struct inquiry *inquiry, struct candidates *ret)
{
	struct variant *const named = inquiry->variants->named;
	struct variant *const original = variants_original(inquiry->variants);

	candidates_add(ret, inquiry->found,
		       inquiry->certainty == FILE_OTHER_INODE ? SUPPORT_PATH : SUPPORT_FOUND);
	candidates_add(ret, named, support_of(inquiry, named));
	candidates_add(ret, original, support_of(inquiry, original));
	if (!inquiry->found && inquiry->certainty == FILE_LIKELY)
		ret->rival = &inquiry->image;
}

/*
 * Records without an inode are spared: either their build-id is the last word, or a tool made them
 * up, as lbrmap does for ips that are exact only to the block.
 */
static bool
needs_evidence(const struct inquiry *inquiry, const struct candidate *favourite)
{
	if (!favourite || inquiry->variants->options.ignore_build_id ||
	    inquiry->certainty == FILE_CERTAIN)
		return false;
	if (!perf_inode_is_known(&inquiry->mapping->inode))
		return favourite->support == SUPPORT_SIZE;
	return favourite->support < SUPPORT_FOUND ||
	       !image_is_generation(variant_image(favourite->variant));
}

/* `favourite` is the best of the candidates that were turned down, or NULL. */
static void
explain_left_out(const struct inquiry *inquiry, const struct candidate *favourite)
{
	const struct variants *const variants = inquiry->variants;
	const struct image *const named = variant_image(variants->named);
	char **const left_out = &inquiry->identifier->left_out;

	if (favourite && favourite->support > SUPPORT_SIZE)
		remark(left_out,
		       xasprintf(
			       "%zu of %zu addresses sampled in %s do not fit the code of %s, which "
			       "has changed since the recording or is another build; name a copy "
			       "of the file that was running",
			       favourite->fit.misfits, favourite->fit.fits + favourite->fit.misfits,
			       inquiry->path, variant_image(favourite->variant)->path));
	else if (has_name_of(variants->named, inquiry->path) ||
		 has_name_of(variants_original(variants), inquiry->path))
		remark(left_out,
		       xasprintf(
			       "the mapped %s (build-id %s) is another build than %s (build-id %s); "
			       "use the files that were running, or --ignore-build-id",
			       inquiry->path,
			       was_read(inquiry) ? build_id_text(inquiry->image.build_id).text
						 : recorded_id(inquiry->mapping).text,
			       named->path, build_id_text(named->build_id).text));
}

/* The user vouches for a copy, if the samples bear it out.  Nobody does for a replacement. */
static void
explain_unconfirmed(const struct inquiry *inquiry, const struct candidate *chosen)
{
	const struct perf_mapping *const mapping = inquiry->mapping;
	const struct image *const image = variant_image(chosen->variant);
	const bool is_borne_out = chosen->variant != inquiry->found && !chosen->fit.misfits &&
				  chosen->fit.fits >= FEWEST_ADDRESSES_TO_JUDGE;
	const char *doubt = NULL;

	if (mapping->build_id_size || !perf_inode_is_known(&mapping->inode) ||
	    inquiry->certainty == FILE_CERTAIN || inquiry->variants->options.ignore_build_id)
		return;
	if (fit_is_worse_than(chosen->fit, FEW_MISFITS_PERCENT))
		doubt = "several samples do not fit its code";
	else if (has_segment_of_other_length(image, mapping))
		doubt = "its code has another size";
	else if (chosen->support < SUPPORT_BUILD_ID && !is_borne_out)
		doubt = "it is a copy, or has replaced that file";
	if (doubt)
		remark(&inquiry->identifier->unconfirmed,
		       xasprintf("%s may be another build than the %s that was recorded: %s; perf "
				 "record --buildid-mmap leaves no doubt",
				 image->path, inquiry->path, doubt));
}

/* A generation or another BOLTing that cannot be read must not pass for some library. */
static bool
add_if_missing(const struct inquiry *inquiry, struct variant **ret)
{
	const struct perf_mapping *const mapping = inquiry->mapping;
	const bool by_id =
		mapping->build_id_size &&
		build_id_is_bolted_from((struct bytes){mapping->build_id, mapping->build_id_size},
					inquiry->variants->program.image.build_id);

	if (was_read(inquiry) || (!by_id && !generation_number_of(inquiry->path)))
		return true;
	*ret = variants_add_unreadable(inquiry->variants, inquiry->path, "cannot be read", !by_id);
	return *ret != NULL;
}

static bool
choose(struct inquiry *inquiry, struct lookahead *lookahead, struct variant **ret)
{
	AUTO(evidence_deinit) struct evidence evidence = {0};
	struct candidates candidates = {0};

	list_candidates(inquiry, &candidates);
	if (lookahead && needs_evidence(inquiry, candidates_favourite(&candidates)) &&
	    !evidence_gather(&evidence, lookahead, inquiry->mapping))
		return false;

	const struct candidate *const chosen =
		candidates_choose(&candidates, inquiry->variants, &evidence);
	if (chosen) {
		*ret = chosen->variant;
		explain_unconfirmed(inquiry, chosen);
		if (!generation_number_of(inquiry->path))
			variants_add_file_name(inquiry->variants, inquiry->path);
		return true;
	}
	if (!add_if_missing(inquiry, ret))
		return false;
	if (!*ret)
		explain_left_out(inquiry, candidates_favourite(&candidates));
	return true;
}

static bool
inquire(struct identifier *identifier, const struct perf_mapping *mapping,
	struct lookahead *lookahead, struct file_match *ret)
{
	AUTO_FREE char *path = xstrndup(mapping->path.data, mapping->path.length);
	struct inquiry inquiry = {identifier, identifier->variants, mapping, path};

	*ret = (struct file_match){0};

	const bool done = look_at_file(&inquiry) && (!identifier->variants->named ||
						     choose(&inquiry, lookahead, &ret->variant));
	ret->was_read = was_read(&inquiry);
	image_deinit(&inquiry.image);
	return done;
}

/* A match from before the build was known does not hold afterwards. */
static struct text_key
key_of(const struct identifier *identifier, const struct perf_mapping *mapping)
{
	struct text_key key = text_key_of(mapping->path.data, mapping->path.length);

	key.low ^= XXH3_64bits(mapping->build_id, mapping->build_id_size) + mapping->deleted;
	key.high ^= XXH3_64bits(&mapping->inode, sizeof(mapping->inode)) +
		    (identifier->variants->named != NULL);
	return key;
}

static struct perf_mapping
with_listed_id(const struct identifier *identifier, const struct perf_mapping *mapping)
{
	const struct text_key path = text_key_of(mapping->path.data, mapping->path.length);
	const struct listed_id *const listed = table_find(&identifier->listed_ids, &path);
	struct perf_mapping result = *mapping;

	if (listed && !mapping->build_id_size && !mapping->deleted) {
		memcpy(result.build_id, listed->id, listed->size);
		result.build_id_size = listed->size;
	}
	return result;
}

static struct known_match *
find_match(struct identifier *identifier, const struct perf_mapping *mapping,
	   struct lookahead *lookahead)
{
	const struct text_key key = key_of(identifier, mapping);
	struct known_match *known = table_find(&identifier->matches, &key);
	const bool is_missing = known && known->match.variant && known->match.variant->fault;
	struct file_match match;

	if (known && (!is_missing || known->pid == mapping->pid))
		return known;
	/* This process may have a file that the last one took with it. */
	if (known) {
		AUTO(image_deinit) struct image image = {0};

		known->pid = mapping->pid;
		if (identifier->resolver->open(identifier->resolver, mapping, &image) !=
			    FILE_CERTAIN ||
		    known->match.was_read)
			return known;
	}
	if (!inquire(identifier, mapping, lookahead, &match))
		return NULL;
	known = known ?: table_add(&identifier->matches, struct known_match, &key);
	*known = (struct known_match){key, match, .pid = mapping->pid};
	if (match.variant && !mapping->build_id_size && !mapping->deleted) {
		known->input_number = identifier->input_number;
		known->path = text_key_of(mapping->path.data, mapping->path.length);
	}
	return known;
}

bool
identify_file(struct identifier *identifier, const struct perf_mapping *recorded,
	      struct lookahead *lookahead, struct file_match *ret)
{
	const struct perf_mapping mapping = with_listed_id(identifier, recorded);
	struct known_match *const known = find_match(identifier, &mapping, lookahead);

	if (!known)
		return false;
	*ret = known->match;
	if (!ret->variant || ret->variant->fault || !mapping.length ||
	    image_bias_of_mapping(variant_image(ret->variant), mapping.start, mapping.length,
				  mapping.offset, &ret->bias))
		return true;
	/* Records made up for perf2bolt put a fixed-address program at 0. */
	if (!mapping.start && !image_is_pie(variant_image(ret->variant)))
		return true;
	if (!known->impostor) {
		AUTO_FREE char *path = xstrndup(mapping.path.data, mapping.path.length);
		AUTO_FREE char *reason = xasprintf(
			"was another file than %s: that has no code for a mapping of offset %#" PRIx64
			" at %#" PRIx64,
			variant_image(ret->variant)->path, mapping.offset, mapping.start);

		known->impostor =
			variants_add_unreadable(identifier->variants, path, reason, false);
	}
	ret->variant = known->impostor;
	return ret->variant != NULL;
}

bool
identify_anonymous(struct identifier *identifier, const struct perf_mapping *recorded,
		   struct lookahead *lookahead, struct file_match *ret)
{
	struct variants *const variants = identifier->variants;
	struct variant *const variant = variants_mappable(variants);
	const struct image *const image = variant_image(variant);
	AUTO(evidence_deinit) struct evidence evidence = {0};
	struct perf_mapping mapping = *recorded;
	struct candidates candidates = {0};

	*ret = (struct file_match){0};
	candidates_add(&candidates, variant, support_as_moved_text(image, &mapping));
	if (!candidates.count || !image_bias_of_mapping(image, mapping.start, mapping.length,
							mapping.offset, &ret->bias))
		return true;

	const struct text_key key = {mapping.length, image_is_pie(image) ? 0 : mapping.start};
	struct known_match *known = table_find(&identifier->matches, &key);
	if (!known) {
		if (lookahead && !evidence_gather(&evidence, lookahead, &mapping))
			return false;
		known = table_add(&identifier->matches, struct known_match, &key);
		if (candidates_choose(&candidates, variants, &evidence))
			known->match.variant = variant;
	}
	ret->variant = known->match.variant;
	return true;
}
