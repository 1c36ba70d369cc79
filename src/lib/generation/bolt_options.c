/*
 * A frame moves between layouts with its registers and stack as they are, and function pointers
 * keep their values.  So BOLT may only rearrange code.  Whatever is not known to do no more than
 * that is refused.
 */
#include <ctype.h>

#include "lib/arch/listing.h"
#include "lib/bolt/bolted.h"
#include "lib/bolt/layout.h"
#include "lib/elf/recovery_note.h"
#include "lib/generation/bolt_options.h"
#include "lib/generation/equivalence.h"

enum {
	FIRST_TO_MOVE_PIC_LABELS = 21,
	/* llvm-bolt compiles each pattern again for each function, and a command line has a limit.
	 */
	MOST_OPTIONAL_SKIPS = 200,
};

static const char *const recommended[] = {
	"-enable-bat",
	"-lite=1",
	"-jump-tables=move",
	"-no-huge-pages",
	"-reorder-blocks=ext-tsp",
	"-reorder-functions=cdsort",
	"-split-functions",
	"-split-all-cold",
	"-split-eh",
	/* This packs the functions closer, and spares BOLT the assembling of each for its size. */
	"-use-compact-aligner=0",
	"-align-functions=16",
	"-align-functions-max-bytes=4",
};

/* Lists of words.  A final '*' matches any ending.  These are safe with any value. */
static const char safe_options[] =
	/* Files, profiles and reports. */
	"o b p data perfdata pa ba nl ignore-build-id w profile-* infer-* stale-* match-* "
	"iterative-guess equalize-bb-counts fix-block-counts fix-func-counts use-edge-counts "
	"v log-file dyno-stats* print-* report-* time-* dump-* generate-* verify-cfg check-encoding "
	"bolt-id bolt-info bolt-seed enable-bat update-debug-sections use-gnu-stack "
	"no-threads thread-count tasks-per-thread sequential-disassembly "
	/* Which functions move. */
	"lite lite-threshold-* funcs funcs-* skip-funcs skip-funcs-* max-funcs "
	"execution-count-threshold no-scan force-patch "
	/* Where their code goes. */
	"reorder-blocks reorder-functions reorder-functions-* function-order cg-* cdsort-* ext-tsp-* "
	"tsp-threshold min-branch-clusters cold-threshold split-* jump-tables "
	"align-* block-alignment preserve-blocks-alignment use-compact-aligner pad-funcs* "
	"no-huge-pages hot-text hot-functions-at-end custom-allocation-vma "
	/* Changes that leave the state at every call as it was. */
	"tail-duplication* peepholes sctc-mode simplify-conditional-tail-calls "
	"eliminate-unreachable shorten-instructions strip-rep-ret keep-nops plt ";

struct hazard {
	const char *options;
	const char *harm;
};

/* These are safe when they are turned off. */
static const struct hazard hazards[] = {
	{"icf", "gives different functions one address"},
	{"use-old-text trap-old-code", "overwrites code that is still running"},
	{"frame-opt reg-reassign use-aggr-reg-reassign", "changes the frames of running functions"},
	{"inline-all inline-small-functions inline-memcpy",
	 "leaves calls that BAT cannot translate"},
	{"icp indirect-call-promotion", "compares function pointers with their new values"},
	{"hugify instrument", "adds a run-time library that only works from the start"},
	{"reorder-data hot-data", "moves data that is in use"},
	{"simplify-rodata-loads", "makes constants that cannot be told from addresses"},
};

static bool
listed(const char *list, const char *name, size_t length)
{
	while (*list) {
		const size_t word = strcspn(list, " ");
		const bool is_prefix = list[word - 1] == '*';

		if (is_prefix ? length >= word - 1 && memcmp(list, name, word - 1) == 0
			      : length == word && memcmp(list, name, word) == 0)
			return true;
		list += word + (list[word] == ' ');
	}
	return false;
}

static bool
turns_on(const char *value)
{
	return listed("1 true True TRUE", value, strlen(value));
}

static bool
turns_off(const char *value)
{
	return listed("0 false False FALSE none", value, strlen(value));
}

/* Words with no dash are file names or the values of options that were checked before them. */
static bool
check_word(const char *word)
{
	if (*word == '@')
		return fail("the options in %s cannot be checked", word);
	if (*word != '-')
		return true;

	const char *name = word + strspn(word, "-");
	const size_t length = strcspn(name, "=");
	const char *value = name[length] ? name + length + 1 : "1";

	if (listed(safe_options, name, length) ||
	    (listed("relocs", name, length) && turns_on(value)))
		return true;
	for (const struct hazard *hazard = hazards; hazard < hazards + ARRAY_SIZE(hazards);
	     hazard++)
		if (listed(hazard->options, name, length))
			return turns_off(value) ||
			       fail("unsafe llvm-bolt option %s: it %s", word, hazard->harm);
	return fail("unsafe llvm-bolt option %s: it is not known to keep a running process intact",
		    word);
}

bool
bolt_options_check(const struct image *bolted)
{
	AUTO_FREE char *line = bolt_command_line(bolted);
	char *rest = line;

	if (!line)
		return fail(
			"%s: llvm-bolt's options were not recorded; run it without -bolt-info=0",
			bolted->path);
	while (rest)
		if (!check_word(strsep(&rest, " ")))
			return fail("%s: %s; use the options from 'ocolos-swap --bolt-flags'",
				    bolted->path, failure());
	return true;
}

