#include "ocolos-swap/patch/redirects.h"

#include <sys/param.h>

#include "lib/arch/arch.h"
#include "lib/elf/dynamic_relocations.h"

struct scan {
	struct redirects *found;
	const struct process *process;
	const struct object *object;
	const struct image *file;
	struct address_range generations; /* all that it can lead into lie here */
};

/* The part of a page that belongs to one segment. */
struct piece {
	uint64_t address;
	size_t size;
	const uint8_t *pristine;
	uint8_t live[PAGE_BYTES];
};

static bool
is_lost(const struct object *object)
{
	return object->role == OBJECT_GENERATION && !object->has_patches;
}

/* The generation of the scanned object that holds the address, or NULL. */
static const struct object *
generation_at(const struct scan *scan, uint64_t address)
{
	const struct object *const found = object_containing(scan->process, address);

	return found && (found->owner == scan->object || is_lost(found)) ? found : NULL;
}

static struct address_range
range_of_generations(const struct process *process, const struct object *object)
{
	struct address_range range = {0};

	vec_for_each (other, &process->objects)
		if ((*other)->owner == object || is_lost(*other))
			range = (struct address_range){range.start ?: (*other)->code.start,
						       (*other)->code.end};
	return range;
}

static bool
lists_entry(const struct object *generation, uint64_t address)
{
	const struct patch_site *const entries = generation->patches.entries.items;
	const size_t count =
		count_up_to(entries, generation->patches.entries.count, address, address);

	return count && entries[count - 1].address == address;
}

/* These two take note of a redirect at an offset, and undo it in the copy. */
static bool
take_jump(const struct scan *scan, struct piece *piece, size_t at)
{
	struct redirect jump = {.address = piece->address + at};

	if (at + ENTRY_JUMP_LENGTH > piece->size ||
	    !jump_decode(piece->live + at, jump.address, &jump.target))
		return false;
	const struct object *const generation = generation_at(scan, jump.target);
	if (!generation || (generation->has_patches &&
			    !lists_entry(generation, jump.address - scan->object->bias)))
		return false;
	vec_push(&scan->found->jumps, jump);
	memcpy(piece->live + at, piece->pristine + at, ENTRY_JUMP_LENGTH);
	return true;
}

static bool
take_slot(const struct scan *scan, struct piece *piece, size_t at)
{
	struct redirect slot = {.address = piece->address + at};

	if (slot.address % sizeof(uint64_t) || at + sizeof(uint64_t) > piece->size)
		return false;
	memcpy(&slot.target, piece->live + at, sizeof(uint64_t));
	memcpy(&slot.original, piece->pristine + at, sizeof(uint64_t));
	if (slot.target == slot.original || !generation_at(scan, slot.target))
		return false;
	slot.original += scan->object->bias;
	vec_push(&scan->found->slots, slot);
	memcpy(piece->live + at, piece->pristine + at, sizeof(uint64_t));
	return true;
}

/* Its first bytes may equal those that it replaced.  Some linkers put vtables among the code. */
static bool
take_redirect_around(const struct scan *scan, struct piece *piece, size_t at)
{
	const size_t into_word = (piece->address + at) % sizeof(uint64_t);

	for (size_t start = at - MIN(at, ENTRY_JUMP_LENGTH - 1); start <= at; start++)
		if (take_jump(scan, piece, start))
			return true;
	return into_word <= at && take_slot(scan, piece, at - into_word);
}

static void
scan_code(const struct scan *scan, struct piece *piece)
{
	enum { STRIDE = 64 };

	for (size_t from = 0; from < piece->size; from += STRIDE) {
		const size_t to = MIN(from + STRIDE, piece->size);

		if (memcmp(piece->live + from, piece->pristine + from, to - from) == 0)
			continue;
		for (size_t at = from; at < to; at++)
			if (piece->live[at] != piece->pristine[at] &&
			    !take_redirect_around(scan, piece, at) && !scan->found->foreign)
				scan->found->foreign = piece->address + at;
	}
}

static void
scan_data(const struct scan *scan, struct piece *piece)
{
	uint64_t word;

	for (size_t at = -piece->address % sizeof(word); at + sizeof(word) <= piece->size;
	     at += sizeof(word)) {
		memcpy(&word, piece->live + at, sizeof(word));
		if (word >= scan->generations.start && word < scan->generations.end)
			take_slot(scan, piece, at);
	}
}

/* Only a page that the process has a private copy of can differ from the file. */
static bool
scan_segment(const struct scan *scan, const Elf64_Phdr *segment)
{
	const struct bytes pristine = image_bytes_at(scan->file, segment->p_vaddr);
	const uint64_t start = segment->p_vaddr + scan->object->bias;
	const uint64_t end = start + MIN(segment->p_filesz, pristine.size);
	const uint64_t first_page = start - start % PAGE_BYTES;
	AUTO_FREE uint8_t *states =
		process_page_states(scan->process, first_page, roundup(end, (uint64_t)PAGE_BYTES));
	struct piece piece;

	if (!states)
		return false;
	for (uint64_t page = first_page; page < end; page += PAGE_BYTES) {
		if (states[(page - first_page) / PAGE_BYTES] != PAGE_PRIVATE)
			continue;
		piece.address = MAX(page, start);
		piece.size = MIN(page + PAGE_BYTES, end) - piece.address;
		piece.pristine = pristine.data + (piece.address - start);
		if (!process_read(scan->process, piece.address, piece.live, piece.size))
			return false;
		(segment_is_code(segment) ? scan_code : scan_data)(scan, &piece);
	}
	return true;
}

