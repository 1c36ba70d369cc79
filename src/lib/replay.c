#include "lib/replay.h"

#define KERNEL_START UINT64_C(0xffff800000000000)

/* The start of struct step. */
struct variant_key {
	struct step_key key;
	uint64_t entered;
};

void
replay_deinit(struct replay *replay)
{
	vec_deinit(&replay->walker.moves);
	table_deinit(&replay->steps);
	table_deinit(&replay->variants);
	table_deinit(&replay->ips);
	vec_deinit(&replay->hops);
	vec_deinit(&replay->legs);
}

static struct step *
walk_new_step(struct replay *replay, struct step *step, uint64_t position)
{
	struct walker *const walker = &replay->walker;

	step->entered = walker->position = position;
	walk_step(walker, &step->key);
	step->left = walker->position;
	step->split = walker->split & 3;
	step->translated = walker->translated;
	step->inside = walker->inside;
	step->first_hop = (uint32_t)replay->hops.count;
	vec_for_each (move, &walker->moves) {
		if (move->kind == MOVE_RUN || !replay->wants_hops)
			continue;
		vec_push(&replay->hops, (struct hop){move->from, move->to, move->is_sampled,
						     move->kind == MOVE_BREAK});
		step->hop_count++;
	}
	return step;
}

static __attribute__((noinline)) struct step *
find_rare_step(struct replay *replay, struct step_key key, uint64_t position)
{
	const struct variant_key variant = {key, position};

	if (!table_find(&replay->steps, &key))
		return walk_new_step(replay, table_add(&replay->steps, struct step, &key),
				     position);
	return table_find(&replay->variants, &variant)
		       ?: walk_new_step(replay, table_add(&replay->variants, struct step, &variant),
					position);
}

/* The position stays out of the hash, so that one look-up need not wait for the one before. */
static inline struct step *
find_step(struct replay *replay, struct step_key key, uint64_t position)
{
	struct step *const step = table_find(&replay->steps, &key);

	return step && step->entered == position ? step : find_rare_step(replay, key, position);
}

/* Consecutive addresses nearly always share a region. */
static inline uint64_t
place_near(const struct space *space, struct region *near, uint64_t address)
{
	if (address - near->start >= near->size) {
		const struct region *const region = region_containing(space, address);

		if (!region)
			return PLACE_OUTSIDE;
		*near = *region;
	}
	return address + near->to_place;
}

/* The entry that follows `after` in time and has no end in the kernel, or NULL. */
static inline const struct branch *
next_user_branch(const struct branch *newest, const struct branch *after)
{
	while (after-- > newest)
		if (after->from < KERNEL_START && after->to < KERNEL_START)
			return after;
	return NULL;
}

/* Some Skylake processors report their newest entry twice.  A tight loop really does repeat. */
static bool
repeats_newest(struct replay *replay, const struct space *space, const struct perf_sample *sample)
{
	const struct branch *const branches = sample->branches;

	if (sample->branch_count < 2 || branches[0].from != branches[1].from ||
	    branches[0].to != branches[1].to)
		return false;

	const uint64_t from = place_of(space, branches[0].from);
	const struct step_key key = {from, place_of(space, branches[0].to), from};
	return (key.from || key.to) && find_step(replay, key, 0)->split == SPLIT_MISFIT;
}

static enum fate
fate_of(const struct step *step)
{
	if (step->split)
		return step->split == SPLIT_MISFIT ? FATE_MISFIT : FATE_DIVERGED;
	return step->translated ? FATE_TRANSLATED : step->inside ? FATE_PASSED : FATE_OUTSIDE;
}

enum fate
replay_sample(struct replay *replay, const struct space *space, const struct perf_sample *sample)
{
	const struct branch *const newest =
		sample->branches + repeats_newest(replay, space, sample);
	const struct branch *branch =
		next_user_branch(newest, sample->branches + sample->branch_count);
	struct region near = {0};
	struct step_key key = {.next = branch ? place_near(space, &near, branch->from)
					      : PLACE_NONE};
	uint64_t position = 0, inside = 0, misfits = 0;
	enum fate fate = FATE_OUTSIDE;

	replay->legs.count = 0;
	vec_reserve(&replay->legs, sample->branch_count);
	for (const struct branch *next; branch; branch = next) {
		struct leg leg = {branch, 0, LEG_OUTSIDE};

		next = next_user_branch(newest, branch);
		key.from = key.next;
		key.to = place_near(space, &near, branch->to);
		key.next = next ? place_near(space, &near, next->from) : PLACE_NONE;
		if ((key.from | key.to | key.next) > PLACE_NONE) {
			struct step *const step = find_step(replay, key, position);

			position = step->left;
			step->count++;
			step->mispredicts += branch->prediction == 'M';
			inside += step->inside;
			misfits += step->split == SPLIT_MISFIT;
			if (fate_of(step) > fate)
				fate = fate_of(step);
			leg = (struct leg){branch, step->first_hop, step->hop_count};
		}
		replay->legs.items[replay->legs.count++] = leg;
	}
	replay->steps_inside += inside;
	replay->steps_misfit += misfits;
	return fate;
}

struct known_ip *
replay_ip(struct replay *replay, uint64_t place)
{
	struct known_ip *known = table_find(&replay->ips, &place);

	if (!known) {
		known = table_add(&replay->ips, struct known_ip, &place);
		known->address = walk_ip(&replay->walker, place);
		known->fate = replay->walker.translated ? FATE_TRANSLATED
			      : replay->walker.inside   ? FATE_PASSED
							: FATE_OUTSIDE;
	}
	return known;
}
