#include "ocolos-loop/build/relayout.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/elf/recovery_note.h"
#include "lib/generation/bolt_options.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/files.h"

/* At the lowest priority, a large program on a busy host can take very long. */
enum { BOLT_TIME_LIMIT = 6 * 60 * 60 };

static enum confinement
confinement_for(const struct build *build)
{
	return build->is_foreign && confine_has_stranger() ? CONFINED_AS_STRANGER : CONFINED;
}

static bool
make_directory(const char *path)
{
	return mkdir(path, 0700) == 0 || errno == EEXIST || fail_errno("cannot make '%s'", path);
}

static bool
recover(const struct build *build, const struct tools *tools, const char *copy)
{
	const char *const recovered = build->files[FILE_NEW_LAYOUT];
	AUTO_COMMAND command = {.confinement = confinement_for(build),
				.inputs = {copy},
				.output = recovered,
				.output_may_be_dash = true};

	if (!tools->elfrecover)
		return fail("it lacks symbols or relocations; install elfrecover beside this "
			    "program, or link it with -Wl,--emit-relocs");
	command_add(&command, tools->elfrecover, "-o", recovered, copy);
	return command_run(&command, NULL) && file_rename(recovered, build->files[FILE_ORIGINAL]);
}

/* The copy is made first, so that whoever can write the file cannot change it under a parser. */
static bool
make_original(const struct build *build, const struct tools *tools, int mapped_file)
{
	AUTO_FREE char *copy = xasprintf("./%s/mapped.copy", build->directory);
	AUTO(image_deinit) struct image image = {0};
	const bool made =
		file_copy(mapped_file, copy) && image_open(&image, copy) &&
		(image_needs_recovery(&image) ? recover(build, tools, copy)
					      : file_rename(copy, build->files[FILE_ORIGINAL]));

	unlink(copy);
	return made;
}

static bool
find_bolt_flags(struct build *build, const struct tools *tools)
{
	const char *const original = build->files[FILE_ORIGINAL];
	AUTO_COMMAND command = {.confinement = confinement_for(build), .inputs = {original}};

	command_add(&command, tools->swap, "--bolt-flags", original);
	if (tools->bolt_release)
		command_add_format(&command, "--bolt-release=%ld", tools->bolt_release);
	if (!build->skips_transactions)
		command_add(&command, "--try-transactions");
	return build->bolt_flags || command_run(&command, &build->bolt_flags);
}

bool
relayout_take_on(struct build *build, const struct tools *tools, int mapped_file)
{
	const bool is_below = strcmp(build->directory, ".") != 0;

	build->is_taken_on =
		(!is_below ||
		 (make_directory(BUILDS_DIRECTORY) && make_directory(build->directory))) &&
		make_original(build, tools, mapped_file) && find_bolt_flags(build, tools);
	if (build->is_taken_on)
		return true;
	unlink(build->files[FILE_ORIGINAL]);
	rmdir(build->directory);
	return fail_context("cannot lay out '%s'", build->name);
}

static bool
run_bolt(struct build *build, const struct tools *tools, const struct options *options)
{
	char *const *const files = build->files;
	AUTO_COMMAND command = {.name = "llvm-bolt",
				.time_limit = BOLT_TIME_LIMIT,
				.niceness = options->niceness,
				.impatient = !options->has_niceness,
				.confinement = confinement_for(build),
				.inputs = {files[FILE_ORIGINAL], files[FILE_MERGED]},
				.output = files[FILE_NEW_LAYOUT]};

	if (!find_bolt_flags(build, tools))
		return false;

	AUTO_FREE char *flags = xstrdup(build->bolt_flags);
	char *rest;
	command_add(&command, tools->bolt, files[FILE_ORIGINAL], "-o", files[FILE_NEW_LAYOUT],
		    "-data", files[FILE_MERGED]);
	for (char *flag = strtok_r(flags, "\n", &rest); flag; flag = strtok_r(NULL, "\n", &rest))
		command_add(&command, flag);
	/* BOLT records it, so that even a layout like the last is another file, and is swapped in.
	 */
	if (options->always_swap)
		command_add_format(&command, "-bolt-seed=%u",
				   (unsigned)(clock_now() / MILLISECOND));
	vec_for_each (option, &options->bolt_options)
		command_add(&command, *option);
	unlink(files[FILE_NEW_LAYOUT]);
	return command_run(&command, NULL);
}

/* A file that cannot be read is for ocolos-swap to explain. */
static bool
has_broken_transaction(const struct build *build)
{
	AUTO(program_deinit) struct program original = {0};
	AUTO(layout_deinit) struct layout bolted = {0};

	return program_open(&original, build->files[FILE_ORIGINAL]) &&
	       layout_open(&bolted, build->files[FILE_NEW_LAYOUT], &original) &&
	       bolt_broke_transaction(&bolted);
}

bool
relayout_make(struct build *build, const struct tools *tools, const struct options *options,
	      struct choice *ret)
{
	*ret = choice_of_file(build->files[FILE_NEW_LAYOUT]);
	if (!run_bolt(build, tools, options))
		return false;
	if (build->skips_transactions || !has_broken_transaction(build))
		return true;
	/* A swap would leave that function, but the file should also be fit to start. */
	build->skips_transactions = true;
	free(build->bolt_flags);
	build->bolt_flags = NULL;
	return run_bolt(build, tools, options);
}

/* Unlike a generation, a started program has no old code to catch a pointer that was missed. */
static bool
is_fit_to_start(const struct build *build)
{
	AUTO(program_deinit) struct program original = {0};
	AUTO(recovery_note_deinit) struct recovery_note note = {0};
	AUTO(layout_deinit) struct layout bolted = {0};

	return program_open(&original, build->files[FILE_ORIGINAL]) &&
	       recovery_note_read(&note, &original.image) &&
	       (!note.is_recovered || note.has_exact_pointers) &&
	       layout_open(&bolted, build->files[FILE_NEW_LAYOUT], &original) &&
	       !bolt_moved_too_much(&bolted);
}

bool
relayout_keep(struct build *build)
{
	char *const *const files = build->files;
	const bool is_program = is_fit_to_start(build);
	const char *const path = files[is_program ? FILE_KEPT_PROGRAM : FILE_KEPT_LAYOUT];

	if (chmod(files[FILE_NEW_LAYOUT], is_program ? 0755 : 0644) != 0)
		return fail_errno("cannot keep the layout as '%s'", path);
	if (!file_rename(files[FILE_NEW_LAYOUT], path))
		return false;
	build->wanted.path = path;
	build->kept = build->wanted;
	unlink(files[FILE_REJECTED]);
	return file_rename(files[FILE_MERGED], files[FILE_IN_USE]);
}

bool
relayout_reject_kept(struct build *build)
{
	if (unlink(build->kept.path) != 0)
		return fail_errno("cannot remove '%s'", build->kept.path);
	build->wanted = build->kept = choice_of_original();
	return file_rename(build->files[FILE_IN_USE], build->files[FILE_REJECTED]);
}
