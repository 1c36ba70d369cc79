#include "lib/fdata/yaml/tree.h"

#include <inttypes.h>

/* In the order in which BOLT writes them. */
/* clang-format off */
const struct level_schema schema[LEVELS] = {
	[LEVEL_FUNCTION] = {"functions", LEVELS, {
		{"name",    ROLE_KEY,   KEY_NAME,      REQUIRED, AS_NAME},
		{"fid",     ROLE_SHAPE, SHAPE_FID,     REQUIRED},
		{"hash",    ROLE_SHAPE, 1,             REQUIRED, AS_HEX},
		{"exec",    ROLE_COUNT, COUNT_MAIN,    REQUIRED},
		{"extern",  ROLE_COUNT, 1,             OPTIONAL},
		{"nblocks", ROLE_SHAPE, SHAPE_NBLOCKS, REQUIRED}}},
	[LEVEL_BLOCK] = {"blocks", LEVEL_FUNCTION, {
		{"bid",     ROLE_KEY,   KEY_BID,       REQUIRED},
		{"insns",   ROLE_SHAPE, 0,             REQUIRED},
		{"hash",    ROLE_SHAPE, 1,             OPTIONAL, AS_HEX},
		{"exec",    ROLE_COUNT, COUNT_MAIN,    OPTIONAL},
		{"events",  ROLE_COUNT, 1,             OPTIONAL}}},
	[LEVEL_CALL] = {"calls", LEVEL_BLOCK, {
		{"off",     ROLE_KEY,   0,             REQUIRED, AS_HEX},
		{"fid",     ROLE_KEY,   1,             REQUIRED},
		{"disc",    ROLE_KEY,   2,             OPTIONAL},
		{"cnt",     ROLE_COUNT, COUNT_MAIN,    REQUIRED},
		{"mis",     ROLE_COUNT, 1,             OPTIONAL}}},
	[LEVEL_SUCCESSOR] = {"succ", LEVEL_BLOCK, {
		{"bid",     ROLE_KEY,   KEY_BID,       REQUIRED},
		{"cnt",     ROLE_COUNT, COUNT_MAIN,    REQUIRED},
		{"mis",     ROLE_COUNT, 1,             OPTIONAL}}},
};
/* clang-format on */

const char *const header_names[HEADER_FIELDS] = {
	"profile-version", "binary-name",    "binary-build-id", "profile-flags",
	"profile-origin",  "profile-events", "dfs-order",       "hash-func",
};

void
yaml_header_deinit(struct yaml_header *header)
{
	for (size_t i = 0; i < HEADER_FIELDS; i++)
		free(header->values[i]);
}

static struct node *
add_node(struct block_profile *profile, const struct node_key *key, const uint64_t *shape)
{
	struct node *const node = table_add(&profile->nodes, struct node, key);
	struct node *const parent = node_at(profile, key->parent);
	const uint32_t number = (uint32_t)profile->nodes.count;

	memcpy(node->shape, shape, sizeof(node->shape));
	if (!parent)
		return node;
	if (parent->last_child)
		node_at(profile, parent->last_child)->next_sibling = number;
	else
		parent->first_child = number;
	parent->last_child = number;
	return node;
}

static bool
merge_node(struct block_profile *profile, struct parsed_node *parsed, uint32_t parent,
	   uint64_t fine_weight)
{
	struct node_key key = {parent, parsed->level};

	memcpy(key.values, parsed->values[ROLE_KEY], sizeof(key.values));

	struct node *const node = table_find(&profile->nodes, &key)
					  ?: add_node(profile, &key, parsed->values[ROLE_SHAPE]);
	parsed->number = (uint32_t)(node - node_at(profile, 1)) + 1;
	for (const struct yaml_field *field = schema[parsed->level].fields; field->name; field++) {
		const uint64_t value = parsed->values[field->role][field->slot];

		if (field->role == ROLE_SHAPE && value != node->shape[field->slot])
			return fail(
				"%s %s is not that of the profiles before; merge profiles of one "
				"build, from one release of BOLT",
				parent ? "a block's" : "its", field->name);
		if (field->role == ROLE_COUNT &&
		    !fine_add(&node->counts[field->slot], (fine_count)value * fine_weight))
			return false;
	}
	return true;
}

