#include "lib/replay/step_cache.h"

#define KERNEL_START UINT64_C(0xffff800000000000)

enum { LOOKUPS_AT_ONCE = 64 };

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

static void
add_hop(struct replay *replay, struct hop hop)
{
	vec_push(&replay->hops, hop);
	vec_reserve(&replay->hops, SPARE_HOPS);
	memset(&replay->hops.items[replay->hops.count], 0, SPARE_HOPS * sizeof(hop));
}

static enum fate
fate_of(const struct walker *walker)
{
	if (walker->split)
		return walker->split == SPLIT_MISFIT ? FATE_MISFIT : FATE_DIVERGED;
	return walker->translated ? FATE_TRANSLATED : walker->inside ? FATE_PASSED : FATE_OUTSIDE;
}

static struct step *
walk_new_step(struct replay *replay, struct step *step, uint64_t position)
{
	struct walker *const walker = &replay->walker;

	step->entered = walker->position = position;
	walk_step(walker, &step->key);
	step->left = walker->position;
	step->fate = fate_of(walker) & 7;
	step->is_plain = true;
	step->first_hop = (uint32_t)replay->hops.count;
	vec_for_each (move, &walker->moves) {
		if (move->kind == MOVE_RUN || !replay->wants_hops)
			continue;
		add_hop(replay, (struct hop){move->from, move->to, move->is_sampled,
					     move->kind == MOVE_BREAK});
		if (move->kind == MOVE_BREAK || !move->from || !move->to)
			step->is_plain = false;
		step->hop_count++;
	}
	return step;
}

static __attribute__((noinline)) struct step *
find_rare_step(struct replay *replay, struct step_key key, uint64_t position)
{
	const struct variant_key variant = {key, position};
	struct step *const known = table_find(&replay->variants, &variant);

	if (known)
		return known;

	struct step *const usual = table_find(&replay->steps, &key);
	if (!usual)
		return walk_new_step(replay, table_add(&replay->steps, struct step, &key),
				     position);
	if (usual->entered)
		return walk_new_step(replay, table_add(&replay->variants, struct step, &variant),
				     position);

	/* It was first met at the start of a sample, but will mostly be met in the middle. */
	*table_add(&replay->variants, struct step, &((struct variant_key){key, 0})) = *usual;
	*usual = (struct step){.key = key};
	return walk_new_step(replay, usual, position);
}

/* The position stays out of the hash, so that one look-up need not wait for the one before. */
static inline struct step *
find_step(struct replay *replay, const struct step_key *key, uint32_t hash, uint64_t position)
{
	struct step *const step = table_find_hashed(&replay->steps, key, hash);

	return step && step->entered == position ? step : find_rare_step(replay, *key, position);
}

/* Two of a space's regions.  Most spaces have no more: the original's code, and BOLT's. */
struct nearby {
	struct region first, second;
};

static struct nearby
nearby_of(const struct space *space)
{
	const struct region *const regions = space->regions.items, none = {0};
	const size_t count = space->regions.count;

	return (struct nearby){count > 0 ? regions[0] : none, count > 1 ? regions[1] : none};
}

/* With no jump, since the program calls in and out of libraries unpredictably. */
static inline uint64_t
place_in(struct region region, uint64_t address)
{
	_Static_assert(PLACE_OUTSIDE == 0, "a miss adds nothing");
	return (address + region.to_place) & -(uint64_t)(address - region.start < region.size);
}

/* `space` is NULL if it has no other regions. */
static inline __attribute__((always_inline)) uint64_t
place_near(const struct space *space, struct nearby *near, uint64_t address)
{
	const uint64_t place = place_in(near->first, address) | place_in(near->second, address);

	if (!space || place)
		return place;

	const struct region *const region = region_containing(space, address);
	if (!region)
		return PLACE_OUTSIDE;
	near->second = near->first;
	near->first = *region;
	return address + region->to_place;
}

/* The entry that follows `after` in time and has no end in the kernel, or NULL. */
static inline const struct branch *
next_user_branch(const struct branch *newest, const struct branch *after)
{
	while (after-- > newest)
		if (__builtin_expect((after->from | after->to) < KERNEL_START, true) ||
		    (after->from < KERNEL_START && after->to < KERNEL_START))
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
	return (key.from || key.to) &&
	       find_step(replay, &key, table_hash(&key), 0)->fate == FATE_MISFIT;
}

