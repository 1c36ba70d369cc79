/* Reads YAML as a stream of events, and holds one function of it at a time. */
#include <ctype.h>
#include <errno.h>
#include <sys/param.h>
#include <yaml.h>

#include "lib/fdata/yaml/profile.h"
#include "lib/fdata/yaml/tree.h"

enum { DEEPEST_SKIP = 8 };

struct reader {
	struct block_profile *profile;
	struct input *input;
	uint64_t fine_weight;
	yaml_parser_t parser;
	yaml_event_t event; /* the current one */
	size_t line;
	bool input_failed, dropped_probes;
	VEC(struct parsed_node) nodes;
};

static int
read_bytes(void *context, unsigned char *out, size_t size, size_t *ret_count)
{
	struct reader *const reader = context;
	struct bytes bytes;

	reader->input_failed = !input_peek_bytes(reader->input, 1, &bytes);
	if (reader->input_failed)
		return false;
	*ret_count = MIN(size, bytes.size);
	memcpy(out, bytes.data, *ret_count);
	input_consume(reader->input, *ret_count);
	return true;
}

#define malformed(format, ...)                                                                     \
	fail(format "; check that the file is a profile, and is whole", __VA_ARGS__)

static bool
advance(struct reader *reader)
{
	yaml_event_delete(&reader->event);

	const bool parsed = yaml_parser_parse(&reader->parser, &reader->event);
	reader->line = (parsed ? reader->event.start_mark : reader->parser.problem_mark).line + 1;
	return parsed ||
	       (!reader->input_failed &&
		malformed("this is not YAML (%s)", reader->parser.problem ?: "no memory"));
}

static bool
is_at(const struct reader *reader, yaml_event_type_t type)
{
	return reader->event.type == type;
}

static bool
expect(const struct reader *reader, yaml_event_type_t type)
{
	return is_at(reader, type) ||
	       malformed("%s should stand here", type == YAML_SCALAR_EVENT ? "a plain value"
						 : type == YAML_MAPPING_START_EVENT ? "a mapping"
										    : "a list");
}

static const char *
scalar(const struct reader *reader)
{
	return (const char *)reader->event.data.scalar.value;
}

static bool
next_scalar(struct reader *reader)
{
	return advance(reader) && expect(reader, YAML_SCALAR_EVENT);
}

/* Goes on to a mapping's next key, if it has one. */
static bool
next_key(struct reader *reader, bool *ret_sound)
{
	*ret_sound = *ret_sound && advance(reader) &&
		     (is_at(reader, YAML_MAPPING_END_EVENT) || expect(reader, YAML_SCALAR_EVENT));
	return *ret_sound && is_at(reader, YAML_SCALAR_EVENT);
}

/* Goes on to a list's next item, if it has one. */
static bool
next_item(struct reader *reader, bool *ret_sound)
{
	*ret_sound = *ret_sound && advance(reader);
	return *ret_sound && !is_at(reader, YAML_SEQUENCE_END_EVENT);
}

/* A key that nothing else has claimed.  Pseudo probes index a table that is one file's own. */
static bool
take_other_key(struct reader *reader)
{
	const struct text key = text_of(scalar(reader));
	int depth = 0;

	if (!text_is(key, "probes") && !text_is(key, "inline_tree") &&
	    !text_is(key, "pseudo_probe_desc"))
		return fail_as(
			FAILURE_UNSUPPORTED,
			"the key '%s' is not known here; merge the file with the merge-fdata "
			"of the BOLT that wrote it",
			key.data);
	reader->dropped_probes = true;
	do {
		if (!advance(reader))
			return false;
		depth += is_at(reader, YAML_MAPPING_START_EVENT) ||
			 is_at(reader, YAML_SEQUENCE_START_EVENT);
		depth -= is_at(reader, YAML_MAPPING_END_EVENT) ||
			 is_at(reader, YAML_SEQUENCE_END_EVENT);
	} while (depth > 0 && depth <= DEEPEST_SKIP);
	return depth == 0 || malformed("lists are nested more than %d deep", DEEPEST_SKIP);
}

static bool
take_value(struct reader *reader, const struct yaml_field *field, uint64_t *ret)
{
	if (!next_scalar(reader))
		return false;

	const char *const text = scalar(reader);
	char *end;

	if (field->form == AS_NAME) {
		*ret = fdata_intern(&reader->profile->names, text_of(text));
		return true;
	}
	errno = 0;
	*ret = strtoull(text, &end, 0);
	return (isdigit((unsigned char)*text) && !*end && !errno) ||
	       malformed("%s is '%s', not a number", field->name, text);
}

