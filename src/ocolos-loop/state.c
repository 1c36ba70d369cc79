#include "ocolos-loop/state.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/output.h"
#include "lib/proc/procfs.h"

enum { STATE_VERSION = 1 };

bool
process_id_init(struct process_id *id, pid_t pid)
{
	AUTO_FREE char *boot = read_text_file("/proc/sys/kernel/random/boot_id", sizeof(id->boot));
	struct proc_stat stat;

	if (!boot || !proc_read_stat(pid, pid, &stat))
		return false;
	*id = (struct process_id){pid, stat.start_time};
	memcpy(id->boot, boot, strnlen(boot, sizeof(id->boot) - 1));
	return true;
}

bool
process_ids_equal(const struct process_id *a, const struct process_id *b)
{
	return a->pid == b->pid && a->start_time == b->start_time && strcmp(a->boot, b->boot) == 0;
}

static bool
parse(struct state *state, FILE *stream)
{
	unsigned version, on_trial;
	char newline;

	if (fscanf(stream, "ocolos-loop state %9u", &version) != 1)
		return fail("it is not ocolos-loop's; choose another directory");
	if (version != STATE_VERSION)
		return fail(
			"it has version %u, not %d; use the ocolos-loop that wrote it, or remove the directory",
			version, STATE_VERSION);
	if (fscanf(stream,
		   " executable %16" SCNx64 " pid %9d started %19" SCNu64 " boot %36s"
		   " round %19" SCNu64 " generation %19" SCNu64 " trial %1u%c",
		   &state->fingerprint, &state->process.pid, &state->process.start_time,
		   state->process.boot, &state->round, &state->generation, &on_trial,
		   &newline) != 8 ||
	    newline != '\n' || fgetc(stream) != EOF)
		return fail("it is damaged; remove the directory to start afresh");
	state->on_trial = on_trial;
	return true;
}

bool
state_read(struct state *state, const char *path)
{
	FILE *const stream = fopen(path, "re");

	*state = (struct state){0};
	if (!stream)
		return errno == ENOENT || fail_errno("cannot read '%s'", path);

	const bool parsed = parse(state, stream);
	fclose(stream);
	return parsed || fail_context("cannot use '%s'", path);
}

bool
state_write(const struct state *state)
{
	AUTO(output_deinit) struct output output = {0};

	if (!output_open(&output, STATE_FILE, 0600))
		return false;
	fprintf(output.stream,
		"ocolos-loop state %d\nexecutable %016" PRIx64 "\npid %d\nstarted %" PRIu64 "\n"
		"boot %s\nround %" PRIu64 "\ngeneration %" PRIu64 "\ntrial %d\n",
		STATE_VERSION, state->fingerprint, state->process.pid, state->process.start_time,
		state->process.boot, state->round, state->generation, state->on_trial);
	return output_commit(&output);
}
