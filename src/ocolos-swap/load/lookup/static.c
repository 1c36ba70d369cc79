#include "ocolos-swap/load/lookup/static.h"

#include <sys/param.h>

#include "lib/arch/arch.h"
#include "lib/base/buffer.h"
#include "ocolos-swap/load/lookup/debugger.h"
#include "ocolos-swap/load/lookup/static_tables.h"
#include "ocolos-swap/load/map_file.h"
#include "ocolos-swap/process/pause.h"

#define TABLES_NAME "ocolos-unwind."

enum {
	PAGE_WORDS = PAGE_BYTES / sizeof(uint64_t),
	NEARBY = 8,        /* words: variables of one source file lie together */
	MOST_DIGESTS = 16, /* the program's segments, and the vDSO */
};

/* How glibc 2.35 and later keep an object for _dl_find_object(). */
struct digest {
	uint64_t start, end, link, eh_frame_header;
};

/* The places in the process that say where its unwind tables are. */
struct holders {
	const struct process *process;
	VEC(uint64_t) of_segments; /* pointers to the program headers */
	VEC(uint64_t) digests;     /* _dlfo_main, which is asked first and is unused if static */
	uint64_t link;
};

/* Is given each word in turn, and may look NEARBY words to either side. */
typedef void inspector(struct holders *holders, uint64_t address, const uint64_t *word);

static void
holders_deinit(struct holders *holders)
{
	vec_deinit(&holders->of_segments);
	vec_deinit(&holders->digests);
}

/* Passes over the pages that the process has never touched. */
static bool
scan(struct holders *holders, struct address_range range, inspector *inspect)
{
	const uint64_t start = range.start / PAGE_BYTES * PAGE_BYTES;
	const uint64_t end = roundup(range.end, (uint64_t)PAGE_BYTES);
	AUTO_FREE uint8_t *states = process_page_states(holders->process, start, end);

	for (uint64_t page = start; states && page < end; page += PAGE_BYTES) {
		const uint64_t margin = NEARBY * sizeof(uint64_t);
		const uint64_t from = MAX(page - margin, start);
		const uint64_t to = MIN(page + PAGE_BYTES + margin, end);

		if (states[(page - start) / PAGE_BYTES] != PAGE_PRIVATE)
			continue;
		uint64_t words[NEARBY + PAGE_WORDS + NEARBY] = {0};
		if (!process_read(holders->process, from, (char *)words + margin - (page - from),
				  to - from))
			return false;
		for (size_t i = 0; i < PAGE_WORDS; i++)
			inspect(holders, page + i * sizeof(uint64_t), &words[NEARBY + i]);
	}
	return states != NULL;
}

static const struct mapping *
tables_containing(const struct process *process, uint64_t address)
{
	const struct mapping *const mapping = maps_find_containing(&process->maps, address);

	return mapping && strncmp(basename(mapping->path), TABLES_NAME, strlen(TABLES_NAME)) == 0
		       ? mapping
		       : NULL;
}

static bool
points_to_segments(const struct process *process, uint64_t value)
{
	const struct object *const executable = process->executable;
	const struct mapping *const tables = tables_containing(process, value);
	const Elf64_Phdr *const first = image_segment_by_type(executable->image, PT_LOAD);

	return value == (tables ? tables->start
				: executable->bias + first->p_vaddr - first->p_offset +
					  executable->image->header.e_phoff);
}

/* glibc's link map, and its _dl_phdr before that, have the count of headers close by. */
static void
inspect_for_segments(struct holders *holders, uint64_t address, const uint64_t *word)
{
	const size_t count = holders->process->executable->image->segments.count;

	if ((word[-1] == count || word[1] == count || (uint16_t)word[2] == count) &&
	    points_to_segments(holders->process, *word))
		vec_push(&holders->of_segments, address);
}

/* musl asks the auxiliary vector each time. */
static void
inspect_auxiliary(struct holders *holders, uint64_t address, const uint64_t *word)
{
	if (word[-1] == AT_PHDR && word[1] == AT_PHENT && word[2] == sizeof(Elf64_Phdr) &&
	    points_to_segments(holders->process, *word))
		vec_push(&holders->of_segments, address);
}

/* If `array` holds a digest of the program's code, the link map that it names; else 0. */
static uint64_t
link_in_digests(const struct process *process, uint64_t array)
{
	const struct object *const executable = process->executable;
	struct digest digest;

	for (size_t i = 0; i < MOST_DIGESTS && process_read(process, array + i * sizeof(digest),
							    &digest, sizeof(digest));
	     i++)
		vec_for_each (segment, &executable->image->segments)
			if (segment_is_code(segment) &&
			    digest.start == executable->bias + segment->p_vaddr &&
			    digest.end == digest.start + segment->p_memsz)
				return digest.link;
	return 0;
}

static bool
points_to_search_table(const struct process *process, uint64_t value)
{
	const struct mapping *const tables = tables_containing(process, value);

	return tables && value == tables->start + static_tables_header_offset(process->executable);
}

/* It is marked as empty or is of our making, and the array of the other digests is named nearby. */
static void
inspect_for_digest(struct holders *holders, uint64_t address, const uint64_t *word)
{
	static const struct digest empty = {UINT64_MAX, UINT64_MAX};
	uint64_t link = 0;

	if (memcmp(word, &empty, sizeof(empty)) != 0 &&
	    !points_to_search_table(holders->process, word[3]))
		return;
	for (int i = -NEARBY; i <= NEARBY && !link; i++)
		link = link_in_digests(holders->process, word[i]);
	if (link) {
		holders->link = link;
		vec_push(&holders->digests, address);
	}
}

