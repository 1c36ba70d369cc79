/* Locating samples that come with no mapping, as plain `perf script` prints them. */
#include <ctype.h>

#include "lib/bolt/generation_note.h"
#include "lib/replay/locator.h"

/* For a PIE whose samples are all file offsets: any bias will do that no offset can reach. */
#define NOTIONAL_BIAS (UINT64_C(1) << 46)

/* Some releases of perf print a call chain's frames as offsets in their files. */
static bool
may_be_file_offset(const struct perf_sample *sample, const struct image *image)
{
	return sample->ip_from_call_chain && sample->ip < image->file.size;
}

static bool
identify_dso(struct locator *locator, const struct perf_sample *sample, struct file_match *ret)
{
	const struct perf_mapping mapping = {
		.pid = sample->pid, .start = sample->ip, .path = sample->dso};

	*ret = (struct file_match){0};
	return !sample->dso.length || sample->dso.data[0] != '/' ||
	       identify_file(&locator->identifier, &mapping, NULL, ret);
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
		if (!symbol_is_function(symbol) || (start - symbol->address) % PAGE_BYTES ||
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
map_named_by_sample(struct located_sample *located, const struct variant *variant)
{
	const struct perf_sample *const sample = &located->sample;
	struct address_space *const space = &located->process->space;
	const struct image *const image = variant_image(variant);
	uint64_t bias = 0;

	if (variant->fault)
		return address_space_map(space, variant, sample->ip, 1, sample->ip);
	/* A generation is linked for the address at which it is loaded. */
	if (image_is_generation(image) || !image_is_pie(image))
		return address_space_map_whole(space, variant, 0);
	if (may_be_file_offset(sample, image))
		return space->has_bias || address_space_map_whole(space, variant, NOTIONAL_BIAS);
	located->is_unmapped = !bias_from_symbol(image, sample, &bias);
	return located->is_unmapped || address_space_map_whole(space, variant, bias);
}

static bool
map_at_link_addresses(struct locator *locator, struct sampled_process *process)
{
	const struct variants *const variants = locator->identifier.variants;
	const struct variant *const named = variants->named;

	vec_for_each (segment, &variants->program.image.segments)
		if (segment_is_code(segment) &&
		    orphans_contest(&locator->orphans, process,
				    (struct address_range){segment->p_vaddr,
							   segment->p_vaddr + segment->p_filesz}))
			return true;
	if (named->layout.overwrites && !locator->named_ran)
		return fail(
			"%s was rewritten in place, so only a mapping can say which layout ran; "
			"use perf script --show-mmap-events, or --maps",
			variant_image(named)->path);
	return address_space_map_whole(&process->space, variants_original(variants), 0) &&
	       address_space_map_whole(&process->space, named, 0);
}

bool
locator_guess(struct locator *locator, struct located_sample *located)
{
	const struct variants *const variants = locator->identifier.variants;
	const struct perf_sample *const sample = &located->sample;
	struct address_space *const space = &located->process->space;
	struct file_match dso;

	if (!identify_dso(locator, sample, &dso))
		return false;
	if (!variants->named)
		return true;

	const uint64_t ip = code_address_of(space, sample->ip);
	if (dso.variant)
		return ip >> LINK_ADDRESS_BITS == dso.variant->base >> LINK_ADDRESS_BITS ||
		       map_named_by_sample(located, dso.variant);
	if (image_is_pie(&variants->program.image)) {
		located->is_unmapped = !space->has_bias && !dso.was_read;
		return true;
	}
	if (!space->has_bias && !dso.was_read)
		return map_at_link_addresses(locator, located->process);
	/* Another program at the same addresses. */
	if (dso.was_read && ip != CODE_OUTSIDE && !sample->ip_from_call_chain)
		address_space_clear(space);
	return true;
}

static bool
starts_symbol(struct variants *variants, uint64_t code_address, const struct perf_sample *sample)
{
	const struct location at = variants_locate(variants, code_address);
	const uint64_t start = at.address - sample->symbol_offset;

	if (!at.code || !sample->has_symbol_offset)
		return false;
	return at.code->layout
		       ? fragment_containing(at.code->layout, at.address)->address == start
		       : function_containing(&variants->program, at.address)->address == start;
}

uint64_t
locate_ip(struct locator *locator, const struct located_sample *located)
{
	const struct perf_sample *const sample = &located->sample;
	const uint64_t as_address = code_address_of(&located->process->space, sample->ip);
	struct file_match dso;

	if (!sample->has_ip)
		return CODE_OUTSIDE;
	if (!sample->ip_from_call_chain || !identify_dso(locator, sample, &dso))
		return as_address;
	if (!dso.variant)
		return dso.was_read ? CODE_OUTSIDE : as_address;
	if (dso.variant->fault)
		return dso.variant->base;

	/* In a BOLTed file with fixed addresses, an offset of new code may be an address of old. */
	vec_for_each (segment, &variant_image(dso.variant)->segments) {
		const uint64_t offset = sample->ip - segment->p_offset;
		const uint64_t as_offset = dso.variant->base + segment->p_vaddr + offset;

		if (segment_is_code(segment) && offset < segment->p_filesz &&
		    (as_address == CODE_OUTSIDE ||
		     starts_symbol(locator->identifier.variants, as_offset, sample)))
			return as_offset;
	}
	return as_address;
}
