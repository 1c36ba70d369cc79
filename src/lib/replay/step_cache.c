#include "lib/replay/step_cache.h"

enum { LOOKUPS_AT_ONCE = 64 };

/* The start of struct step. */
struct rare_key {
	struct step_key key;
	uint64_t entered;
};

void
step_cache_deinit(struct step_cache *cache)
{
	vec_deinit(&cache->translator.moves);
	table_deinit(&cache->steps);
	table_deinit(&cache->rare_steps);
	table_deinit(&cache->ips);
	vec_deinit(&cache->hops);
	vec_deinit(&cache->legs);
}

static void
add_hop(struct step_cache *cache, struct hop hop)
{
	vec_push(&cache->hops, hop);
	vec_reserve(&cache->hops, SPARE_HOPS);
	memset(&cache->hops.items[cache->hops.count], 0, SPARE_HOPS * sizeof(hop));
}

static enum outcome
outcome_of(const struct translator *translator)
{
	if (translator->split)
		return translator->split == SPLIT_MISFIT ? OUTCOME_MISFIT : OUTCOME_DIVERGED;
	return translator->translated ? OUTCOME_TRANSLATED
	       : translator->inside   ? OUTCOME_PASSED
				      : OUTCOME_OUTSIDE;
}

static struct step *
translate_new_step(struct step_cache *cache, struct step *step, uint64_t position)
{
	struct translator *const translator = &cache->translator;

	step->entered = translator->position = position;
	step_translate(translator, &step->key);
	step->left = translator->position;
	step->outcome = outcome_of(translator) & 7;
	step->is_plain = true;
	step->first_hop = (uint32_t)cache->hops.count;
	vec_for_each (move, &translator->moves) {
		if (move->kind == MOVE_RUN || !cache->wants_hops)
			continue;
		add_hop(cache, (struct hop){move->from, move->to, move->is_sampled,
					    move->kind == MOVE_BREAK});
		if (move->kind == MOVE_BREAK || !move->from || !move->to)
			step->is_plain = false;
		step->hop_count++;
	}
	return step;
}

static __attribute__((noinline)) struct step *
find_rare_step(struct step_cache *cache, struct step_key key, uint64_t position)
{
	const struct rare_key rare = {key, position};
	struct step *const known = table_find(&cache->rare_steps, &rare);

	if (known)
		return known;

	struct step *const usual = table_find(&cache->steps, &key);
	if (!usual)
		return translate_new_step(cache, table_add(&cache->steps, struct step, &key),
					  position);
	if (usual->entered)
		return translate_new_step(cache, table_add(&cache->rare_steps, struct step, &rare),
					  position);

	/* It was first met at the start of a sample, but will mostly be met in the middle. */
	*table_add(&cache->rare_steps, struct step, &((struct rare_key){key, 0})) = *usual;
	*usual = (struct step){.key = key};
	return translate_new_step(cache, usual, position);
}

/* The position stays out of the hash, so that one look-up need not wait for the one before. */
static inline struct step *
find_step(struct step_cache *cache, const struct step_key *key, uint32_t hash, uint64_t position)
{
	struct step *const step = table_find_hashed(&cache->steps, key, hash);

	return step && step->entered == position ? step : find_rare_step(cache, *key, position);
}

/* Two of a space's regions.  Most spaces have no more: the original's code, and BOLT's. */
struct nearby {
	struct region first, second;
};

static struct nearby
nearby_of(const struct address_space *space)
{
	const struct region *const regions = space->regions.items, none = {0};
	const size_t count = space->regions.count;

	return (struct nearby){count > 0 ? regions[0] : none, count > 1 ? regions[1] : none};
}

/* With no jump, since the program calls in and out of libraries unpredictably. */
static inline uint64_t
code_address_in(struct region region, uint64_t address)
{
	_Static_assert(CODE_OUTSIDE == 0, "a miss adds nothing");
	return (address + region.to_code) & -(uint64_t)(address - region.start < region.size);
}

