#include "lib/replay/address_space.h"

#include <sys/param.h>

#include "lib/bolt/generation_note.h"

void
address_space_clear(struct address_space *space)
{
	vec_deinit(&space->regions);
	*space = (struct address_space){0};
}

/* Makes the range a region, or with no `to_code` takes it out of those there are. */
static bool
overlay(struct address_space *space, uint64_t start, uint64_t size, const uint64_t *to_code)
{
	const uint64_t end = start + size;
	struct region pieces[3];
	size_t count = 0;

	if (end <= start)
		return true;

	/* The regions in [first, last) give way to the pieces. */
	const struct region *const regions = space->regions.items;
	const size_t last = count_up_to(regions, space->regions.count, start, end - 1);
	size_t first = last;
	while (first && regions[first - 1].start + regions[first - 1].size > start)
		first--;
	if (first < last && regions[first].start < start)
		pieces[count++] = (struct region){
			regions[first].start, start - regions[first].start, regions[first].to_code};
	if (to_code)
		pieces[count++] = (struct region){start, size, *to_code};
	if (first < last && regions[last - 1].start + regions[last - 1].size > end)
		pieces[count++] =
			(struct region){end, regions[last - 1].start + regions[last - 1].size - end,
					regions[last - 1].to_code};
	if (!count && first == last)
		return true;
	if (space->regions.count + count > MOST_REGIONS)
		return fail("a process maps the program over %d times; the input is not a real "
			    "recording",
			    MOST_REGIONS);
	vec_reserve(&space->regions, count);
	memmove(space->regions.items + first + count, space->regions.items + last,
		(space->regions.count - last) * sizeof(*pieces));
	memcpy(space->regions.items + first, pieces, count * sizeof(*pieces));
	space->regions.count += count - (last - first);
	return true;
}

bool
address_space_unmap(struct address_space *space, uint64_t start, uint64_t size)
{
	return overlay(space, start, size, NULL);
}

static void
set_bias(struct address_space *space, const struct variant *variant, uint64_t bias)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};

	if (variant->fault)
		return;
	if (image_is_generation(variant_image(variant))) {
		if (space->has_bias || !generation_note_read(&note, variant_image(variant)))
			return;
		bias += note.executable_bias;
	}
	space->has_bias = true;
	space->bias = bias;
}

/* Cuts the range off where its link-time addresses would no longer fit in a code address. */
static bool
add_region(struct address_space *space, const struct variant *variant, uint64_t start,
	   uint64_t size, uint64_t bias)
{
	const uint64_t limit = UINT64_C(1) << LINK_ADDRESS_BITS;
	const uint64_t to_code = variant->base - bias;

	return start - bias >= limit ||
	       overlay(space, start, MIN(size, limit - (start - bias)), &to_code);
}

bool
address_space_map(struct address_space *space, const struct variant *variant, uint64_t start,
		  uint64_t size, uint64_t bias)
{
	set_bias(space, variant, bias);
	return add_region(space, variant, start, size, bias);
}

bool
address_space_map_whole(struct address_space *space, const struct variant *variant, uint64_t bias)
{
	set_bias(space, variant, bias);
	vec_for_each (segment, &variant_image(variant)->segments)
		if (segment_is_code(segment) &&
		    !add_region(space, variant, segment->p_vaddr + bias, segment->p_filesz, bias))
			return false;
	return true;
}

bool
address_space_copy_over(struct address_space *space, const struct address_space *other)
{
	vec_for_each (region, &other->regions)
		if (!overlay(space, region->start, region->size, &region->to_code))
			return false;
	if (other->has_bias) {
		space->has_bias = true;
		space->bias = other->bias;
	}
	return true;
}

bool
address_space_fill_in(struct address_space *space, const struct variant *variant,
		      struct address_range anonymous)
{
	vec_for_each (segment, &variant_image(variant)->segments) {
		const uint64_t loaded = segment->p_vaddr + space->bias;
		const uint64_t start = MAX(loaded, anonymous.start);
		const uint64_t end = MIN(loaded + segment->p_filesz, anonymous.end);

		if (segment_is_code(segment) && start < end && !region_containing(space, start) &&
		    !add_region(space, variant, start, end - start, space->bias))
			return false;
	}
	return true;
}
