/* Prints the mappings in a saved /proc/PID/maps, as the library understands them. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "lib/proc/maps.h"

int
main(int argc, char **argv)
{
	AUTO(maps_deinit) struct maps maps = {0};

	if (argc != 2)
		die("usage: maps-list FILE");
	must(maps_read_file(&maps, argv[1]));
	vec_for_each (mapping, &maps)
		printf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %d %d %u %u %" PRIu64 " %d <%s>\n",
		       mapping->start, mapping->end, mapping->offset, mapping->protection,
		       mapping->shared, mapping->major, mapping->minor, mapping->inode,
		       mapping->deleted, mapping->path);
	finish_stdout();
	return EXIT_SUCCESS;
}
