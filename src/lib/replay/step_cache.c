/*
 * Nearly all of a conversion's time is spent here.  A sample goes through three short loops, which
 * keep their values in registers and let the waits for memory overlap: its addresses become code
 * addresses, the slots of its steps are fetched, and the steps are taken.
 */
#include "lib/replay/step_cache.h"

#include <sys/param.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { STEPS_AT_ONCE = 64, FEWEST_SLOTS = (2 << 20) / sizeof(struct step) };

_Static_assert(sizeof(struct step) == CACHE_LINE, "a step is one line");
_Static_assert(offsetof(struct step, path.outcome) > offsetof(struct step, mispredicts) + 7,
	       "counting leaves the outcome alone");

void
step_cache_deinit(struct step_cache *cache)
{
	vec_deinit(&cache->translator.moves);
	free(cache->slots);
	table_deinit(&cache->ips);
	vec_deinit(&cache->hops);
	vec_deinit(&cache->user_branches);
	vec_deinit(&cache->code_addresses);
	vec_deinit(&cache->legs);
}

static enum outcome
outcome_of(const struct translator *translator)
{
	if (translator->split)
		return translator->split == SPLIT_MISFIT ? OUTCOME_MISFIT : OUTCOME_DIVERGED;
	if (translator->translated)
		return OUTCOME_TRANSLATED;
	return translator->inside ? OUTCOME_PASSED : OUTCOME_OUTSIDE;
}

static bool
fits_short_path(uint64_t address)
{
	return address && address <= UINT32_MAX;
}

static struct path
path_of_moves(struct step_cache *cache)
{
	struct path path = {.first_hop = (uint32_t)cache->hops.count};

	vec_for_each (move, &cache->translator.moves) {
		const struct hop hop = {move->from, move->to,
					move->kind == MOVE_BREAK ? HOP_BREAK
					: move->is_sampled       ? HOP_SAMPLED
								 : HOP_ADDED};

		if (move->kind == MOVE_RUN)
			continue;
		vec_push(&cache->hops, hop);
		if (path.length >= SHORT_PATH_HOPS || !fits_short_path(hop.from) ||
		    !fits_short_path(hop.to)) {
			path.length = LONG_PATH;
			continue;
		}
		path.ends[path.length][0] = (uint32_t)hop.from;
		path.ends[path.length][1] = (uint32_t)hop.to;
		path.is_sampled[path.length++] = move->is_sampled;
	}
	if (path.length == LONG_PATH)
		vec_push(&cache->hops, (struct hop){.kind = HOP_END});
	else
		cache->hops.count = path.first_hop;
	return path;
}

static struct step
translate_step(struct step_cache *cache, struct step_key key, uint64_t position)
{
	struct translator *const translator = &cache->translator;
	struct step step = {key, position};

	translator->position = position;
	step_translate(translator, &key);
	step.left = translator->position;
	if (cache->wants_paths)
		step.path = path_of_moves(cache);
	step.path.outcome = (uint8_t)outcome_of(translator);
	return step;
}

/*
 * The position stays out of the hash, so that one look-up need not wait for the one before.  Only
 * whether it is known goes in: it is not at the start of a sample, and mostly is after that.
 */
static inline size_t
home_of(struct step_key key, bool is_start, size_t slot_count)
{
	const uint64_t hash = (key.from + (is_start && key.from)) * UINT64_C(0x9e3779b97f4a7c15) +
			      key.to * UINT64_C(0xc2b2ae3d27d4eb4f) +
			      key.next * UINT64_C(0xd6e8feb86659fd93);

	return (size_t)(hash >> (__builtin_clzll(slot_count) + 1));
}

static inline bool
is_step(const struct step *step, struct step_key key, uint64_t position)
{
	return !((step->key.from ^ key.from) | (step->key.to ^ key.to) |
		 (step->key.next ^ key.next) | (step->entered ^ position));
}

/* The step's slot, or the empty one where it belongs. */
static struct step *
probe(const struct step_cache *cache, size_t home, struct step_key key, uint64_t position)
{
	for (size_t i = home;; i = (i + 1) & (cache->slot_count - 1))
		if (cache->slots[i].key.from == CODE_NONE ||
		    is_step(&cache->slots[i], key, position))
			return &cache->slots[i];
}

