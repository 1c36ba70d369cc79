/*
 * usage: obstacles ORIGINAL
 *
 * Prints "REASON FUNCTION" for each function that must keep its old code, whatever BOLT makes of
 * it.
 */
#include <stdio.h>

#include "cli/cli.h"
#include "lib/generation/movability.h"

int
main(int argc, char **argv)
{
	AUTO(program_deinit) struct program program = {0};
	AUTO(movability_deinit) struct movability movability = {0};

	if (argc != 2)
		return EXIT_USAGE;
	must(program_open(&program, argv[1]) && movability_init(&movability, &program));
	vec_for_each (function, &program.functions)
		if (function->symbol && facts_of(&movability, function)->obstacle)
			printf("%s %s\n", obstacle_name(facts_of(&movability, function)->obstacle),
			       function->name);
	finish_stdout();
	return 0;
}
