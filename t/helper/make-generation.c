/*
 * usage: make-generation [-H] ORIGINAL BOLTED [BIAS ADDRESS OUTPUT]
 *
 * Prints the reach and the plan of a generation and, given a place, writes its file.  It needs
 * no process.  -H pads it for huge pages.
 */
#include <inttypes.h>

#include "cli/cli.h"
#include "lib/base/output.h"
#include "lib/generation/write_elf.h"

static const char *
name_at(const struct program *program, uint64_t address)
{
	const struct function *function = function_containing(program, address);

	return function ? function->name : "?";
}

static void
print_plan(const struct patch_table *patches, const struct program *program)
{
	vec_for_each (entry, &patches->entries)
		printf("entry %s %#" PRIx64 " %#" PRIx64 "\n", name_at(program, entry->address),
		       entry->address, entry->target);
	vec_for_each (leftover, &patches->leftovers)
		printf("left %s %s\n", obstacle_name(leftover->obstacle),
		       name_at(program, leftover->function));
	vec_for_each (entry, &patches->virtuals)
		printf("virtual %s\n", name_at(program, entry->address));
	vec_for_each (function, &program->functions)
		if (patch_table_pins(patches, function->address + 1))
			printf("pinned %s\n", function->name);
}

/* The plan is printed as the file has it. */
static void
write_file(const struct generation *generation, const struct placement *placement, const char *path)
{
	AUTO(buffer_deinit) struct buffer file = {0};
	AUTO(output_deinit) struct output output = {0};
	AUTO(layout_deinit) struct layout layout = {0};
	AUTO(patch_table_deinit) struct patch_table patches = {0};

	must(generation_build(generation, placement, &file) && output_open(&output, path, 0666));
	fwrite(file.data, 1, file.size, output.stream);
	must(output_commit(&output) && layout_open(&layout, path, generation->bolted.program) &&
	     patch_table_read(&patches, &layout.image));
	print_plan(&patches, layout.program);
}

int
main(int argc, char **argv)
{
	AUTO(program_deinit) struct program program = {0};
	AUTO(generation_deinit) struct generation generation = {0};
	struct placement placement = {.huge = argc > 1 && strcmp(argv[1], "-H") == 0};
	uint64_t lowest, highest;

	argc -= placement.huge;
	argv += placement.huge;
	if (argc != 3 && argc != 6)
		return EXIT_USAGE;
	if (argc == 6) {
		placement.executable_bias = address_argument("BIAS", argv[3]);
		placement.address = address_argument("ADDRESS", argv[4]);
	}
	must(program_open(&program, argv[1]) && generation_open(&generation, &program, argv[2]));
	generation_reach(&generation, placement.executable_bias, &lowest, &highest);
	printf("size %" PRIu64 "\nreach %#" PRIx64 " %#" PRIx64 "\nfunctions %zu\n",
	       generation_mapped_size(&generation, placement.huge), lowest, highest,
	       generation.function_count);
	if (argc == 6)
		write_file(&generation, &placement, argv[5]);
	else
		print_plan(&generation.patches, &program);
	finish_stdout();
	return 0;
}