static const struct yaml_field *
field_named(enum level level, const char *name)
{
	for (const struct yaml_field *field = schema[level].fields; field->name; field++)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

/* LEVELS if there is none. */
static enum level
list_named(enum level parent, const char *name)
{
	enum level level = 0;

	while (level < LEVELS &&
	       (schema[level].parent != parent || strcmp(schema[level].list_name, name) != 0))
		level++;
	return level;
}

static bool take_list(struct reader *reader, enum level level, size_t parent_index);

/* NOLINTBEGIN(misc-no-recursion): the schema has three levels. */
static bool
take_node(struct reader *reader, enum level level, size_t parent_index)
{
	const struct yaml_field *const fields = schema[level].fields;
	const size_t index = reader->nodes.count;
	struct parsed_node node = {level, parent_index};
	bool sound = expect(reader, YAML_MAPPING_START_EVENT), seen[MOST_FIELDS] = {0};

	vec_push(&reader->nodes, node);
	while (next_key(reader, &sound)) {
		const struct yaml_field *const field = field_named(level, scalar(reader));
		const enum level list = field ? LEVELS : list_named(level, scalar(reader));

		if (field) {
			sound = (!seen[field - fields] ||
				 malformed("%s stands twice", field->name)) &&
				take_value(reader, field, &node.values[field->role][field->slot]);
			seen[field - fields] = true;
		} else {
			sound = list < LEVELS ? take_list(reader, list, index)
					      : take_other_key(reader);
		}
	}
	for (const struct yaml_field *field = fields; sound && field->name; field++)
		if (field->need == REQUIRED && !seen[field - fields])
			return malformed("the entry before this lacks its %s", field->name);
	reader->nodes.items[index] = node;
	return sound;
}

static bool
take_list(struct reader *reader, enum level level, size_t parent_index)
{
	bool sound = advance(reader);

	/* YAML reads a key with nothing after it as an empty value. */
	if (sound && is_at(reader, YAML_SCALAR_EVENT) && !*scalar(reader))
		return true;
	sound = sound && expect(reader, YAML_SEQUENCE_START_EVENT);
	while (next_item(reader, &sound)) {
		const size_t line = reader->line;

		sound = take_node(reader, level, parent_index);
		if (sound && level == LEVEL_FUNCTION) {
			reader->line = line;
			sound = merge_function(reader->profile, reader->nodes.items,
					       reader->nodes.count, reader->fine_weight);
			reader->nodes.count = 0;
		}
	}
	return sound;
}
/* NOLINTEND(misc-no-recursion) */

static bool
take_flags(struct reader *reader, char **ret)
{
	bool sound = advance(reader) && expect(reader, YAML_SEQUENCE_START_EVENT);

	while (next_item(reader, &sound)) {
		if (!expect(reader, YAML_SCALAR_EVENT))
			return false;

		const struct text flag = text_of(scalar(reader));
		if (!text_is(flag, "lbr") && !text_is(flag, "sample") && !text_is(flag, "memevent"))
			return malformed("'%s' is none of BOLT's flags", flag.data);
		append_to_list(ret, ", ", flag.data);
	}
	return sound;
}

static bool
take_header(struct reader *reader)
{
	AUTO(yaml_header_deinit) struct yaml_header header = {0};
	bool sound = advance(reader) && expect(reader, YAML_MAPPING_START_EVENT);

	while (next_key(reader, &sound)) {
		enum header_field field = 0;

		while (field < HEADER_FIELDS && strcmp(header_names[field], scalar(reader)) != 0)
			field++;
		if (field == HEADER_FIELDS)
			sound = take_other_key(reader);
		else if (header.values[field])
			sound = malformed("%s stands twice", header_names[field]);
		else if (field == HEADER_FLAGS)
			sound = take_flags(reader, &header.values[field]);
		else if ((sound = next_scalar(reader)))
			header.values[field] = xstrdup(scalar(reader));
	}
	return sound && merge_header(reader->profile, &header, input_name(reader->input));
}

static bool
take_document(struct reader *reader)
{
	const bool has_start_marker = !reader->event.data.document_start.implicit;
	bool sound = advance(reader) && expect(reader, YAML_MAPPING_START_EVENT);
	bool has_header = false, has_functions = false;

	while (next_key(reader, &sound)) {
		if (strcmp(scalar(reader), "header") == 0)
			sound = has_header = take_header(reader);
		else if (list_named(LEVELS, scalar(reader)) == LEVEL_FUNCTION)
			sound = has_functions = take_list(reader, LEVEL_FUNCTION, 0);
		else
			sound = take_other_key(reader);
	}
	if (!sound || !advance(reader))
		return false;
	if (!has_header || !has_functions)
		return malformed("it has no %s", has_header ? "functions" : "header");
	if (has_start_marker && reader->event.data.document_end.implicit)
		say("warning: %s lacks the '...' with which BOLT ends a profile, and may be cut short",
		    input_name(reader->input));
	return true;
}

bool
block_profile_read(struct block_profile *profile, struct input *input, double weight)
{
	struct reader reader = {profile, input};

	if (!fine_weight_of(weight, &reader.fine_weight))
		return false;
	if (!yaml_parser_initialize(&reader.parser))
		out_of_memory();
	yaml_parser_set_input(&reader.parser, read_bytes, &reader);

	bool sound = advance(&reader); /* to the start of the stream */
	while (sound && (sound = advance(&reader)) && !is_at(&reader, YAML_STREAM_END_EVENT))
		sound = take_document(&reader);
	if (sound && reader.dropped_probes)
		say("warning: %s: its pseudo probes cannot be merged, and are left out",
		    input_name(input));
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	vec_deinit(&reader.nodes);
	return sound ||
	       (!reader.input_failed && fail_context("%s:%zu", input_name(input), reader.line));
}
