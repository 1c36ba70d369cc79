/* usage: may-use-perf-events timer|breakpoint  Succeeds if the system gives such an event. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int
main(int argc, char **argv)
{
	struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
					.size = sizeof(event),
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1};

	if (argc > 1 && strcmp(argv[1], "breakpoint") == 0) {
		event.type = PERF_TYPE_BREAKPOINT;
		event.bp_type = HW_BREAKPOINT_X;
		event.bp_addr = (unsigned long)main;
		event.bp_len = sizeof(long);
	}
	return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
}
