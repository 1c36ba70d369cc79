#include "lib/generation/relocate.h"
#include "lib/generation/relocate_internal.h"

/* Only a distance to the executable and an absolute address in the block depend on the shift. */
static bool
relocate_pointer(struct relocation *relocation, const struct eh_pointer *pointer, bool is_new)
{
	if (!pointer->value || pointer->is_relative == is_new)
		return true;
	return add_fixup(relocation, (struct fixup){pointer->place, pointer->size,
						    is_new ? FIXUP_INWARD : FIXUP_OUTWARD});
}

static bool
relocate_lsda(struct relocation *relocation, const struct eh_function *described,
	      const struct function *function)
{
	AUTO(lsda_deinit) struct lsda lsda = {0};

	if (!in_block(relocation, described->lsda.value, 1) ||
	    !lsda_read(&lsda, &relocation->layout->image, described))
		return false;
	if (lsda.base.value != described->start.value || lsda.base.size) {
		if (!relocate_pointer(relocation, &lsda.base, true))
			return false;
	}
	vec_for_each (pad, &lsda.landing_pads) {
		const struct fragment *owner = fragment_containing(relocation->layout, pad->value);

		if (!owner)
			return false;
		if (owner->function != function)
			vec_push(&relocation->links,
				 (struct link){.from = function, .to = owner->function});
		/* With a base of zero, BOLT writes the pads as absolute addresses. */
		if (!lsda.base.value && !relocate_pointer(relocation, pad, true))
			return false;
	}
	vec_for_each (type, &lsda.types)
		if (in_block(relocation, type->value, 1) ||
		    !relocate_pointer(relocation, type, false))
			return false;
	return true;
}

void
relocate_exception_tables(struct relocation *relocation)
{
	vec_for_each (described, &relocation->unwind.functions) {
		const struct fragment *fragment =
			fragment_containing(relocation->layout, described->start.value);

		if (fragment && described->lsda.value &&
		    !relocate_lsda(relocation, described, fragment->function))
			movability_leave(&relocation->movability, fragment->function,
					 OBSTACLE_UNDECODABLE);
	}
}

/* Where something lay, and where its copy lies. */
struct copy {
	uint64_t from, to;
};

struct unwind_writer {
	struct relocation *relocation;
	uint64_t next, limit;
	struct table cies;       /* of struct copy */
	VEC(struct copy) search; /* from the start of some code to its FDE */
};

static bool
copy_record(struct unwind_writer *writer, struct located_bytes record, struct copy *ret)
{
	struct relocation *relocation = writer->relocation;

	if (record.bytes.size > writer->limit - writer->next)
		return false;
	*ret = (struct copy){record.address, writer->next};
	memcpy(relocation->block.data + (writer->next - relocation->start), record.bytes.data,
	       record.bytes.size);
	writer->next += record.bytes.size;
	return true;
}

/* Makes a pointer in a copied record name `value`. */
static bool
repoint(struct relocation *relocation, struct copy record, struct eh_pointer pointer,
	uint64_t value)
{
	const uint64_t distance = record.to - record.from;

	if (!pointer.value)
		return true;
	pointer.place += distance;
	block_add(relocation, pointer.place, pointer.size,
		  value - pointer.value - (pointer.is_relative ? distance : 0));
	return pointer.size >= 4 &&
	       relocate_pointer(relocation, &pointer, in_block(relocation, value, 1));
}

static bool
copy_cie(struct unwind_writer *writer, const struct eh_function *described, uint64_t *ret)
{
	struct relocation *relocation = writer->relocation;
	const uint64_t key = described->cie.address;
	const struct copy *known = table_find(&writer->cies, &key);
	uint64_t personality = described->personality.value;
	struct copy copy;

	if (known) {
		*ret = known->to;
		return true;
	}
	/* In a static executable BOLT can move the personality routine too. */
	if (in_block(relocation, personality, 1)) {
		if (!entry_at(relocation, personality))
			return false;
		personality = entry_at(relocation, personality)->address;
	}
	if (!copy_record(writer, described->cie, &copy))
		return false;
	*table_add(&writer->cies, struct copy, &key) = copy;
	*ret = copy.to;
	return repoint(relocation, copy, described->personality, personality);
}

static bool
copy_fde(struct unwind_writer *writer, const struct eh_function *described)
{
	struct relocation *relocation = writer->relocation;
	struct copy fde;
	uint64_t cie;

	if (!copy_cie(writer, described, &cie) || !copy_record(writer, described->fde, &fde))
		return false;
	/* The second word is the distance back to the CIE. */
	block_add(relocation, fde.to + 4, 4, (fde.to - cie) - (fde.from - described->cie.address));
	vec_push(&writer->search, (struct copy){described->start.value, fde.to});
	return repoint(relocation, fde, described->start, described->start.value) &&
	       repoint(relocation, fde, described->lsda, described->lsda.value);
}

static int
compare_copies(const void *a, const void *b)
{
	return COMPARE(((const struct copy *)a)->from, ((const struct copy *)b)->from);
}

static void
append_search_table(struct unwind_writer *writer)
{
	static const uint8_t version_and_encodings[] = {1, EH_PC_RELATIVE | EH_SDATA4, EH_UDATA4,
							EH_DATA_RELATIVE | EH_SDATA4};
	struct relocation *relocation = writer->relocation;
	struct buffer *block = &relocation->block;

	buffer_align(block, 4);
	const uint64_t header = relocation->start + block->size;
	buffer_put(block, version_and_encodings, sizeof(version_and_encodings));
	buffer_put_uint(block, relocation->eh_frame.start - (header + 4), 4);
	buffer_put_uint(block, writer->search.count, 4);
	vec_sort(&writer->search, compare_copies);
	vec_for_each (row, &writer->search) {
		buffer_put_uint(block, row->from - header, 4);
		buffer_put_uint(block, row->to - header, 4);
	}
	relocation->eh_frame_header =
		(struct address_range){header, relocation->start + block->size};
}

static void
unwind_writer_deinit(struct unwind_writer *writer)
{
	table_deinit(&writer->cies);
	vec_deinit(&writer->search);
}

/* BOLT's .eh_frame describes the old code as well, so what is kept of it fits in its place. */
bool
rebuild_unwind_tables(struct relocation *relocation)
{
	static const uint8_t zeros[4];
	const struct located_bytes terminator = {.bytes = {zeros, sizeof(zeros)}};
	AUTO(unwind_writer_deinit)
	struct unwind_writer writer = {
		.relocation = relocation,
		.next = relocation->eh_frame.start,
		.limit = relocation->eh_frame.end,
	};
	struct copy end;

	vec_for_each (described, &relocation->unwind.functions) {
		const struct fragment *fragment =
			fragment_containing(relocation->layout, described->start.value);

		if (relocation_keeps(relocation, fragment) && !copy_fde(&writer, described))
			return fail("cannot relocate the unwind record of %s; leave it out with "
				    "llvm-bolt -skip-funcs",
				    fragment->function->name);
	}
	if (!copy_record(&writer, terminator, &end))
		return fail(".eh_frame has no room for its terminator");
	relocation->eh_frame.end = writer.next;
	append_search_table(&writer);
	return true;
}
