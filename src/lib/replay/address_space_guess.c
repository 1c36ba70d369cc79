/* Placing samples that come with no mapping, as plain `perf script` prints them. */
#include <ctype.h>

#include "lib/bolt/generation_note.h"
#include "lib/replay/address_space.h"

/* For a PIE whose samples are all file offsets: any bias will do that no offset can reach. */
#define NOTIONAL_BIAS (UINT64_C(1) << 46)

/* Some releases of perf print a call chain's frames as offsets in their files. */
static bool
may_be_file_offset(const struct perf_sample *sample, const struct image *image)
{
	return sample->ip_from_call_chain && sample->ip < image->file.size;
}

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
	if (may_be_file_offset(sample, image))
		return space->has_bias || space_add_member(space, member, NOTIONAL_BIAS);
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
	if (dso.member)
		return place >> PLACE_ADDRESS_BITS ==
			       dso.member->place_base >> PLACE_ADDRESS_BITS ||
		       add_named_by_sample(spaces, space, dso.member, sample);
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

static bool
starts_symbol(struct family *family, uint64_t place, const struct perf_sample *sample)
{
	const struct location at = family_locate(family, place);
	const uint64_t start = at.address - sample->symbol_offset;

	if (!at.code || !sample->has_symbol_offset)
		return false;
	return at.code->layout
		       ? fragment_containing(at.code->layout, at.address)->address == start
		       : function_containing(&family->program, at.address)->address == start;
}

uint64_t
spaces_place_of_ip(struct spaces *spaces, const struct space *space,
		   const struct perf_sample *sample)
{
	const uint64_t as_address = place_of(space, sample->ip);
	struct identity dso;

	if (!sample->ip_from_call_chain || !identify_dso(spaces, sample, &dso))
		return as_address;
	if (!dso.member)
		return dso.was_read ? PLACE_OUTSIDE : as_address;
	if (dso.member->unusable)
		return dso.member->place_base;

	/* In a BOLTed file with fixed addresses, an offset of new code may be an address of old. */
	vec_for_each (segment, &member_image(dso.member)->segments) {
		const uint64_t offset = sample->ip - segment->p_offset;
		const uint64_t as_offset = dso.member->place_base + segment->p_vaddr + offset;

		if (segment_is_code(segment) && offset < segment->p_filesz &&
		    (as_address == PLACE_OUTSIDE ||
		     starts_symbol(spaces->family, as_offset, sample)))
			return as_offset;
	}
	return as_address;
}