static void
grow(struct step_cache *cache)
{
	AUTO_FREE struct step *old = cache->slots;
	const size_t old_count = cache->slot_count;

	cache->slot_count = old ? 2 * old_count : FEWEST_SLOTS;
	cache->slots = table_allocate(cache->slot_count * sizeof(struct step));
	for (size_t i = 0; i < cache->slot_count; i++)
		cache->slots[i] = (struct step){.key.from = CODE_NONE};
	for (const struct step *step = old; old && step < old + old_count; step++)
		if (step->key.from != CODE_NONE)
			*probe(cache, home_of(step->key, !step->entered, cache->slot_count),
			       step->key, step->entered) = *step;
}

/* Slots stay where they are until the next call. */
static inline void
make_room(struct step_cache *cache)
{
	if (cache->step_count + STEPS_AT_ONCE > cache->slot_count / 8 * 5)
		grow(cache);
}

static inline struct step_key
key_at(const uint64_t *addresses)
{
	return (struct step_key){addresses[0], addresses[1], addresses[2]};
}

/* Finds or makes the step, and moves it to its home, where the next look-up will try first. */
static __attribute__((noinline)) struct step *
find_step(struct step_cache *cache, const uint64_t *addresses, uint64_t position)
{
	const struct step_key key = key_at(addresses);
	const size_t home = home_of(key, !position, cache->slot_count);
	struct step *const slot = probe(cache, home, key, position);
	const bool is_new = slot->key.from == CODE_NONE;
	const struct step step = is_new ? translate_step(cache, key, position) : *slot;

	cache->step_count += is_new;
	*slot = cache->slots[home];
	cache->slots[home] = step;
	return &cache->slots[home];
}

/* With no jump, since the program calls in and out of libraries unpredictably. */
static inline uint64_t
code_address_in(struct region region, uint64_t address)
{
	_Static_assert(CODE_OUTSIDE == 0, "a miss adds nothing");
	return (address + region.to_code) & -(uint64_t)(address - region.start < region.size);
}

/* Most spaces have no more regions than these: the original's code, and BOLT's. */
struct nearby {
	struct region first, second;
};

/* `regions` is 1, 2, or 3 for any more. */
static ALWAYS_INLINE uint64_t
code_address_near(const struct address_space *space, size_t regions, struct nearby *near,
		  uint64_t address)
{
	const uint64_t found = code_address_in(near->first, address) |
			       (regions > 1 ? code_address_in(near->second, address) : 0);

	if (regions <= 2 || found)
		return found;

	const struct region *const region = region_containing(space, address);
	if (!region)
		return CODE_OUTSIDE;
	near->second = near->first;
	near->first = *region;
	return address + region->to_code;
}

/* Returns all the addresses' bits together. */
static ALWAYS_INLINE uint64_t
convert_in_regions(const struct address_space *space, size_t regions, const struct branch *newest,
		   size_t count, uint64_t *out)
{
	const struct region none = {0};
	struct nearby near = {space->regions.count ? space->regions.items[0] : none,
			      regions > 1 ? space->regions.items[1] : none};
	uint64_t bits = 0;

	for (const struct branch *branch = newest + count; branch > newest;) {
		const uint64_t from = (--branch)->from, to = branch->to;

		bits |= from | to;
		*out++ = code_address_near(space, regions, &near, from);
		*out++ = code_address_near(space, regions, &near, to);
	}
	*out = CODE_NONE;
	return bits;
}

/* Fills in the code addresses.  False if a branch may have an end in the kernel. */
static __attribute__((noinline)) bool
convert(struct step_cache *cache, const struct address_space *space, const struct branch *newest,
	size_t count)
{
	vec_reserve(&cache->code_addresses, 2 * count + 1);

	uint64_t *const out = cache->code_addresses.items;
	if (space->regions.count < 2)
		return convert_in_regions(space, 1, newest, count, out) < KERNEL_START;
	if (space->regions.count == 2)
		return convert_in_regions(space, 2, newest, count, out) < KERNEL_START;
	return convert_in_regions(space, 3, newest, count, out) < KERNEL_START;
}

static void
keep_user_branches(struct step_cache *cache, const struct branch *newest, size_t count)
{
	cache->user_branches.count = 0;
	vec_reserve(&cache->user_branches, count);
	for (const struct branch *branch = newest; branch < newest + count; branch++)
		if (branch->from < KERNEL_START && branch->to < KERNEL_START)
			cache->user_branches.items[cache->user_branches.count++] = *branch;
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
	const uint64_t loop[] = {from, code_address_of(space, branches[0].to), from};
	make_room(cache);
	return find_step(cache, loop, 0)->path.outcome == OUTCOME_MISFIT;
}