/* The option takes regular expressions.  A dot stands for whatever they or a shell would mind. */
static void
print_skip(const char *name, FILE *out)
{
	fputs("-skip-funcs=", out);
	for (; *name; name++)
		fputc(isalnum((unsigned char)*name) || strchr("_/", *name) ? *name : '.', out);
	fputc('\n', out);
}

/* It gives up at a dynamic relocation that names a label. */
static bool
stops_bolt(const struct movability *movability, const struct function *function, unsigned release)
{
	const struct image *image = &movability->program->image;

	return facts_of(movability, function)->has_labels_in_data && image_is_pie(image) &&
	       (release < FIRST_TO_MOVE_PIC_LABELS || has_packed_relocations(image));
}

/* BOLT makes a wrong copy of such a function, but a generation drops it anyway. */
static bool
is_optional(enum obstacle obstacle)
{
	return obstacle == OBSTACLE_RETURN_ADDRESS || obstacle == OBSTACLE_PC_TABLE;
}

enum obstacle
bolt_options_skip(const struct movability *movability, const struct function *function,
		  struct bolt_use use)
{
	const struct function_facts *const facts = facts_of(movability, function);
	const enum obstacle obstacle = facts->obstacle;

	if (stops_bolt(movability, function, use.release))
		return obstacle ?: OBSTACLE_COMPUTED_GOTO;
	if (facts->begins_transaction && (obstacle || !use.tries_transactions))
		return OBSTACLE_TRANSACTION;
	return is_optional(obstacle) || obstacle == OBSTACLE_COMPUTED_GOTO ||
			       obstacle == OBSTACLE_SKIPPED_PREFIX ||
			       obstacle == OBSTACLE_NOT_RECOVERED
		       ? obstacle
		       : OBSTACLE_NONE;
}

/* Returns whether it has any. */
static bool
clear_doubted(const struct program *program, enum obstacle *skips)
{
	bool has_any = false;

	for (size_t i = 0; i < program->symbols.count; i++) {
		const struct symbol *symbol = &program->symbols.items[i];
		const struct function *function =
			strncmp(symbol->name, RECOVERY_STAY_PREFIX, strlen(RECOVERY_STAY_PREFIX)) ==
					0
				? function_by_address(program, symbol->address)
				: NULL;

		if (function)
			skips[function - program->functions.items] = OBSTACLE_NONE;
		has_any |= function != NULL;
	}
	return has_any;
}

static bool
is_bound_at_start(const struct image *image)
{
	uint64_t flags;

	return (image_dynamic(image, DT_FLAGS, &flags) && (flags & DF_BIND_NOW)) ||
	       (image_dynamic(image, DT_FLAGS_1, &flags) && (flags & DF_1_NOW));
}

bool
bolt_options_print_for(struct program *program, struct bolt_use use, FILE *out)
{
	const struct function *const functions = program->functions.items;
	const size_t count = program->functions.count;
	AUTO(movability_deinit) struct movability movability = {0};
	AUTO_FREE enum obstacle *skips = xcalloc(count + 1, sizeof(*skips));
	size_t optional = 0;

	if (!movability_init(&movability, program))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(recommended); i++)
		fprintf(out, "%s\n", recommended[i]);
	/* In a lazily bound file BOLT would end that, or fail for want of a flag to set. */
	if (is_bound_at_start(&program->image))
		fputs("-plt=hot\n", out);
	for (size_t i = 0; i < count; i++) {
		if (functions[i].symbol)
			skips[i] = bolt_options_skip(&movability, &functions[i], use);
		optional += is_optional(skips[i]);
	}
	if (clear_doubted(program, skips))
		fputs("-skip-funcs=" RECOVERY_STAY_PREFIX ".+\n", out);
	for (size_t i = 0; i < count; i++)
		if (skips[i] && (!is_optional(skips[i]) || optional <= MOST_OPTIONAL_SKIPS ||
				 stops_bolt(&movability, &functions[i], use.release)))
			print_skip(program_profile_name(program, &functions[i]), out);
	return true;
}

bool
bolt_moved_too_much(const struct layout *bolted)
{
	AUTO(movability_deinit) struct movability movability = {0};

	if (!movability_init(&movability, bolted->program))
		return true;
	vec_for_each (fragment, &bolted->fragments) {
		const enum obstacle obstacle = facts_of(&movability, fragment->function)->obstacle;

		if (is_optional(obstacle) || obstacle == OBSTACLE_GO_CODE)
			return true;
	}
	return false;
}

bool
bolt_broke_transaction(const struct layout *bolted)
{
	const struct program *const program = bolted->program;
	AUTO(listing_deinit) struct listing listing = {0};

	vec_for_each (function, &program->functions) {
		if (!layout_moved(bolted, function))
			continue;
		listing_read(&listing,
			     image_range(&program->image, function->address, function->size).bytes,
			     function->address);
		vec_for_each (line, &listing)
			if (line->instruction.kind == INSN_BEGIN_TRANSACTION &&
			    !layouts_are_equivalent(bolted, function))
				return true;
	}
	return false;
}