/* Under lazy binding they lie among the variables, where no other word may be touched. */
static bool
scan_writable_plt_slots(const struct scan *scan)
{
	struct relocation_reader reader = relocation_reader_over(scan->file, RELOCATIONS_OF_PLT);

	for (struct dynamic_relocation entry; relocation_reader_next(&reader, &entry);) {
		struct redirect slot = {.address = entry.place + scan->object->bias};

		if (entry.symbol.st_shndx == SHN_UNDEF ||
		    ELF64_ST_TYPE(entry.symbol.st_info) != STT_FUNC ||
		    image_stays_read_only(scan->file, entry.place, sizeof(slot.target)))
			continue;
		if (!process_read(scan->process, slot.address, &slot.target, sizeof(slot.target)))
			return false;
		if (generation_at(scan, slot.target))
			vec_push(&scan->found->slots, slot);
	}
	return true;
}

/* Where the file holds no value, its relocation says what the dynamic linker put there. */
static void
apply_relocations(const struct scan *scan, enum relocation_table table)
{
	struct relocation_reader reader = relocation_reader_over(scan->file, table);
	const uint64_t bias = scan->object->bias;
	const struct redirect_list *const slots = &scan->found->slots;
	struct dynamic_relocation relocation;
	size_t next = 0;

	while (slots->count && relocation_reader_next(&reader, &relocation)) {
		const uint64_t place = relocation.place + bias;

		/* They mostly ascend, so the search can mostly be spared. */
		if ((next && slots->items[next - 1].address >= place) ||
		    (next < slots->count && slots->items[next].address < place))
			next = count_up_to(slots->items, slots->count, address, place - 1);
		if (next < slots->count && slots->items[next].address == place)
			slots->items[next++].original =
				bias + relocation.symbol.st_value + relocation.addend;
	}
}

/* We change only words that named the object's own code. */
static void
drop_others_slots(const struct scan *scan)
{
	struct redirect_list *const slots = &scan->found->slots;
	size_t kept = 0;

	vec_for_each (slot, slots)
		if (object_containing(scan->process, slot->original) == scan->object)
			slots->items[kept++] = *slot;
	slots->count = kept;
}

static int
compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct redirect *)a)->address,
		       ((const struct redirect *)b)->address);
}

static bool
is_untouched(const struct process *process, const struct object *object)
{
	const struct address_range code = object->code;
	AUTO_FREE uint8_t *states = process_page_states(process, code.start, code.end);

	return states && !memchr(states, PAGE_PRIVATE, (code.end - code.start) / PAGE_BYTES);
}

static bool
find_pristine(struct object *object, const struct image **ret)
{
	vec_for_each (generation, &object->generations)
		if (!object_pristine(object) &&
		    object_open_original(object, (*generation)->image, NULL))
			break;
	*ret = object_pristine(object);
	return *ret || fail_as(FAILURE_DENIED, "%s was deleted or replaced; run as root to read it",
			       object_path(object));
}

bool
redirects_read(struct redirects *redirects, const struct process *process, struct object *object)
{
	struct scan scan = {redirects, process, object, NULL,
			    range_of_generations(process, object)};

	*redirects = (struct redirects){0};
	if (object->is_copy && is_untouched(process, object))
		return true;
	if (!find_pristine(object, &scan.file))
		return false;
	vec_for_each (segment, &scan.file->segments) {
		const bool is_read_only =
			segment->p_type == PT_GNU_RELRO ||
			(segment->p_type == PT_LOAD && !(segment->p_flags & PF_W));

		if ((segment_is_code(segment) || (scan.generations.end && is_read_only)) &&
		    !scan_segment(&scan, segment))
			return false;
	}
	if (scan.generations.end && !scan_writable_plt_slots(&scan))
		return false;
	vec_sort(&redirects->slots, compare_addresses);
	apply_relocations(&scan, RELOCATIONS_OF_DATA);
	apply_relocations(&scan, RELOCATIONS_OF_PLT);
	drop_others_slots(&scan);
	return true;
}

void
redirects_deinit(struct redirects *redirects)
{
	vec_deinit(&redirects->jumps);
	vec_deinit(&redirects->slots);
}

const struct redirect *
redirect_by_address(const struct redirect_list *list, uint64_t address)
{
	const size_t count = count_up_to(list->items, list->count, address, address);

	return count && list->items[count - 1].address == address ? &list->items[count - 1] : NULL;
}

bool
may_have_redirects(const struct process *process, const struct object *object)
{
	if (object->generations.count)
		return true;
	if (!object_may_be_swapped(object))
		return false;
	vec_for_each (other, &process->objects)
		if (is_lost(*other))
			return true;
	return false;
}