/* `space` is NULL if it has no other regions. */
static inline __attribute__((always_inline)) uint64_t
code_address_near(const struct address_space *space, struct nearby *near, uint64_t address)
{
	const uint64_t code_address =
		code_address_in(near->first, address) | code_address_in(near->second, address);

	if (!space || code_address)
		return code_address;

	const struct region *const region = region_containing(space, address);
	if (!region)
		return CODE_OUTSIDE;
	near->second = near->first;
	near->first = *region;
	return address + region->to_code;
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
repeats_newest(struct step_cache *cache, const struct address_space *space,
	       const struct perf_sample *sample)
{
	const struct branch *const branches = sample->branches;

	if (sample->branch_count < 2 || branches[0].from != branches[1].from ||
	    branches[0].to != branches[1].to)
		return false;

	const uint64_t from = code_address_of(space, branches[0].from);
	const struct step_key key = {from, code_address_of(space, branches[0].to), from};
	return (key.from || key.to) &&
	       find_step(cache, &key, table_hash(&key), 0)->outcome == OUTCOME_MISFIT;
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
	uint64_t from; /* the code address of the branch's source */
	uint64_t position;
	uint32_t steps[OUTCOMES];
};

/* Makes the keys of the next entries, and sets their slots on the way to the cache. */
static inline __attribute__((always_inline)) size_t
start_lookups(const struct step_cache *cache, const struct address_space *space,
	      struct progress *progress, struct lookup *lookups)
{
	const struct table steps = cache->steps;
	const struct branch *branch = progress->branch;
	struct nearby near = progress->near;
	uint64_t from = progress->from;
	size_t count = 0;

	for (; branch && count < LOOKUPS_AT_ONCE; count++) {
		const struct branch *const next = next_user_branch(progress->newest, branch);
		const struct step_key key = {from, code_address_near(space, &near, branch->to),
					     next ? code_address_near(space, &near, next->from)
						  : CODE_NONE};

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
take_steps(struct step_cache *cache, struct progress *progress, const struct lookup *lookups,
	   size_t count, struct leg *legs)
{
	_Static_assert(LOOKUPS_AT_ONCE <= UINT8_MAX && OUTCOMES <= 8, "a byte counts each outcome");
	uint64_t position = progress->position, outcomes = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lookup *const lookup = &lookups[i];
		const struct step_key *const key = &lookup->key;

		if ((key->from | key->to | key->next) <= CODE_NONE) {
			if (legs)
				legs[i] = (struct leg){lookup->branch, .hop_count = 1};
			continue;
		}

		struct step *const step = find_step(cache, key, lookup->hash, position);
		position = step->left;
		outcomes += UINT64_C(1) << 8 * step->outcome;
		if (legs) {
			legs[i] = (struct leg){lookup->branch, step->first_hop, step->hop_count,
					       step->is_plain};
			__builtin_prefetch(&cache->hops.items[step->first_hop]);
		} else {
			step->count++;
			step->mispredicts += lookup->branch->prediction == 'M';
		}
	}
	progress->position = position;
	for (int outcome = 0; outcome < OUTCOMES; outcome++)
		progress->steps[outcome] += (uint8_t)(outcomes >> 8 * outcome);
}

/* Each call is inlined, and so loses the tests that its constants decide. */
static void
advance(struct step_cache *cache, const struct address_space *space, struct progress *progress)
{
	struct lookup lookups[LOOKUPS_AT_ONCE];
	const size_t count = space->regions.count > 2
				     ? start_lookups(cache, space, progress, lookups)
				     : start_lookups(cache, NULL, progress, lookups);

	if (!cache->wants_hops) {
		take_steps(cache, progress, lookups, count, NULL);
		return;
	}
	take_steps(cache, progress, lookups, count, &cache->legs.items[cache->legs.count]);
	cache->legs.count += count;
}

static enum outcome
conclude(struct step_cache *cache, const uint32_t steps[OUTCOMES])
{
	enum outcome last = OUTCOME_OUTSIDE;

	for (enum outcome outcome = OUTCOME_PASSED; outcome < OUTCOMES; outcome++) {
		cache->steps_inside += steps[outcome];
		last = steps[outcome] ? outcome : last;
	}
	cache->steps_misfit += steps[OUTCOME_MISFIT];
	return last;
}

enum outcome
step_cache_sample(struct step_cache *cache, const struct address_space *space,
		  const struct perf_sample *sample)
{
	struct progress progress = {.near = nearby_of(space)};

	if (cache->wants_hops) {
		if (!cache->hops.count)
			add_hop(cache, (struct hop){.is_sampled = true});
		cache->legs.count = 0;
		vec_reserve(&cache->legs, sample->branch_count);
	}
	progress.newest = sample->branches + repeats_newest(cache, space, sample);
	progress.branch =
		next_user_branch(progress.newest, sample->branches + sample->branch_count);
	if (progress.branch)
		progress.from = code_address_near(space, &progress.near, progress.branch->from);
	while (progress.branch)
		advance(cache, space, &progress);
	return conclude(cache, progress.steps);
}

struct known_ip *
step_cache_ip(struct step_cache *cache, uint64_t code_address)
{
	struct known_ip *known = table_find(&cache->ips, &code_address);

	if (!known) {
		known = table_add(&cache->ips, struct known_ip, &code_address);
		known->address = ip_translate(&cache->translator, code_address);
		known->outcome = cache->translator.translated ? OUTCOME_TRANSLATED
				 : cache->translator.inside   ? OUTCOME_PASSED
							      : OUTCOME_OUTSIDE;
	}
	return known;
}
