#include "fdatamerge/llvm_options.h"

#include <strings.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum { LARGEST_LIST = 64 << 20, MOST_LISTS = 1000 };

void
arguments_init(struct arguments *arguments, int argc, char **argv)
{
	*arguments = (struct arguments){0};
	for (int i = 0; i < argc; i++)
		vec_push(&arguments->list, argv[i]);
}

void
arguments_deinit(struct arguments *arguments)
{
	vec_for_each (text, &arguments->owned)
		free(*text);
	vec_deinit(&arguments->owned);
	vec_deinit(&arguments->list);
}

char *
arguments_own(struct arguments *arguments, char *text)
{
	vec_push(&arguments->owned, text);
	return text;
}

/* Cuts the next word out of the text, in place, minding quotes and backslashes; or NULL. */
static char *
take_quoted_word(char **text)
{
	char *in = *text + strspn(*text, " \t\r\n"), *const word = in, *out = in, quote = 0;

	if (!*in)
		return NULL;
	for (; *in && (quote || !strchr(" \t\r\n", *in)); in++) {
		if (*in == '\\' && in[1])
			*out++ = *++in;
		else if (*in == quote)
			quote = 0;
		else if (!quote && (*in == '"' || *in == '\''))
			quote = *in;
		else
			*out++ = *in;
	}
	*text = in + (*in != '\0');
	*out = '\0';
	return word;
}

static void
expand_list(struct arguments *arguments, const char *path)
{
	const size_t at = (size_t)optind, old_count = arguments->list.count;
	char *text = read_text_file(path, LARGEST_LIST);
	AUTO_VEC(char *) words = {0};

	must(text);
	arguments_own(arguments, text);
	if (++arguments->files_read > MOST_LISTS)
		usage_error("more than %d lists have been read; does '%s' name itself?", MOST_LISTS,
			    path);
	if (text_starts_with(text_of(text), "\xef\xbb\xbf"))
		text += strlen("\xef\xbb\xbf");
	for (char *word; (word = take_quoted_word(&text));)
		vec_push(&words, word);

	vec_reserve(&arguments->list, words.count);
	char **const slot = arguments->list.items + at;
	memmove(slot + words.count, slot + 1, (old_count - at - 1) * sizeof(*slot));
	for (size_t i = 0; i < words.count; i++)
		slot[i] = words.items[i];
	arguments->list.count = old_count + words.count - 1;
}

const char *
arguments_peek(struct arguments *arguments)
{
	while ((size_t)optind < arguments->list.count) {
		const char *const next = arguments->list.items[optind];

		if (next[0] != '@' || !next[1] || access(next, F_OK) == 0)
			return next;
		expand_list(arguments, next + 1);
	}
	return NULL;
}

static bool
is_on(const char *argument, const char *value)
{
	if (!*value || strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0)
		return true;
	if (strcmp(value, "0") != 0 && strcasecmp(value, "false") != 0)
		usage_error("'%s' should end in true or false", argument);
	return false;
}

int
take_llvm_option(struct arguments *arguments, const struct llvm_option *table)
{
	char *const argument = arguments->list.items[optind];

	if (argument[0] != '-')
		return 0;

	char *const start = argument + 1 + (argument[1] == '-'), *const end = strchrnul(start, '=');
	while (table->name && !text_is(text_between(start, end), table->name))
		table++;
	if (!table->name)
		return 0;
	optind++;
	optarg = end + (*end == '=');
	if (table->takes == TAKES_FLAG) {
		optarg = is_on(argument, optarg) ? optarg : NULL;
	} else if (!*end) {
		if ((size_t)optind == arguments->list.count)
			usage_error("%s needs a value", argument);
		optarg = arguments->list.items[optind++];
	}
	return table->id;
}
