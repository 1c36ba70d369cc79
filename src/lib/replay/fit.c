#include "lib/replay/fit.h"

enum { ENOUGH_ADDRESSES = 256, ENOUGH_SAMPLES = 4096, MOST_VIEWS = 4 };

/* Decodes from the function's start; false if that meets what is no instruction. */
static bool
find_instruction(struct location at, struct instruction *ret)
{
	uint64_t address = at.code->layout
				   ? fragment_containing(at.code->layout, at.address)->address
				   : function_containing(at.code->program, at.address)->address;

	while (next_control(at.code, address, ret) && instruction_end(ret) <= at.address)
		address = instruction_end(ret);
	for (; insn_decode(image_bytes_at(at.code->image, address), address, ret);
	     address = instruction_end(ret))
		if (instruction_end(ret) > at.address)
			return true;
	return false;
}

void
fit_add(struct fit *fit, struct variants *variants, uint64_t code_address, bool is_branch_source)
{
	const struct location at = variants_locate(variants, code_address);
	struct instruction instruction;

	if (!at.code || !find_instruction(at, &instruction))
		return;
	if (instruction.address == at.address &&
	    (!is_branch_source || instruction.flow != FLOW_NEXT ||
	     patch_point_of(at.code, at.address)))
		fit->fits++;
	else
		fit->misfits++;
}

bool
fit_is_worse_than(struct fit fit, unsigned percent)
{
	const size_t total = fit.fits + fit.misfits;

	return total >= FEWEST_ADDRESSES_TO_JUDGE && fit.misfits > 1 &&
	       fit.misfits * 100 > total * percent;
}

struct sighting {
	uint64_t offset; /* in the file */
	uint64_t address;
	bool is_branch_source;
};

/* Where one process has the file: its latest few mappings of it. */
struct viewer {
	int64_t pid;
	struct view {
		uint64_t start, length, offset;
	} views[MOST_VIEWS];
	size_t count;
};

struct scout {
	struct evidence *evidence;
	const struct perf_mapping *file;
	struct table viewers;
	struct viewer latest;
	size_t samples;
};

static struct viewer *
viewer_of(struct scout *scout, int64_t pid)
{
	return table_get(&scout->viewers, struct viewer, &pid);
}

static bool
maps_same_file(const struct perf_mapping *a, const struct perf_mapping *b)
{
	if (perf_mapping_is_anonymous(a))
		return perf_mapping_is_anonymous(b) && a->length == b->length;
	return text_equal(a->path, b->path) && memcmp(&a->inode, &b->inode, sizeof(a->inode)) == 0;
}

static void
see_mapping(struct scout *scout, const struct perf_mapping *mapping)
{
	struct viewer *const viewer = viewer_of(scout, mapping->pid);

	for (struct view *view = viewer->views; view < viewer->views + MOST_VIEWS; view++)
		if (view->start - mapping->start < mapping->length)
			view->length = 0;
	if (!maps_same_file(scout->file, mapping))
		return;
	viewer->views[viewer->count++ % MOST_VIEWS] = (struct view){
		mapping->start, mapping->length,
		perf_mapping_is_anonymous(mapping) ? scout->file->offset : mapping->offset};
	scout->latest = *viewer;
}

static void
see_task(struct scout *scout, const struct perf_record *record)
{
	const struct perf_task *const task = &record->task;
	struct viewer model = {0};

	if (record->kind != PERF_EXEC)
		model = *viewer_of(scout, record->kind == PERF_FORK ? task->parent_pid : task->pid);
	model.pid = task->tid;
	*viewer_of(scout, task->tid) = model;
}

