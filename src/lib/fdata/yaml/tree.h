/* What a YAML profile consists of: functions have blocks, which have calls and successors. */
#pragma once

#include "lib/base/vec.h"
#include "lib/fdata/sums.h"

enum level { LEVEL_FUNCTION, LEVEL_BLOCK, LEVEL_CALL, LEVEL_SUCCESSOR, LEVELS };

/* What merging does with a field. */
enum role {
	ROLE_KEY,   /* it tells the node from its siblings */
	ROLE_SHAPE, /* it must be the same in every profile */
	ROLE_COUNT, /* it is added up */
	ROLES,
};

enum { MOST_FIELDS = 6, SLOTS = 3, COUNT_SLOTS = 2 };
/* Slots that the code knows: a function's name, id and blocks; a block's index; any main count. */
enum { KEY_NAME = 0, SHAPE_FID = 0, SHAPE_NBLOCKS = 2, KEY_BID = 0, COUNT_MAIN = 0 };

struct yaml_field {
	const char *name; /* NULL after the last */
	enum role role;
	unsigned slot;
	enum { OPTIONAL, REQUIRED } need; /* what is optional is 0 by default */
	enum { AS_DECIMAL, AS_HEX, AS_NAME } form;
};

struct level_schema {
	const char *list_name;
	enum level parent; /* LEVELS for none */
	struct yaml_field fields[MOST_FIELDS + 1];
};

extern const struct level_schema schema[LEVELS];

/* A node's number is its index plus one, and 0 is none. */
struct node {
	struct node_key {
		uint32_t parent, level;
		uint64_t values[SLOTS];
	} key;
	fine_count counts[COUNT_SLOTS];
	uint64_t shape[SLOTS];
	uint32_t first_child, last_child, next_sibling;
};

enum header_field {
	HEADER_VERSION,
	HEADER_BINARY,
	HEADER_BUILD_ID,
	HEADER_FLAGS,
	HEADER_ORIGIN,
	HEADER_EVENTS,
	HEADER_DFS_ORDER,
	HEADER_HASH_FUNCTION,
	HEADER_FIELDS,
};

extern const char *const header_names[HEADER_FIELDS];

struct yaml_header {
	char *values[HEADER_FIELDS]; /* NULL if absent; the flags are joined by ", " */
};

void yaml_header_deinit(struct yaml_header *header);

struct block_profile {
	struct yaml_header header;
	struct table names; /* of fdata_name */
	struct table nodes;
};

static inline struct node *
node_at(const struct block_profile *profile, uint32_t number)
{
	return number ? &table_entries(&profile->nodes, struct node)[number - 1] : NULL;
}

static inline const char *
name_at(const struct block_profile *profile, uint64_t index)
{
	return table_entries(&profile->names, struct fdata_name)[index].text;
}

/* A node as one file has it. */
struct parsed_node {
	enum level level;
	size_t parent_index;
	uint64_t values[ROLES][SLOTS];
	uint32_t number; /* once merged */
};

/* Merges one function's nodes, which begin with its own and have parents before children. */
MUST_CHECK bool merge_function(struct block_profile *profile, struct parsed_node *nodes,
			       size_t count, uint64_t fine_weight);
MUST_CHECK bool merge_header(struct block_profile *profile, const struct yaml_header *header,
			     const char *input_name);

/* Appends an item to a list in a string from malloc(), or NULL, unless it is there. */
void append_to_list(char **list, const char *separator, const char *item);
