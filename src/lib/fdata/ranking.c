#include "lib/fdata/ranking.h"

#include <inttypes.h>

#include "lib/base/vec.h"

struct ranked {
	struct text_key key;
	fine_count count;
	const char *name;
};

void
ranking_deinit(struct ranking *ranking)
{
	table_deinit(&ranking->functions);
}

void
ranking_add(struct ranking *ranking, const char *name, fine_count count)
{
	const struct text_key key = text_key_of(name, strlen(name));
	struct ranked *const function = table_get(&ranking->functions, struct ranked, &key);

	function->name = name;
	function->count += count;
}

static int
compare_ranked(const void *left, const void *right)
{
	const struct ranked *const a = left, *const b = right;

	return COMPARE(b->count, a->count) ?: strcmp(b->name, a->name);
}

void
ranking_print(struct ranking *ranking, FILE *stream)
{
	struct table *const functions = &ranking->functions;

	if (functions->count)
		qsort(functions->entries, functions->count, sizeof(struct ranked), compare_ranked);
	fprintf(stream, "Functions sorted by %s count:\n",
		ranking->by == RANK_BY_ENTRIES ? "execution" : "total branch");
	table_for_each (const struct ranked, function, functions)
		fprintf(stream, "%s : %" PRIu64 "\n", function->name, fine_round(function->count));
}
