/* Questions that several steps of the analysis ask. */
#include "elfrecover/analysis.h"

enum { STRETCH = 1024, KEPT_IN_MEMORY = 2 << 20 };

uint64_t
next_marked(const struct analysis *analysis, enum mark kind, uint64_t start, uint64_t end)
{
	const uint64_t base = analysis->span.start;

	for (uint64_t at = start; at < end && at >= base && at < analysis->span.end;) {
		const uint64_t bits = analysis->marks[kind][(at - base) / 64] >> (at - base) % 64;

		if (bits) {
			at += (uint64_t)__builtin_ctzll(bits);
			return at < end ? at : end;
		}
		at += 64 - (at - base) % 64;
	}
	return end;
}

bool
is_in_code(const struct analysis *analysis, uint64_t address)
{
	const size_t count =
		count_up_to(analysis->code.items, analysis->code.count, start, address);

	return count && address < analysis->code.items[count - 1].end;
}

bool
is_constant_data(const struct analysis *analysis, uint64_t address)
{
	vec_for_each (segment, &analysis->image->segments)
		if ((segment->p_type == PT_GNU_RELRO ||
		     (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))) &&
		    address - segment->p_vaddr < segment->p_filesz)
			return !is_in_code(analysis, address);
	return false;
}

bool
is_null(const struct analysis *analysis, uint64_t start, uint64_t end)
{
	struct cursor bytes = image_range(analysis->image, start, end - start);

	while (cursor_left(&bytes))
		if (cursor_u8(&bytes))
			return false;
	return !bytes.bad;
}

void
index_parts(struct analysis *analysis)
{
	const size_t stretches = (analysis->span.end - analysis->span.start) / STRETCH + 2;
	uint32_t count = 0;

	analysis->parts_before = xreallocarray(analysis->parts_before, stretches, sizeof(count));
	for (size_t i = 0; i < stretches; i++) {
		while (count < analysis->parts.count &&
		       analysis->parts.items[count].address < analysis->span.start + i * STRETCH)
			count++;
		analysis->parts_before[i] = count;
	}
}

struct part *
part_containing(const struct analysis *analysis, uint64_t address)
{
	if (address < analysis->span.start || address >= analysis->span.end)
		return NULL;

	struct part *const parts = analysis->parts.items;
	const uint32_t *const before =
		&analysis->parts_before[(address - analysis->span.start) / STRETCH];
	const size_t count =
		before[0] + count_up_to(parts + before[0], before[1] - before[0], address, address);

	return count && address < part_end(&parts[count - 1]) ? &parts[count - 1] : NULL;
}

void
release_pages_before(const struct analysis *analysis, const struct part *part)
{
	if (part != analysis->parts.items &&
	    part->address / KEPT_IN_MEMORY != part[-1].address / KEPT_IN_MEMORY)
		image_release_pages(analysis->image);
}

struct word *
word_at(const struct analysis *analysis, uint64_t place)
{
	struct word *const words = analysis->words.items;
	const size_t count = count_up_to(words, analysis->words.count, place, place);

	return count && words[count - 1].place == place ? &words[count - 1] : NULL;
}

static int
compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void
sort_addresses(struct addresses *addresses)
{
	size_t kept = 0;

	vec_sort(addresses, compare_addresses);
	vec_for_each (address, addresses)
		if (!kept || addresses->items[kept - 1] != *address)
			addresses->items[kept++] = *address;
	addresses->count = kept;
}

void
sort_ranges(struct address_range *ranges, size_t count)
{
	if (count)
		qsort(ranges, count, sizeof(*ranges), compare_addresses);
}

void
doubt(struct part *part, enum doubt reason)
{
	if (part && !part->doubt)
		part->doubt = reason;
}

bool
family_is_doubted(const struct part *function)
{
	for (const struct part *part = function; part; part = part->next)
		if (part->doubt)
			return true;
	return false;
}

uint64_t
table_entry(const struct analysis *analysis, uint64_t table, uint8_t entry_size, uint64_t place)
{
	struct cursor entry = image_range(analysis->image, place, entry_size);
	const uint64_t value = cursor_uint(&entry, entry_size);

	if (entry.bad)
		return 0;
	return entry_size == sizeof(uint64_t) ? value : table + (uint64_t)(int32_t)value;
}

size_t
parent_name_length(const char *name)
{
	size_t length = 0;

	for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
		if (strncmp(dot, ".cold", 5) == 0 || strncmp(dot, ".warm", 5) == 0)
			length = (size_t)(dot - name);
	return length;
}
