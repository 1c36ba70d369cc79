/* A thread's stat, syscall and cgroup files, in which it chooses its own name and group. */
#include "fuzz.h"
#include "lib/proc/cgroup.h"
#include "lib/proc/sleep.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
	struct proc_stat stat;
	struct proc_sleep sleep;

	require(!proc_parse_stat(text, &stat) || strchr(strrchr(text, ')'), stat.state));
	require(!proc_parse_sleep(text, &sleep) || (sleep.number < 0) == (*text == '-'));
	require(!cgroups_name_unit(text, "a.service") || strstr(text, "a.service"));
	return 0;
}
