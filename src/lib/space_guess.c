/* Placing samples that come with no mapping, as plain `perf script` prints them. */
#include <ctype.h>

#include "lib/generation_note.h"
#include "lib/space.h"

static bool
identify_dso(struct spaces *spaces, const struct perf_sample *sample, struct identity *ret)
{
	const struct perf_mapping mapping = {.path = sample->dso};

	*ret = (struct identity){0};
	return !sample->dso.length || sample->dso.data[0] != '/' ||
	       family_identify(spaces->family, &mapping, ret);
}

/* perf demangles, but a mangled name holds the last identifier before any "<" or "(" as it is. */
static bool
could_be_named(const char *name, struct text printed)
{
	size_t end = 0, start;

	if (strncmp(name, "_Z", 2) != 0)
		return text_is(printed, name);
	while (end < printed.length && printed.data[end] != '<' && printed.data[end] != '(')
		end++;
	for (start = end; start && (isalnum((unsigned char)printed.data[start - 1]) ||
				    printed.data[start - 1] == '_');)
		start--;
	return start < end && memmem(name, strlen(name), printed.data + start, end - start);
}

/* A load bias is a whole number of pages, which leaves few symbols that can be the printed one. */
static bool
bias_from_symbol(const struct image *image, const struct perf_sample *sample, uint64_t *ret)
{
	AUTO(symbols_deinit) struct symbols symbols = {0};
	const uint64_t start = sample->ip - sample->symbol_offset;
	bool found = false;

	if (!sample->has_symbol_offset || !symbols_init(&symbols, image))
		return false;
	vec_for_each (symbol, &symbols) {
		if (!symbol_is_function(symbol) || (start - symbol->address) % X86_PAGE_SIZE ||
		    sample->symbol_offset >= symbol->size ||
		    !could_be_named(symbol->name, sample->symbol))
			continue;
		if (found && *ret != start - symbol->address)
			return false;
		found = true;
		*ret = start - symbol->address;
	}
	return found;
}

static bool
add_named_by_sample(struct spaces *spaces, struct space *space, const struct member *member,
		    const struct perf_sample *sample)
{
	const struct image *const image = member_image(member);
	const uint64_t to_place = member->place_base - sample->ip;
	uint64_t bias = 0;

	if (member->unusable)
		return space_overlay(space, sample->ip, 1, &to_place);
	/* A generation is linked for the address at which it is loaded. */
	if (image_is_generation(image) || !image_is_pie(image))
		return space_add_member(space, member, 0);
	if (bias_from_symbol(image, sample, &bias))
		return space_add_member(space, member, bias);
	spaces->unplaced++;
	return true;
}

static bool
add_link_time(struct spaces *spaces, struct space *space)
{
	const struct member *const named = spaces->family->named;

	if (named->layout.overwrites && !spaces->named_ran)
		return fail(
			"%s was rewritten in place, so only a mapping can say which layout ran; "
			"use perf script --show-mmap-events, or --maps",
			member_image(named)->path);
	return space_add_member(space, family_original(spaces->family), 0) &&
	       space_add_member(space, named, 0);
}

bool
space_guess(struct spaces *spaces, struct space *space, const struct perf_sample *sample)
{
	struct identity dso;

	if (!identify_dso(spaces, sample, &dso))
		return false;
	if (!spaces->family->named)
		return true;

	const uint64_t place = place_of(space, sample->ip);
	if (dso.member) {
		const bool known =
			place >> PLACE_ADDRESS_BITS == dso.member->place_base >> PLACE_ADDRESS_BITS;
		return known ||
		       (sample->ip_from_call_chain &&
			sample->ip < member_image(dso.member)->file.size &&
			image_is_pie(member_image(dso.member))) ||
		       add_named_by_sample(spaces, space, dso.member, sample);
	}
	if (image_is_pie(&spaces->family->program.image)) {
		spaces->unplaced += !space->has_bias && !dso.was_read;
		return true;
	}
	if (!space->has_bias && !dso.was_read)
		return add_link_time(spaces, space);
	/* Another program at the same addresses. */
	if (dso.was_read && place != PLACE_OUTSIDE && !sample->ip_from_call_chain) {
		space->regions.count = 0;
		space->has_bias = space->announced = false;
	}
	return true;
}

uint64_t
spaces_place_of_ip(struct spaces *spaces, const struct space *space,
		   const struct perf_sample *sample)
{
	struct identity dso;

	if (!sample->ip_from_call_chain || !identify_dso(spaces, sample, &dso))
		return place_of(space, sample->ip);
	if (!dso.member)
		return dso.was_read ? PLACE_OUTSIDE : place_of(space, sample->ip);

	/* Some releases of perf print a call chain's frames as offsets in their files. */
	const struct image *const image = member_image(dso.member);
	const uint64_t place = place_of(space, sample->ip);
	vec_for_each (segment, &image->segments)
		if (place == PLACE_OUTSIDE && segment_is_code(segment) &&
		    sample->ip - segment->p_offset < segment->p_filesz)
			return dso.member->place_base + segment->p_vaddr +
			       (sample->ip - segment->p_offset);
	return place;
}
