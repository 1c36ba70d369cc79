/* Reverses the address translation note of a BOLTed file, or embeds what it takes to do so. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "lib/base/output.h"
#include "lib/bolt/embed.h"
#include "lib/replay/variants.h"

static const char help[] =
	"usage: batrev [--orig ELF] [--ignore-build-id]\n"
	"              [--funcs | --translate ADDR... | --embed OUT] BOLTED\n"
	"\n"
	"Print the reverse BAT, which leads from original addresses to BOLTed ones.\n"
	"\n"
	"  --orig ELF          the original, where it is neither embedded nor to be found\n"
	"  --ignore-build-id   accept files whose build-ids disagree\n"
	"  --funcs             print the function map instead\n"
	"  --translate ADDR    print the BOLTed address for an original one instead\n"
	"  --embed OUT         write a copy of BOLTED that needs no original beside it\n";

static void
print_tables(struct program *program, const struct layout *layout)
{
	size_t count = 0;

	vec_for_each (function, &program->functions)
		count += layout_moved(layout, function) != NULL;
	printf("Reverse BAT tables for %zu functions:\n", count);
	vec_for_each (function, &program->functions) {
		const struct fragment *const hot = layout_moved(layout, function);
		AUTO(reverse_table_deinit) struct reverse_table table = {0};

		if (!hot)
			continue;
		printf("Function Address: 0x%" PRIx64 " -> 0x%" PRIx64 " <%s>\n", function->address,
		       hot->address, program_profile_name(program, function));
		if (hot->function != function) {
			printf("Folded into: 0x%" PRIx64 " <%s>\n\n", hot->function->address,
			       program_profile_name(program, hot->function));
			continue;
		}
		puts("BB mappings:");
		reverse_table_init(&table, layout, hot);
		vec_for_each (entry, &table) {
			const struct fragment *const part =
				fragment_containing(layout, entry->address);

			printf("0x%" PRIx32 " -> 0x%" PRIx64 "%s", entry->input,
			       entry->address - part->address, entry->is_branch ? " (branch)" : "");
			if (part != hot)
				printf(" cold: 0x%" PRIx64, part->address);
			putchar('\n');
		}
		putchar('\n');
	}
}

static void
print_function_map(struct program *program, const struct layout *layout)
{
	vec_for_each (function, &program->functions) {
		const struct fragment *const hot = layout_moved(layout, function);

		for (const struct fragment *part = hot; part; part = part->next)
			printf("0x%" PRIx64 " 0x%" PRIx64 " 0x%" PRIx64 " 0x%" PRIx64 " %s %s\n",
			       function->address, function->size, part->address, part->size,
			       part != hot                 ? "cold"
			       : hot->function != function ? "folded"
							   : "hot",
			       program_profile_name(program, function));
	}
}

static bool
translate(struct program *program, struct decoded_file *code, uint64_t address)
{
	const struct function *const function = function_containing(program, address);

	if (!function) {
		say("no function holds 0x%" PRIx64 "; give a link-time address of the original",
		    address);
		return false;
	}
	printf("0x%" PRIx64 " -> 0x%" PRIx64 " %s + 0x%" PRIx64 "\n", address,
	       ip_from_original(code, address), program_profile_name(program, function),
	       address - function->address);
	return true;
}

static bool
embed(const struct layout *layout, const char *path)
{
	AUTO(output_deinit) struct output output = {0};

	return output_open(&output, path, 0777) &&
	       embed_write(&layout->image, &layout->program->image, output.stream) &&
	       output_commit(&output);
}

int
main(int argc, char **argv)
{
	enum { ORIG = OPTION_FIRST, IGNORE_BUILD_ID, FUNCS, TRANSLATE, EMBED };
	static const struct option options[] = {
		{"orig", required_argument, NULL, ORIG},
		{"ignore-build-id", no_argument, NULL, IGNORE_BUILD_ID},
		{"funcs", no_argument, NULL, FUNCS},
		{"translate", required_argument, NULL, TRANSLATE},
		{"embed", required_argument, NULL, EMBED},
		COMMON_OPTIONS,
	};
	struct variants_options settings = {.needs_bat = true};
	AUTO_VEC(uint64_t) addresses = {0};
	AUTO(variants_deinit) struct variants variants = {0};
	const char *embed_path = NULL;
	bool funcs = false, found_all = true;

	for (int option; (option = next_option(argc, argv, "", options, help)) != -1;) {
		if (option == ORIG)
			settings.original_path = optarg;
		else if (option == IGNORE_BUILD_ID)
			settings.ignore_build_id = true;
		else if (option == FUNCS)
			funcs = true;
		else if (option == TRANSLATE)
			vec_push(&addresses, address_argument("--translate", optarg));
		else
			embed_path = optarg;
	}
	while (addresses.count && argc - optind > 1)
		vec_push(&addresses, address_argument("--translate", argv[optind++]));
	if (argc - optind != 1)
		usage_error("name one BOLTed file");
	if (funcs + (addresses.count != 0) + (embed_path != NULL) > 1)
		usage_error("give only one of --funcs, --translate and --embed");

	must(variants_init(&variants, argv[optind], &settings));
	if (embed_path)
		must(embed(&variants.named->layout, embed_path));
	else if (funcs)
		print_function_map(&variants.program, &variants.named->layout);
	else if (!addresses.count)
		print_tables(&variants.program, &variants.named->layout);
	vec_for_each (address, &addresses)
		found_all &= translate(&variants.program, &variants.named->code, *address);
	finish_stdout();
	return found_all ? EXIT_SUCCESS : EXIT_FAILURE;
}
