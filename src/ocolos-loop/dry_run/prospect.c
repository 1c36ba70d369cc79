#include "ocolos-loop/dry_run/prospect.h"

#include "lib/fdata/fdata.h"
#include "lib/generation/movability.h"

struct heat {
	struct program *original;
	uint64_t *branches; /* parallel to its functions */
	uint64_t total;
};

static void
count_branch(void *context, struct fdata_location from, struct fdata_location to, uint64_t count)
{
	struct heat *const heat = context;
	const struct function *const function =
		from.name ? function_by_profile_name(heat->original, from.name) : NULL;

	(void)to;
	/* The stubs of the PLT are no one's to move. */
	if (function && function->symbol) {
		heat->branches[function - heat->original->functions.items] += count;
		heat->total += count;
	}
}

static void
sum_up(struct prospect *prospect, const struct movability *movability, const struct heat *heat)
{
	uint64_t most[OBSTACLE_COUNT] = {0};

	vec_for_each (function, &prospect->original.functions) {
		const uint64_t branches =
			heat->branches[function - prospect->original.functions.items];
		const enum obstacle obstacle = facts_of(movability, function)->obstacle;
		struct held_back *const group = &prospect->by_obstacle[obstacle];

		if (!branches)
			continue;
		group->share += (double)branches / (double)heat->total;
		group->functions++;
		if (branches > most[obstacle]) {
			most[obstacle] = branches;
			group->hottest = function->name;
		}
		if (obstacle == OBSTACLE_NONE)
			prospect->movable_bytes += function->size;
	}
}

bool
prospect_init(struct prospect *prospect, const char *original, const char *profile_path)
{
	AUTO(movability_deinit) struct movability movability = {0};

	if (!program_open(&prospect->original, original) ||
	    !movability_init(&movability, &prospect->original))
		return false;

	AUTO_FREE uint64_t *branches =
		xcalloc(prospect->original.functions.count, sizeof(*branches));
	struct heat heat = {&prospect->original, branches};
	struct fdata *const profile = fdata_create();
	const bool read = fdata_read_file(profile, profile_path, 1);

	if (read) {
		fdata_visit_branches(profile, count_branch, &heat);
		sum_up(prospect, &movability, &heat);
	}
	fdata_destroy(profile);
	return read;
}

void
prospect_deinit(struct prospect *prospect)
{
	program_deinit(&prospect->original);
}
