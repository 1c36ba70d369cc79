/* maps: what is accepted is ascending, free of overlaps and found by address; a refusal is empty.
 */
#include "lib/proc/maps.h"
#include "fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(maps_deinit) struct maps maps = {0};
	uint64_t end = 0;

	require(maps_parse(&maps, (struct bytes){data, size}) || !maps.count);
	vec_for_each (mapping, &maps) {
		require(end <= mapping->start && mapping->start < mapping->end);
		require(strlen(mapping->path) < size);
		require(maps_find_containing(&maps, mapping->start) == mapping);
		require(maps_find_containing(&maps, mapping->end - 1) == mapping);
		require(maps_find_containing(&maps, mapping->end) != mapping);
		end = mapping->end;
	}
	return 0;
}
