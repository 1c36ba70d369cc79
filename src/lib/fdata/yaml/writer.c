/* Writes YAML as LLVM lays it out, so that a diff against merge-fdata's shows only what matters. */
#include <inttypes.h>
#include <strings.h>

#include "lib/fdata/yaml/profile.h"
#include "lib/fdata/yaml/tree.h"

enum { KEY_WIDTH = 16, WRAP_COLUMN = 70, FUNCTION_INDENT = 4, BLOCK_INDENT = 8 };

struct writer {
	const struct block_profile *profile;
	FILE *stream;
	int column;
};

#define put(writer, ...) ((writer)->column += fprintf((writer)->stream, __VA_ARGS__))

static void
new_line(struct writer *writer, int indent)
{
	fprintf(writer->stream, "\n%*s", indent, "");
	writer->column = indent;
}

static void
put_key(struct writer *writer, const char *key)
{
	const int length = (int)strlen(key);

	put(writer, "%s:%*s", key, length < KEY_WIDTH ? KEY_WIDTH - length : 1, "");
}

/* Whether it would be read as this very string with no quotes. */
static bool
is_plain(const char *text)
{
	static const char safe[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-^., ";
	const size_t length = strlen(text);
	char *end;

	(void)strtod(text, &end);
	return *end && strspn(text, safe) == length && !strchr("-, ", *text) &&
	       text[length - 1] != ' ' && strcasecmp(text, "null") != 0 &&
	       strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0;
}

static bool
is_printable_ascii(const char *text)
{
	while (*text >= ' ' && *text <= '~')
		text++;
	return !*text;
}

/* Between double quotes.  The text came through libyaml, so it is valid UTF-8. */
static void
put_escaped(struct writer *writer, const unsigned char *text)
{
	while (*text) {
		uint32_t code = *text++;
		const int length = code < 0x80 ? 1 : __builtin_clz(~code << 24);

		code &= length == 1 ? 0x7f : 0x7fU >> length;
		for (int i = 1; i < length && *text; i++)
			code = code << 6 | (*text++ & 0x3f);
		if (code >= ' ' && code <= '~' && code != '"' && code != '\\')
			put(writer, "%c", (char)code);
		else
			put(writer, "\\U%08" PRIX32, code);
	}
}

static void
put_string(struct writer *writer, const char *text)
{
	if (is_plain(text)) {
		put(writer, "%s", text);
	} else if (is_printable_ascii(text) && !strchr(text, '\'')) {
		put(writer, "'%s'", text);
	} else {
		put(writer, "\"");
		put_escaped(writer, (const unsigned char *)text);
		put(writer, "\"");
	}
}

static uint64_t
value_of(const struct node *node, const struct yaml_field *field)
{
	if (field->role == ROLE_COUNT)
		return fine_round(node->counts[field->slot]);
	return (field->role == ROLE_KEY ? node->key.values : node->shape)[field->slot];
}

static bool
is_written(const struct node *node, const struct yaml_field *field)
{
	return field->need == REQUIRED || value_of(node, field);
}

static void
put_value(struct writer *writer, const struct node *node, const struct yaml_field *field)
{
	const uint64_t value = value_of(node, field);

	if (field->form == AS_NAME)
		put_string(writer, name_at(writer->profile, value));
	else if (field->form == AS_HEX)
		put(writer, "0x%" PRIX64, value);
	else
		put(writer, "%" PRIu64, value);
}

/* Before an item of the list or mapping whose bracket stands in the column `start`. */
static void
separate(struct writer *writer, int start, const char *separator)
{
	put(writer, "%s", separator);
	if (writer->column > WRAP_COLUMN)
		new_line(writer, start + 2);
}

static void
put_in_braces(struct writer *writer, const struct node *node)
{
	const struct yaml_field *const fields = schema[node->key.level].fields;
	const int start = writer->column;

	for (const struct yaml_field *field = fields; field->name; field++) {
		if (!is_written(node, field))
			continue;
		separate(writer, start, field == fields ? "{ " : ", ");
		put(writer, "%s: ", field->name);
		put_value(writer, node, field);
	}
	put(writer, " }");
}

static void
put_in_brackets(struct writer *writer, const struct node *block, enum level level)
{
	int start = 0;

	for (const struct node *child = node_at(writer->profile, block->first_child); child;
	     child = node_at(writer->profile, child->next_sibling)) {
		const bool first = start == 0;

		if (child->key.level != level)
			continue;
		if (first) {
			new_line(writer, BLOCK_INDENT);
			put_key(writer, schema[level].list_name);
			start = writer->column;
		}
		separate(writer, start, first ? "[ " : ", ");
		put_in_braces(writer, child);
	}
	if (start)
		put(writer, " ]");
}

static void
put_in_lines(struct writer *writer, const struct node *node, int indent)
{
	const struct yaml_field *const fields = schema[node->key.level].fields;

	for (const struct yaml_field *field = fields; field->name; field++) {
		if (!is_written(node, field))
			continue;
		new_line(writer, indent - 2);
		put(writer, field == fields ? "- " : "  ");
		put_key(writer, field->name);
		put_value(writer, node, field);
	}
}

static void
put_function(struct writer *writer, const struct node *function)
{
	put_in_lines(writer, function, FUNCTION_INDENT);
	if (function->first_child) {
		new_line(writer, FUNCTION_INDENT);
		put(writer, "%s:", schema[LEVEL_BLOCK].list_name);
	}
	for (const struct node *block = node_at(writer->profile, function->first_child); block;
	     block = node_at(writer->profile, block->next_sibling)) {
		put_in_lines(writer, block, BLOCK_INDENT);
		put_in_brackets(writer, block, LEVEL_CALL);
		put_in_brackets(writer, block, LEVEL_SUCCESSOR);
	}
}

static void
put_header(struct writer *writer)
{
	put(writer, "---\nheader:");
	for (enum header_field field = 0; field < HEADER_FIELDS; field++) {
		const char *const value = writer->profile->header.values[field];

		if (!value)
			continue;
		new_line(writer, 2);
		put_key(writer, header_names[field]);
		if (field == HEADER_FLAGS)
			put(writer, "[ %s ]", value);
		else if (field == HEADER_VERSION ||
			 (field == HEADER_DFS_ORDER &&
			  (!strcmp(value, "true") || !strcmp(value, "false"))))
			put(writer, "%s", value);
		else
			put_string(writer, value);
	}
}

static int
compare_functions(const void *left, const void *right)
{
	const struct node *const a = *(const struct node *const *)left;
	const struct node *const b = *(const struct node *const *)right;

	return COMPARE(a->shape[SHAPE_FID], b->shape[SHAPE_FID]) ?: COMPARE(a, b);
}

void
block_profile_write(const struct block_profile *profile, FILE *stream)
{
	struct writer writer = {profile, stream};
	AUTO_VEC(const struct node *) functions = {0};

	table_for_each (const struct node, node, &profile->nodes)
		if (node->key.level == LEVEL_FUNCTION)
			vec_push(&functions, node);
	vec_sort(&functions, compare_functions);
	put_header(&writer);
	put(&writer, "\nfunctions:%s", functions.count ? "" : "       []");
	vec_for_each (function, &functions)
		put_function(&writer, *function);
	put(&writer, "\n...\n");
}
