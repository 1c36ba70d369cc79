#include "ocolos-loop/run/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

/*
 * Not "nobody": servers run as that, and could then trace the program and change its output.
 * Debian reserves this id and systemd leaves it unused, yet a container's 65,536 ids include it.
 */
enum { STRANGER = 65521, MAX_MAP_SIZE = 1 << 16 };

bool
confine_has_stranger(void)
{
	AUTO_FREE char *map = read_text_file("/proc/self/uid_map", MAX_MAP_SIZE);

	if (geteuid() != 0)
		return false;
	/* A kernel without user namespaces has every id. */
	if (!map)
		return true;
	for (char *rest = map; rest;) {
		struct text line = text_of(strsep(&rest, "\n"));
		uint64_t first_outside_count[3] = {0};

		for (size_t i = 0; i < ARRAY_SIZE(first_outside_count); i++) {
			take_blanks(&line);
			take_decimal(&line, &first_outside_count[i]);
		}
		if (STRANGER - first_outside_count[0] < first_outside_count[2])
			return true;
	}
	return false;
}

static bool
become_stranger(void)
{
	return setgroups(0, NULL) == 0 && setgid(STRANGER) == 0 && setuid(STRANGER) == 0;
}

/* Not by setsid(2): the scheduler would give a new session its full share, whatever its niceness.
 */
static bool
leave_terminal(void)
{
	AUTO(close_fd) int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return terminal < 0 || ioctl(terminal, TIOCNOTTY) == 0;
}

bool
confine_self(enum confinement confinement)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	if (confinement == UNCONFINED)
		return true;
	/* With no new privileges, not even root gets its capabilities back at exec. */
	return leave_terminal() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       (confinement != CONFINED_AS_STRANGER || become_stranger()) &&
	       syscall(SYS_capset, &header, none) == 0;
}

int
confine_create_output(void)
{
	char name[] = "output.XXXXXX";
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0 || unlink(name) != 0 || fchown(fd, STRANGER, STRANGER) != 0) {
		fail_errno("cannot make a file for user %d to write", STRANGER);
		close_fd(&fd);
	}
	return fd;
}
