#include "lib/replay/candidates.h"

#include "lib/elf/build.h"

void
candidates_add(struct candidates *candidates, struct variant *variant, enum support support)
{
	struct candidate *candidate = candidates->items;

	if (!variant || !support)
		return;
	while (candidate->variant && candidate->variant != variant)
		candidate++;
	candidates->count += !candidate->variant;
	if (support > candidate->support)
		*candidate = (struct candidate){variant, support};
}

static bool
is_allowed(const struct candidates *candidates, const struct candidate *candidate,
	   const struct evidence *evidence)
{
	if (candidate->support >= SUPPORT_BUILD_ID)
		return !fit_is_worse_than(candidate->fit, MANY_MISFITS_PERCENT);
	if (fit_is_worse_than(candidate->fit, FEW_MISFITS_PERCENT))
		return false;
	if (candidate->support > SUPPORT_SIZE)
		return true;
	return candidate->fit.fits >= FEWEST_ADDRESSES_TO_JUDGE &&
	       (!candidates->rival || evidence_tells_apart(evidence, candidates->rival,
							   variant_image(candidate->variant)));
}

const struct candidate *
candidates_choose(struct candidates *candidates, struct variants *variants,
		  const struct evidence *evidence)
{
	const struct candidate *best = NULL;

	for (size_t i = 0; i < candidates->count; i++) {
		struct candidate *const candidate = &candidates->items[i];

		candidate->fit = evidence_fit(evidence, variants, candidate->variant);
		if (is_allowed(candidates, candidate, evidence) &&
		    (!best || (COMPARE(best->fit.misfits, candidate->fit.misfits)
				       ?: COMPARE(candidate->support, best->support)) > 0))
			best = candidate;
	}
	return best;
}

const struct candidate *
candidates_favourite(const struct candidates *candidates)
{
	const struct candidate *best = NULL;

	for (size_t i = 0; i < candidates->count; i++)
		if (!best || candidates->items[i].support > best->support)
			best = &candidates->items[i];
	return best;
}

struct perf_mapping
segment_as_mapped(const Elf64_Phdr *segment, uint64_t bias)
{
	const uint64_t slack = segment->p_vaddr % PAGE_BYTES;
	const uint64_t size = slack + segment->p_filesz;

	return (struct perf_mapping){.start = bias + segment->p_vaddr - slack,
				     .length = size + -size % PAGE_BYTES,
				     .offset = segment->p_offset - slack};
}

bool
has_segment_like(const struct image *image, const struct perf_mapping *mapping)
{
	vec_for_each (segment, &image->segments) {
		const struct perf_mapping own = segment_as_mapped(segment, 0);

		if (segment_is_code(segment) && own.length == mapping->length &&
		    own.offset == mapping->offset &&
		    (image_is_pie(image) || own.start == mapping->start))
			return true;
	}
	return false;
}

/* Where code comes first in a library, the loader maps the whole span before the rest over it. */
bool
has_segment_of_other_length(const struct image *image, const struct perf_mapping *mapping)
{
	vec_for_each (segment, &image->segments) {
		const struct perf_mapping own = segment_as_mapped(segment, 0);

		if (segment_is_code(segment) && own.offset && own.offset == mapping->offset)
			return mapping->length && own.length != mapping->length;
	}
	return false;
}

enum support
support_as_moved_text(const struct image *image, struct perf_mapping *mapping)
{
	uint64_t bias;

	vec_for_each (segment, &image->segments) {
		if (!segment_is_code(segment))
			continue;
		mapping->offset = segment_as_mapped(segment, 0).offset;
		if (has_segment_like(image, mapping))
			return image_is_pie(image) ? SUPPORT_SIZE : SUPPORT_NAME_AND_SIZE;
		break;
	}
	return !image_is_pie(image) && image_bias_of_mapping(image, mapping->start, mapping->length,
							     0, &bias)
		       ? SUPPORT_SIZE
		       : SUPPORT_NONE;
}