/* How far the replay of a sample has come. */
struct progress {
	const struct branch *older; /* than the next to be taken */
	const uint64_t *addresses;
	uint64_t position;
	uint64_t outcomes; /* of the last steps taken, counted in a byte each */
};

static inline void
fetch_slots(const struct step_cache *cache, const struct progress *progress, size_t count,
	    struct step **out)
{
	const uint64_t *const addresses = progress->addresses;
	struct step *const slots = cache->slots;
	const size_t slot_count = cache->slot_count;

	out[0] = &slots[home_of(key_at(addresses), !progress->position, slot_count)];
	__builtin_prefetch(out[0]);
	for (size_t i = 1; i < count; i++) {
		out[i] = &slots[home_of(key_at(addresses + 2 * i), false, slot_count)];
		__builtin_prefetch(out[i]);
	}
}

static ALWAYS_INLINE void
take_steps(struct step_cache *cache, struct progress *progress, size_t count, struct leg *legs,
	   bool wants_paths)
{
	_Static_assert(STEPS_AT_ONCE <= UINT8_MAX && OUTCOMES <= 8, "a byte counts each outcome");
	static const uint64_t one_of[OUTCOMES] = {1, 1 << 8, 1 << 16, 1 << 24, UINT64_C(1) << 32};
	const struct branch *branch = progress->older;
	const uint64_t *addresses = progress->addresses;
	uint64_t position = progress->position, outcomes = 0;
	struct step *guesses[STEPS_AT_ONCE];

	fetch_slots(cache, progress, count, guesses);
	for (size_t i = 0; i < count; i++, addresses += 2) {
		struct step *step = guesses[i];

		if (__builtin_expect(!is_step(step, key_at(addresses), position), false))
			step = find_step(cache, addresses, position);
		branch--;
		position = step->left;
		outcomes += one_of[step->path.outcome];
		if (wants_paths) {
			legs[i] = (struct leg){branch, step->path};
			continue;
		}
		step->count++;
		step->mispredicts += branch->prediction == 'M';
	}
	*progress = (struct progress){branch, addresses, position, outcomes};
}

static __attribute__((noinline)) void
count_steps(struct step_cache *cache, struct progress *progress, size_t count)
{
	take_steps(cache, progress, count, NULL, false);
}

static __attribute__((noinline)) void
list_steps(struct step_cache *cache, struct progress *progress, size_t count)
{
	vec_reserve(&cache->legs, count);
	take_steps(cache, progress, count, &cache->legs.items[cache->legs.count], true);
	cache->legs.count += count;
}

enum outcome
step_cache_sample(struct step_cache *cache, const struct address_space *space,
		  const struct perf_sample *sample)
{
	const bool repeats = repeats_newest(cache, space, sample);
	const struct branch *newest = sample->branches + repeats;
	size_t count = sample->branch_count - repeats;
	uint64_t all_outcomes = 1;

	if (!convert(cache, space, newest, count)) {
		keep_user_branches(cache, newest, count);
		newest = cache->user_branches.items;
		count = cache->user_branches.count;
		convert(cache, space, newest, count);
	}

	struct progress progress = {newest + count, cache->code_addresses.items};
	cache->legs.count = 0;
	for (size_t steps; (steps = MIN(count, STEPS_AT_ONCE)); count -= steps) {
		make_room(cache);
		(cache->wants_paths ? list_steps : count_steps)(cache, &progress, steps);
		cache->steps_inside += steps - (uint8_t)(progress.outcomes >> 8 * OUTCOME_OUTSIDE);
		cache->steps_misfit += (uint8_t)(progress.outcomes >> 8 * OUTCOME_MISFIT);
		all_outcomes |= progress.outcomes;
	}
	return (enum outcome)((63 - __builtin_clzll(all_outcomes)) / 8);
}

struct known_ip *
step_cache_ip(struct step_cache *cache, uint64_t code_address)
{
	struct known_ip *known = table_find(&cache->ips, &code_address);

	if (!known) {
		known = table_add(&cache->ips, struct known_ip, &code_address);
		known->address = ip_translate(&cache->translator, code_address);
		known->outcome = outcome_of(&cache->translator);
	}
	return known;
}
