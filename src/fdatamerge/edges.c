#include "fdatamerge/edges.h"

#include <inttypes.h>

/* More kinds of event than any recording has; the header only needs to know the usual ones. */
enum { MOST_EVENTS = 16 };

struct events {
	char *names[MOST_EVENTS];
	size_t count;
};

static void
events_deinit(struct events *events)
{
	for (size_t i = 0; i < events->count; i++)
		free(events->names[i]);
}

static void
note_event(struct events *events, struct text event)
{
	for (size_t i = 0; i < events->count; i++)
		if (text_is(event, events->names[i]))
			return;
	if (event.length && events->count < MOST_EVENTS)
		events->names[events->count++] = xstrndup(event.data, event.length);
}

void
edges_add(struct table *edges, struct edge_key key, uint64_t count, uint64_t mispredicts)
{
	struct edge *const edge = table_get(edges, struct edge, &key);

	edge->count += count;
	edge->mispredicts += mispredicts;
}

static void
add_move(struct table *edges, const struct move *move, const struct step *step)
{
	if (move->kind == MOVE_BREAK)
		return;
	if (move->kind == MOVE_RUN) {
		edges_add(edges, (struct edge_key){EDGE_RUN, move->from, move->to}, step->count, 0);
		return;
	}
	/* BOLT has no use for a return, but a call that ends a block falls through by way of it. */
	if (move->to && (move->kind == MOVE_RETURN || !move->from))
		edges_add(edges, (struct edge_key){EDGE_RUN, move->to - 1, move->to}, step->count,
			  0);
	if (move->kind != MOVE_RETURN && (move->from || move->to))
		edges_add(edges, (struct edge_key){EDGE_BRANCH, move->from, move->to}, step->count,
			  move->is_sampled ? step->mispredicts : 0);
}

/* The hot path only counts steps.  Here each is translated again, to see what it stands for. */
static void
drain_steps(struct step_cache *cache, struct table *edges)
{
	struct translator *const translator = &cache->translator;

	for (size_t i = 0; i < cache->slot_count; i++) {
		struct step *const step = &cache->slots[i];

		if (!step->count)
			continue;
		translator->position = step->entered;
		step_translate(translator, &step->key);
		vec_for_each (move, &translator->moves)
			add_move(edges, move, step);
		step->count = step->mispredicts = 0;
	}
}

static void
drain(struct step_cache *cache, bool has_stacks, struct table *edges)
{
	drain_steps(cache, edges);
	table_for_each (struct known_ip, known, &cache->ips) {
		if (known->count && known->address && !has_stacks)
			edges_add(edges, (struct edge_key){EDGE_IP, known->address, 0},
				  known->count, 0);
		known->count = 0;
	}
}

bool
edges_read_samples(struct sample_stream *stream, struct input *input, struct table *edges,
		   struct fdata *fdata)
{
	AUTO(events_deinit) struct events events = {0};
	struct located_sample located;
	const struct perf_sample *const sample = &located.sample;
	bool has_stacks = false;

	sample_stream_start(stream, input);
	while (sample_stream_next(stream, &located)) {
		if (!located.process) {
			drain(&stream->cache, has_stacks, edges);
			for (size_t i = 0; i < events.count && !has_stacks; i++)
				fdata_add_event(fdata, text_of(events.names[i]));
			return true;
		}
		if (sample->branch_count) {
			has_stacks = true;
			sample_stream_count(
				stream, &located,
				step_cache_sample(&stream->cache, &located.process->space, sample));
			continue;
		}

		struct known_ip *const known = sample_stream_ip(stream, &located);
		known->count++;
		sample_stream_count(stream, &located, known->outcome);
		if (known->address)
			note_event(&events, sample->event);
	}
	sample_stream_stop(stream);
	return false;
}

static struct fdata_location
location_of(struct program *program, uint64_t address)
{
	const struct function *const function = function_containing(program, address);

	if (!function || address - function->address >= function->size)
		return (struct fdata_location){0};
	return (struct fdata_location){program_profile_name(program, function),
				       address - function->address};
}

static bool
add_fall_throughs(const struct edge *run, struct variants *variants, double weight,
		  struct fdata *fdata)
{
	const struct function *const function =
		function_containing(&variants->program, run->key.from);

	if (!function)
		return true;

	const char *const name = program_profile_name(&variants->program, function);
	const struct blocks *const blocks = blocks_of(&variants->blocks, function);
	const struct boundary *const boundaries = blocks->boundaries.items;
	for (size_t i = count_up_to(boundaries, blocks->boundaries.count, start,
				    run->key.from - function->address);
	     i < blocks->boundaries.count && boundaries[i].start <= run->key.to - function->address;
	     i++)
		if (!fdata_add_branch(fdata, (struct fdata_location){name, boundaries[i].last},
				      (struct fdata_location){name, boundaries[i].start}, 0,
				      run->count, weight))
			return false;
	return true;
}

bool
edges_to_fdata(const struct table *edges, struct variants *variants, double weight,
	       struct fdata *fdata)
{
	table_for_each (const struct edge, edge, edges) {
		const struct fdata_location from = location_of(&variants->program, edge->key.from);
		bool added;

		if (edge->key.kind == EDGE_RUN)
			added = add_fall_throughs(edge, variants, weight, fdata);
		else if (edge->key.kind == EDGE_IP)
			added = fdata_add_sample(fdata, from, edge->count, weight);
		else
			added = fdata_add_branch(fdata, from,
						 location_of(&variants->program, edge->key.to),
						 edge->mispredicts, edge->count, weight);
		if (!added)
			return false;
	}
	return true;
}

static int
compare_edges(const void *left, const void *right)
{
	const struct edge_key *const a = left, *const b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

bool
edges_write_pre_aggregated(struct table *edges, FILE *stream)
{
	struct edge *const sorted = table_entries(edges, struct edge);

	if (!edges->count)
		return fail("the samples hold nothing that llvm-bolt can use; record for longer");
	qsort(sorted, edges->count, sizeof(*sorted), compare_edges);
	if (sorted[edges->count - 1].key.kind == EDGE_IP) {
		if (sorted[0].key.kind != EDGE_IP)
			return fail(
				"branch stacks and no_lbr samples cannot share a profile; convert "
				"them apart");
		fputs("E samples\n", stream);
	}
	table_for_each (const struct edge, edge, edges) {
		const struct edge_key *const key = &edge->key;

		if (key->kind == EDGE_BRANCH)
			fprintf(stream, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
				key->from, key->to, edge->count, edge->mispredicts);
		else if (key->kind == EDGE_RUN)
			fprintf(stream, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", key->from,
				key->to, edge->count);
		else
			fprintf(stream, "S %" PRIx64 " %" PRIu64 "\n", key->from, edge->count);
	}
	return true;
}
