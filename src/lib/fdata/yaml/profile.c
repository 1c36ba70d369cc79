#include "lib/fdata/yaml/profile.h"

#include "lib/fdata/line.h"
#include "lib/fdata/yaml/tree.h"

struct block_profile *
block_profile_create(void)
{
	return xcalloc(1, sizeof(struct block_profile));
}

void
block_profile_destroy(struct block_profile *profile)
{
	if (!profile)
		return;
	yaml_header_deinit(&profile->header);
	fdata_names_deinit(&profile->names);
	table_deinit(&profile->nodes);
	free(profile);
}

bool
block_profile_recognise(struct text start)
{
	for (struct text line; fdata_take_line(&start, &line);)
		if (!text_is(text_trim_end(line), "---") && !text_starts_with(line, "%YAML"))
			return text_starts_with(line, "header:") ||
			       text_starts_with(line, "functions:");
	return false;
}

void
block_profile_rank(const struct block_profile *profile, struct ranking *ranking)
{
	const enum level counted =
		ranking->by == RANK_BY_ENTRIES ? LEVEL_FUNCTION : LEVEL_SUCCESSOR;

	table_for_each (const struct node, node, &profile->nodes) {
		const struct node *function = node;

		while (function->key.parent)
			function = node_at(profile, function->key.parent);
		ranking_add(ranking, name_at(profile, function->key.values[KEY_NAME]),
			    node->key.level == counted ? node->counts[COUNT_MAIN] : 0);
	}
}
