#include "lib/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#if !GLIBC_BEFORE(25)
#include <sys/random.h>
#endif

#include "lib/base/alloc.h"
#include "lib/base/file.h"

static bool
cannot_write(const struct output *output)
{
	const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return fail("cannot write '%s': %s%s", output->path, strerror(errno),
		    full ? "; free some space or write elsewhere" : "");
}

static char *
temporary_name(const char *path)
{
	uint32_t random = (uint32_t)getpid();

	(void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
	return xasprintf("%s.%08x.tmp", path, random);
}

/* A file with no name leaves nothing behind, however the tool ends. */
static int
open_temporary(struct output *output, mode_t mode)
{
	AUTO_FREE char *copy = xstrdup(output->path);
	int fd = -1;

	if (access("/proc/self/fd", X_OK) == 0)
		fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (fd >= 0)
		return fd;

	char *const name = temporary_name(output->path);
	fd = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	if (fd >= 0)
		output->temporary = name;
	else
		free(name);
	return fd;
}

bool
output_open(struct output *output, const char *path, mode_t mode)
{
	struct stat status;

	/* A file size limit should give a message, as a full disk does. */
	signal(SIGXFSZ, SIG_IGN);
	if (!path || strcmp(path, "-") == 0) {
		*output = (struct output){.stream = stdout, .path = xstrdup("standard output")};
		return true;
	}

	const bool exists = stat(path, &status) == 0;
	*output = (struct output){.replaces = !exists || S_ISREG(status.st_mode)};
	output->path = (exists && output->replaces ? realpath(path, NULL) : NULL) ?: xstrdup(path);

	AUTO(close_fd)
	int fd = output->replaces ? open_temporary(output, mode) : open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || (exists && output->replaces && fchmod(fd, status.st_mode & 0777) != 0))
		return cannot_write(output);
	output->stream = fdopen(fd, "w");
	if (!output->stream)
		return cannot_write(output);
	fd = -1;
	return true;
}

static bool
name_temporary(struct output *output)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fileno(output->stream));
	char *const name = temporary_name(output->path);

	if (linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0) {
		free(name);
		return false;
	}
	output->temporary = name;
	return true;
}

bool
output_commit(struct output *output)
{
	bool done = fflush(output->stream) == 0 && !ferror(output->stream);

	if (done && output->replaces)
		done = fsync(fileno(output->stream)) == 0 &&
		       (output->temporary || name_temporary(output)) &&
		       rename(output->temporary, output->path) == 0;
	if (!done) {
		cannot_write(output);
		if (output->temporary)
			unlink(output->temporary);
	}
	free(output->temporary);
	output->temporary = NULL;
	return done;
}

void
output_deinit(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){0};
}