bool
merge_function(struct block_profile *profile, struct parsed_node *nodes, size_t count,
	       uint64_t fine_weight)
{
	const char *const name = name_at(profile, nodes->values[ROLE_KEY][KEY_NAME]);

	for (struct parsed_node *node = nodes; node < nodes + count; node++) {
		const uint64_t block = node->values[ROLE_KEY][KEY_BID];

		if ((node->level == LEVEL_BLOCK || node->level == LEVEL_SUCCESSOR) &&
		    block >= nodes->values[ROLE_SHAPE][SHAPE_NBLOCKS])
			return fail("%s has no block %" PRIu64 "; copy or make the file again",
				    name, block);
		if (!merge_node(profile, node, node == nodes ? 0 : nodes[node->parent_index].number,
				fine_weight))
			return fail_context("%s", name);
	}
	return true;
}

void
append_to_list(char **list, const char *separator, const char *item)
{
	char *const old = *list;

	if (old && *old) {
		AUTO_FREE char *all = xasprintf("%s%s%s", separator, old, separator);
		AUTO_FREE char *wanted = xasprintf("%s%s%s", separator, item, separator);

		if (!*item || strstr(all, wanted))
			return;
	}
	*list = old && *old ? xasprintf("%s%s%s", old, separator, item) : xstrdup(item);
	free(old);
}

static const char *
value_of(const struct yaml_header *header, enum header_field field)
{
	static const char *const defaults[HEADER_FIELDS] = {
		[HEADER_DFS_ORDER] = "true", [HEADER_HASH_FUNCTION] = "std-hash"};

	return header->values[field] ?: defaults[field] ?: "";
}

static bool
differ(const struct yaml_header *a, const struct yaml_header *b, enum header_field field)
{
	return strcmp(value_of(a, field), value_of(b, field)) != 0;
}

static bool
has_flag(const struct yaml_header *header, const char *flag)
{
	return strstr(value_of(header, HEADER_FLAGS), flag) != NULL;
}

static bool
check_agree(const struct yaml_header *old, const struct yaml_header *new, const char *input_name)
{
	if (has_flag(old, "sample") != has_flag(new, "sample"))
		return fail("branch and no_lbr profiles cannot be merged; leave out one of the two "
			    "kinds");
	/* Either would give the blocks' numbers or hashes another meaning. */
	for (enum header_field field = HEADER_DFS_ORDER; field <= HEADER_HASH_FUNCTION; field++)
		if (differ(old, new, field))
			return fail("its %s is not that of the profiles before; make them all with "
				    "one release of BOLT",
				    header_names[field]);
	for (enum header_field field = HEADER_BINARY; field <= HEADER_BUILD_ID; field++)
		if (differ(old, new, field))
			say("warning: %s: its %s is '%s', not '%s' as before", input_name,
			    header_names[field], value_of(new, field), value_of(old, field));
	return true;
}

bool
merge_header(struct block_profile *profile, const struct yaml_header *header,
	     const char *input_name)
{
	char **const merged = profile->header.values;

	if (strcmp(value_of(header, HEADER_VERSION), "1") != 0)
		return fail_as(
			FAILURE_UNSUPPORTED,
			"its profile-version is '%s', and only 1 is known; merge it with the "
			"merge-fdata of the BOLT that wrote it",
			value_of(header, HEADER_VERSION));
	if (merged[HEADER_VERSION] && !check_agree(&profile->header, header, input_name))
		return false;
	for (enum header_field field = 0; field < HEADER_FIELDS; field++)
		if (!merged[field] && (header->values[field] || field < HEADER_DFS_ORDER))
			merged[field] = xstrdup(value_of(header, field));
	if (has_flag(header, "memevent") && !has_flag(&profile->header, "memevent"))
		append_to_list(&merged[HEADER_FLAGS], ", ", "memevent");
	append_to_list(&merged[HEADER_ORIGIN], "; ", value_of(header, HEADER_ORIGIN));
	append_to_list(&merged[HEADER_EVENTS], ",", value_of(header, HEADER_EVENTS));
	return true;
}