/* An entry of the sample, on its way to its step. */
struct lookup {
	struct step_key key;
	const struct branch *branch;
	uint32_t hash;
};

/* How far the replay of a sample has come. */
struct progress {
	const struct branch *newest, *branch;
	struct nearby near;
	uint64_t from; /* the place of the branch's source */
	uint64_t position;
	uint32_t steps[FATES];
};

/* Makes the keys of the next entries, and sets their slots on the way to the cache. */
static inline __attribute__((always_inline)) size_t
start_lookups(const struct replay *replay, const struct space *space, struct progress *progress,
	      struct lookup *lookups)
{
	const struct table steps = replay->steps;
	const struct branch *branch = progress->branch;
	struct nearby near = progress->near;
	uint64_t from = progress->from;
	size_t count = 0;

	for (; branch && count < LOOKUPS_AT_ONCE; count++) {
		const struct branch *const next = next_user_branch(progress->newest, branch);
		const struct step_key key = {from, place_near(space, &near, branch->to),
					     next ? place_near(space, &near, next->from)
						  : PLACE_NONE};

		lookups[count] = (struct lookup){key, branch, table_hash(&key)};
		table_prefetch_slot(&steps, lookups[count].hash);
		from = key.next;
		branch = next;
	}
	progress->branch = branch;
	progress->near = near;
	progress->from = from;
	for (size_t i = 0; i < count; i++)
		table_prefetch_entry(&steps, lookups[i].hash);
	return count;
}

static inline __attribute__((always_inline)) void
take_steps(struct replay *replay, struct progress *progress, const struct lookup *lookups,
	   size_t count, struct leg *legs)
{
	_Static_assert(LOOKUPS_AT_ONCE <= UINT8_MAX && FATES <= 8, "a byte counts each fate");
	uint64_t position = progress->position, fates = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lookup *const lookup = &lookups[i];
		const struct step_key *const key = &lookup->key;

		if ((key->from | key->to | key->next) <= PLACE_NONE) {
			if (legs)
				legs[i] = (struct leg){lookup->branch, .hop_count = 1};
			continue;
		}

		struct step *const step = find_step(replay, key, lookup->hash, position);
		position = step->left;
		fates += UINT64_C(1) << 8 * step->fate;
		if (legs) {
			legs[i] = (struct leg){lookup->branch, step->first_hop, step->hop_count,
					       step->is_plain};
			__builtin_prefetch(&replay->hops.items[step->first_hop]);
		} else {
			step->count++;
			step->mispredicts += lookup->branch->prediction == 'M';
		}
	}
	progress->position = position;
	for (int fate = 0; fate < FATES; fate++)
		progress->steps[fate] += (uint8_t)(fates >> 8 * fate);
}

/* Each call is inlined, and so loses the tests that its constants decide. */
static void
advance(struct replay *replay, const struct space *space, struct progress *progress)
{
	struct lookup lookups[LOOKUPS_AT_ONCE];
	const size_t count = space->regions.count > 2
				     ? start_lookups(replay, space, progress, lookups)
				     : start_lookups(replay, NULL, progress, lookups);

	if (!replay->wants_hops) {
		take_steps(replay, progress, lookups, count, NULL);
		return;
	}
	take_steps(replay, progress, lookups, count, &replay->legs.items[replay->legs.count]);
	replay->legs.count += count;
}

static enum fate
conclude(struct replay *replay, const uint32_t steps[FATES])
{
	enum fate last = FATE_OUTSIDE;

	for (enum fate fate = FATE_PASSED; fate < FATES; fate++) {
		replay->steps_inside += steps[fate];
		last = steps[fate] ? fate : last;
	}
	replay->steps_misfit += steps[FATE_MISFIT];
	return last;
}

enum fate
replay_sample(struct replay *replay, const struct space *space, const struct perf_sample *sample)
{
	struct progress progress = {.near = nearby_of(space)};

	if (replay->wants_hops) {
		if (!replay->hops.count)
			add_hop(replay, (struct hop){.is_sampled = true});
		replay->legs.count = 0;
		vec_reserve(&replay->legs, sample->branch_count);
	}
	progress.newest = sample->branches + repeats_newest(replay, space, sample);
	progress.branch =
		next_user_branch(progress.newest, sample->branches + sample->branch_count);
	if (progress.branch)
		progress.from = place_near(space, &progress.near, progress.branch->from);
	while (progress.branch)
		advance(replay, space, &progress);
	return conclude(replay, progress.steps);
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
