/* Prints a profile with every fall-through that perf2fdata could write, for llvm-bolt to judge. */
#include "cli/cli.h"
#include "lib/bolt/blocks.h"
#include "lib/fdata/fdata.h"

int
main(int argc, char **argv)
{
	AUTO(program_deinit) struct program program = {0};
	AUTO(block_finder_deinit) struct block_finder finder = {.program = &program};

	if (argc != 2)
		die("usage: boundaries ELF");
	must(program_open(&program, argv[1]));

	struct fdata *const fdata = fdata_create();
	vec_for_each (function, &program.functions) {
		const char *const name = program_profile_name(&program, function);
		const struct blocks *const blocks = blocks_of(&finder, function);

		vec_for_each (boundary, &blocks->boundaries)
			must(fdata_add_branch(fdata, (struct fdata_location){name, boundary->last},
					      (struct fdata_location){name, boundary->start}, 0, 1,
					      1));
	}
	must(fdata_write(fdata, &program, stdout));
	fdata_destroy(fdata);
	finish_stdout();
	return EXIT_SUCCESS;
}
