/*
 * BOLT's names for functions.  A global goes by its bare name.  A local is both `name/N` and
 * `name/FILE/M`, where N counts the locals of that name, data included, and M the functions of that
 * name and source file, each by ascending address in the original.
 */
#include <stdio.h>

#include "lib/base/buffer.h"
#include "lib/bolt/program.h"

struct tally {
	struct text_key stem;
	uint32_t count;
};

struct spelling {
	struct text_key name;
	const struct function *function;
};

static bool
is_numbered(const struct symbol *symbol)
{
	return symbol->binding == STB_LOCAL && symbol->section != SHN_UNDEF &&
	       symbol->section < SHN_LORESERVE && symbol->type != STT_SECTION && *symbol->name;
}

static void
put_text(struct buffer *name, const char *text)
{
	buffer_put(name, text, strlen(text));
}

/* Spells the next `symbol/N`, or `symbol/file/M` if there is a file, into `name`. */
static const char *
next_name(struct table *tallies, const char *symbol, const char *file, struct buffer *name)
{
	char number[16];

	name->size = 0;
	if (strncmp(symbol, ".L", 2) == 0)
		put_text(name, "PG");
	put_text(name, symbol);
	if (file) {
		put_text(name, "/");
		put_text(name, file);
	}

	const struct text_key stem = text_key_of((const char *)name->data, name->size);
	snprintf(number, sizeof(number), "/%u", ++table_get(tallies, struct tally, &stem)->count);
	buffer_put_string(name, number);
	return (const char *)name->data;
}

static void
add_spelling(struct program *program, const char *name, const struct function *function)
{
	const struct text_key key = text_key_of(name, strlen(name));

	if (function && !table_find(&program->spellings, &key))
		table_add(&program->spellings, struct spelling, &key)->function = function;
}

static struct function *
function_of(struct program *program, const struct symbol *symbol)
{
	const struct function *const function =
		symbol_is_function(symbol) ? function_by_address(program, symbol->address) : NULL;

	return function ? &program->functions.items[function - program->functions.items] : NULL;
}

static void
name_locals(struct program *program)
{
	AUTO(symbol_list_deinit) struct symbol_list locals;
	AUTO(table_deinit) struct table tallies = {0};
	AUTO(buffer_deinit) struct buffer scratch = {0};

	symbol_list_init(&locals, &program->symbols, is_numbered);
	vec_for_each (item, &locals) {
		const struct symbol *const symbol = *item;
		struct function *const function = function_of(program, symbol);
		const char *const name = next_name(&tallies, symbol->name, NULL, &scratch);

		add_spelling(program, name, function);
		if (function && function->symbol == symbol)
			function->profile_name = program_own_name(program, xstrdup(name));
		if (symbol_is_function(symbol) && *symbol->file)
			add_spelling(program,
				     next_name(&tallies, symbol->name, symbol->file, &scratch),
				     function);
	}
}

static void
name_functions(struct program *program)
{
	if (program->named)
		return;
	program->named = true;
	name_locals(program);
	for (size_t i = 0; i < program->symbols.count; i++) {
		const struct symbol *const symbol = &program->symbols.items[i];

		if (symbol->binding != STB_LOCAL)
			add_spelling(program, symbol->name, function_of(program, symbol));
	}
	vec_for_each (function, &program->functions) {
		if (!function->symbol)
			add_spelling(program, function->name, function);
		if (!function->profile_name)
			function->profile_name = function->name;
	}
}

const char *
program_profile_name(struct program *program, const struct function *function)
{
	name_functions(program);
	return function->profile_name;
}

const struct function *
function_by_profile_name(struct program *program, const char *name)
{
	const struct text_key key = text_key_of(name, strlen(name));

	name_functions(program);

	const struct spelling *const spelling = table_find(&program->spellings, &key);
	return spelling ? spelling->function : NULL;
}
