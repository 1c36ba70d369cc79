#include "ocolos-loop/build/profile.h"

#include <sys/stat.h>
#include <unistd.h>

#include "lib/fdata/diff.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/files.h"

#define ADDITION "addition.fdata"

/* Counts are whole numbers, so they are scaled up to let a single branch fade gradually. */
static const char FRESH_WEIGHT[] = "16";

static void
destroy_fdata(struct fdata **fdata)
{
	fdata_destroy(*fdata);
}

void
profile_begin_round(const struct build *build)
{
	for (size_t half = 0; half < HALVES; half++)
		unlink(build->files[FILE_FRESH + half]);
}

/* Removes the profile if it is empty. */
static bool
count_branches(const char *path, uint64_t *ret)
{
	AUTO(destroy_fdata) struct fdata *fdata = fdata_create();
	struct stat file;

	*ret = 0;
	if (stat(path, &file) == 0 && file.st_size == 0)
		return unlink(path) == 0 || fail_errno("cannot remove '%s'", path);
	if (!fdata_read_file(fdata, path, 1))
		return false;
	*ret = fdata_total(fdata);
	/* A layout made from bare addresses can be slower than the original. */
	return !fdata_is_no_lbr(fdata) ||
	       fail("the samples hold no branch records; try --sampler lbrsample");
}

bool
profile_add_recording(const struct build *build, const struct tools *tools, const char *recording,
		      const char *root, size_t half, uint64_t *branches)
{
	const char *const sum = build->files[FILE_FRESH + half];
	const char *const converted = file_exists(sum) ? ADDITION : sum;
	AUTO_COMMAND convert = {0};
	AUTO_COMMAND merge = {0};
	uint64_t added = 0;

	command_add(&convert, tools->perf2fdata, "--allow-empty", "--binary",
		    build->files[FILE_ORIGINAL]);
	if (root)
		command_add(&convert, "--symfs", root);
	command_add(&convert, "-o", converted, recording);
	command_add(&merge, tools->fdatamerge, "-o", sum, sum, converted);

	const bool succeeded = command_run(&convert, NULL) && count_branches(converted, &added) &&
			       (converted == sum || !added || command_run(&merge, NULL));
	unlink(ADDITION);
	*branches += added;
	return succeeded;
}

static bool
add_to_history(const struct build *build, const struct tools *tools, double decay, size_t half)
{
	const char *const history = build->files[FILE_HISTORY + half];
	AUTO_COMMAND command = {0};

	command_add(&command, tools->fdatamerge, "-o", history, "--weight", FRESH_WEIGHT,
		    build->files[FILE_FRESH + half]);
	if (decay > 0 && file_exists(history)) {
		command_add(&command, "--weight");
		command_add_format(&command, "%g", decay);
		command_add(&command, history);
	}
	return command_run(&command, NULL);
}

bool
profile_merge(const struct build *build, const struct tools *tools, double decay)
{
	char *const *const files = build->files;
	AUTO_COMMAND command = {0};

	command_add(&command, tools->fdatamerge, "-o", files[FILE_MERGED], files[FILE_HISTORY],
		    files[FILE_HISTORY + 1]);
	return add_to_history(build, tools, decay, 0) && add_to_history(build, tools, decay, 1) &&
	       command_run(&command, NULL);
}

bool
profile_compare(const struct build *build, enum build_file first, enum build_file second,
		struct profile_change *ret)
{
	AUTO(destroy_fdata) struct fdata *a = fdata_create();
	AUTO(destroy_fdata) struct fdata *b = fdata_create();
	AUTO(fdata_diff_deinit) struct fdata_diff diff = {0};

	if (!fdata_read_file(a, build->files[first], 1) ||
	    !fdata_read_file(b, build->files[second], 1) || !fdata_diff_init(&diff, a, b, NULL))
		return false;
	*ret = (struct profile_change){.distance = diff.overlap < 1 ? 1 - diff.overlap : 0,
				       .growth = (double)fdata_total(b) / (double)fdata_total(a)};
	vec_for_each (function, &diff.changes) {
		if (function->shares[0] == 0) {
			ret->unseen += function->shares[1];
			ret->unseen_functions++;
		}
	}
	return true;
}
