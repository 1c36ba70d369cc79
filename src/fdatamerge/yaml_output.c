#include "fdatamerge/yaml_output.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/find_program.h"
#include "lib/base/file.h"
#include "lib/bolt/program.h"

#define BY_HAND "write fdata, and then run `llvm-bolt ELF -data FDATA -w YAML -o /dev/null`"

/* A file with no name, which llvm-bolt inherits and opens by its number. */
struct shared_file {
	FILE *stream;
	char path[32];
};

static bool
shared_file_init(struct shared_file *file)
{
	file->stream = tmpfile();
	if (!file->stream)
		return fail_errno("cannot make a temporary file");
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", fileno(file->stream));
	return true;
}

static void
shared_file_deinit(struct shared_file *file)
{
	if (file->stream)
		fclose(file->stream);
}

static bool
flush(const struct shared_file *file)
{
	return (fflush(file->stream) == 0 && !ferror(file->stream)) ||
	       fail_errno("cannot write a temporary file");
}

/* Its complaints go to standard error.  Its standard output is chatter, and ours may be in use. */
static bool
run(const char *const *argv)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int status;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	const int error = posix_spawn(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error)
		return fail("cannot run '%s': %s", argv[0], strerror(error));
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return fail_errno("cannot wait for '%s'", argv[0]);
	return status == 0 || fail("%s could not make the YAML profile; " BY_HAND, argv[0]);
}

bool
convert_to_yaml(const struct command_line *command, struct fdata *fdata, struct program *program,
		struct buffer *ret)
{
	AUTO(shared_file_deinit) struct shared_file profile = {0}, yaml = {0};

	if (!program)
		return fail("YAML can be made only from the program; name it with --binary");

	const struct image *const image = &program->image;
	if (!image->mapped)
		return fail(
			"YAML can be made only from the original as it was linked, and an embedded "
			"one lacks its relocations; name it with --orig");

	AUTO_FREE char *bolt = find_llvm_bolt(command->bolt);
	if (!bolt)
		return fail("only llvm-bolt can make YAML: %s; or " BY_HAND, failure());
	if (!shared_file_init(&profile) || !shared_file_init(&yaml) ||
	    !fdata_write(fdata, program, profile.stream) || !flush(&profile))
		return false;

	AUTO_FREE char *binary = xasprintf("%s%s", image->path[0] == '-' ? "./" : "", image->path);
	const char *const argv[] = {bolt,      binary, "-data",     profile.path,         "-w",
				    yaml.path, "-o",   "/dev/null", command->bolt_option, NULL};
	return run(argv) && read_whole_file(yaml.path, SIZE_MAX / 2, ret) &&
	       (ret->size || fail("%s wrote no YAML profile; " BY_HAND, bolt));
}