static bool
scan_data(struct holders *holders, inspector *inspect)
{
	const struct object *const executable = holders->process->executable;

	vec_for_each (segment, &executable->image->segments) {
		const uint64_t start = executable->bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
		    !scan(holders, (struct address_range){start, start + segment->p_memsz},
			  inspect))
			return false;
	}
	return true;
}

static bool
scan_stack(struct holders *holders)
{
	const struct process *const process = holders->process;

	vec_for_each (mapping, &process->maps)
		if (strcmp(mapping->path, "[stack]") == 0)
			return scan(holders, (struct address_range){mapping->start, mapping->end},
				    inspect_auxiliary);
	return true;
}

/* A stripped program still has the message of the code that makes the digests. */
static bool
has_digests(const struct image *image)
{
	static const char message[] = "cannot allocate memory for find-object data";

	return memmem(image->file.data, image->file.size, message, strlen(message)) != NULL;
}

static bool
holders_find(struct holders *holders, const struct process *process)
{
	const struct object *const executable = process->executable;
	const bool is_glibc = image_section_by_name(executable->image, ".note.ABI-tag") != NULL;
	const bool needs_digest = has_digests(executable->image);

	*holders = (struct holders){.process = process};
	if (!scan_data(holders, inspect_for_segments) || (!is_glibc && !scan_stack(holders)) ||
	    (needs_digest && !scan_data(holders, inspect_for_digest)))
		return false;
	return (holders->of_segments.count && holders->digests.count == needs_digest) ||
	       fail_as(FAILURE_UNSUPPORTED,
		       "the C library in %s keeps its unwind tables in a way that is not known, so "
		       "its unwinder cannot be told of new code; link it dynamically",
		       object_path(executable));
}

/* LLVM's unwinder passes over an object whose bias is higher than the address that it seeks. */
static uint64_t
lowest_address(const struct process *process)
{
	const struct object *const executable = process->executable;

	return executable->bias ? executable->code.end : process->stat.start_brk;
}

static struct address_range
span_of_generations(const struct process *process, size_t *ret_count)
{
	struct address_range span = {0};

	*ret_count = 0;
	vec_for_each (object, &process->objects) {
		const struct address_range code = (*object)->code;

		if ((*object)->role == OBJECT_GENERATION && code.start >= lowest_address(process)) {
			span = (struct address_range){span.start ?: code.start, code.end};
			++*ret_count;
		}
	}
	return span;
}

bool
static_lookup_check(const struct process *process)
{
	AUTO(holders_deinit) struct holders holders = {0};
	AUTO(static_tables_deinit) struct static_tables tables = {0};

	return holders_find(&holders, process) &&
	       static_tables_init(&tables, process, (struct address_range){0});
}

/* Unwinders remember the table of a segment, so no new code may come inside an earlier span. */
void
static_lookup_narrow(const struct process *process, struct address_request *request)
{
	size_t count;

	request->lowest = MAX(request->lowest, lowest_address(process));
	request->avoid = span_of_generations(process, &count);
}

static bool
map_tables(struct process *process, struct store *store, const struct static_tables *tables,
	   const char *name, uint64_t *ret)
{
	const uint64_t size = roundup(static_tables_size(tables), (uint64_t)PAGE_BYTES);
	const struct address_range described = {process->executable->code.start, tables->span.end};
	struct address_request request = address_request_near(described, size);
	AUTO(buffer_deinit) struct buffer file = {0};

	vec_for_each (mapping, &process->maps) {
		*ret = mapping->start;
		if (strcmp(basename(mapping->path), name) == 0)
			return true;
	}
	request.lowest = MAX(request.lowest, lowest_address(process));
	if (!address_find(process, &request, ret))
		return false;
	static_tables_write(tables, *ret, &file);
	return store_add(store, name, buffer_bytes(&file), size) &&
	       map_file(process, store, name, *ret, size, PROT_READ);
}

struct writes {
	struct paused_write *items;
	size_t count, capacity;
};

static void
add_write(struct writes *writes, const struct process *process, uint64_t address, uint64_t value)
{
	struct paused_write write = {address, sizeof(value)};
	uint64_t present;

	memcpy(write.bytes, &value, sizeof(value));
	if (!process_read(process, address, &present, sizeof(present)) || present != value)
		vec_push(writes, write);
}

/* Each table has all that those before it had, so a thread may see any part of these writes. */
bool
static_lookup_update(struct process *process, struct store *store)
{
	AUTO(holders_deinit) struct holders holders = {0};
	AUTO(static_tables_deinit) struct static_tables tables = {0};
	AUTO_FREE struct writes writes = {0};
	size_t count;
	const struct address_range span = span_of_generations(process, &count);
	AUTO_FREE char *name = xasprintf(TABLES_NAME "%zu", count);
	struct debug_anchor debug;
	uint64_t address;

	if (!holders_find(&holders, process) || !debug_anchor_read(&debug, process) ||
	    !static_tables_init(&tables, process, span) ||
	    !map_tables(process, store, &tables, name, &address))
		return false;
	vec_for_each (holder, &holders.of_segments)
		add_write(&writes, process, *holder, address);
	vec_for_each (digest, &holders.digests) {
		add_write(&writes, process, *digest + offsetof(struct digest, eh_frame_header),
			  address + static_tables_header_offset(process->executable));
		add_write(&writes, process, *digest + offsetof(struct digest, link), holders.link);
		add_write(&writes, process, *digest + offsetof(struct digest, end), span.end);
		add_write(&writes, process, *digest + offsetof(struct digest, start), span.start);
	}
	if (debug.address)
		add_write(&writes, process,
			  debug.address + offsetof(struct debug_namespace, first_link),
			  address + static_tables_links_offset(&tables));
	return !writes.count || pause_and_write(process, writes.items, writes.count);
}