static bool
see_address(struct scout *scout, const struct viewer *viewer, uint64_t address,
	    bool is_branch_source)
{
	for (const struct view *view = viewer->views; view < viewer->views + MOST_VIEWS; view++) {
		const uint64_t offset = address - view->start + view->offset;

		if (address - view->start >= view->length)
			continue;
		if (scout->evidence->by_offset.count < ENOUGH_ADDRESSES) {
			struct sighting *const sighting =
				table_get(&scout->evidence->by_offset, struct sighting, &offset);

			sighting->address = address;
			sighting->is_branch_source |= is_branch_source;
		}
		return true;
	}
	return false;
}

/*
 * A sample of a task that no record speaks of may be from a thread or a child.  It counts if the
 * kernel chose the address, since no other program is then likely to have it.
 */
static void
see_sample(struct scout *scout, const struct perf_sample *sample)
{
	const int64_t pid = sample->pid;
	const struct viewer *viewer = table_find(&scout->viewers, &pid);
	bool seen = false;

	if (!viewer && scout->file->start > UINT32_MAX)
		viewer = &scout->latest;
	if (!viewer)
		return;
	if (sample->has_ip && !sample->ip_from_call_chain && !sample->branch_count)
		seen = see_address(scout, viewer, sample->ip, false);
	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct branch *const branch = &sample->branches[i];

		if (branch->from >= KERNEL_START || branch->to >= KERNEL_START)
			continue;
		seen |= see_address(scout, viewer, branch->from, true);
		seen |= see_address(scout, viewer, branch->to, false);
	}
	scout->samples += seen;
}

bool
evidence_gather(struct evidence *evidence, struct lookahead *lookahead,
		const struct perf_mapping *mapping)
{
	struct scout scout = {evidence, mapping};
	struct perf_record record;
	bool read = true;

	see_mapping(&scout, mapping);
	for (size_t distance = 0;
	     evidence->by_offset.count < ENOUGH_ADDRESSES && scout.samples < ENOUGH_SAMPLES;
	     distance++) {
		read = lookahead_peek(lookahead, distance, &record);
		if (!read || record.kind == PERF_END)
			break;
		if (record.kind == PERF_SAMPLE)
			see_sample(&scout, &record.sample);
		else if (record.kind == PERF_MAPPING)
			see_mapping(&scout, &record.mapping);
		else if (record.kind != PERF_BUILD_ID && record.kind != PERF_EXIT)
			see_task(&scout, &record);
	}
	table_deinit(&scout.viewers);
	return read;
}

void
evidence_deinit(struct evidence *evidence)
{
	table_deinit(&evidence->by_offset);
}

/* False if the image has no code there. */
static bool
link_address_of(const struct image *image, const struct sighting *sighting, uint64_t *ret)
{
	vec_for_each (segment, &image->segments) {
		*ret = image_is_pie(image) ? sighting->offset - segment->p_offset + segment->p_vaddr
					   : sighting->address;
		if (segment_is_code(segment) && *ret - segment->p_vaddr < segment->p_filesz)
			return !(*ret >> LINK_ADDRESS_BITS);
	}
	return false;
}

struct fit
evidence_fit(const struct evidence *evidence, struct variants *variants,
	     const struct variant *variant)
{
	struct fit fit = {0};
	uint64_t address;

	table_for_each (const struct sighting, sighting, &evidence->by_offset) {
		if (variant->fault)
			break;
		if (link_address_of(variant_image(variant), sighting, &address))
			fit_add(&fit, variants, variant->base + address,
				sighting->is_branch_source);
		else
			fit.misfits++;
	}
	return fit;
}

static int
byte_at(const struct image *image, const struct sighting *sighting)
{
	uint64_t address;
	const struct bytes bytes = link_address_of(image, sighting, &address)
					   ? image_bytes_at(image, address)
					   : (struct bytes){0};

	return bytes.size ? bytes.data[0] : -1;
}

bool
evidence_tells_apart(const struct evidence *evidence, const struct image *a, const struct image *b)
{
	table_for_each (const struct sighting, sighting, &evidence->by_offset)
		if (byte_at(a, sighting) != byte_at(b, sighting))
			return true;
	return false;
}
