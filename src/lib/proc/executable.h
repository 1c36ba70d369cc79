/* The files that a process runs.  One that has exited is a FAILURE_GONE. */
#pragma once

#include "lib/elf/image.h"
#include "lib/proc/maps.h"

/* What the kernel ran, as the maps name it, without " (deleted)".  Free it.  NULL on failure. */
char *proc_executable_path(pid_t pid);

/*
 * These open for reading the very file that the process has mapped, though another may have
 * taken its name or it may lie in another mount namespace.  They return -1 on failure.  Only
 * root can open a deleted file other than the executable.
 */
int proc_open_executable(pid_t pid);
int proc_open_mapped_file(pid_t pid, const struct mapping *mapping);

/* The executable or, where that is the dynamic loader, the program that it was told to run. */
struct proc_program {
	struct image image; /* its path is as the maps give it */
	uint64_t bias;
	uint64_t device, inode; /* as from stat(2) */
	bool through_loader;
};

/* A process that is still starting is a FAILURE_BUSY.  Release it after a failure too. */
MUST_CHECK bool proc_program_open(struct proc_program *program, pid_t pid);
void proc_program_deinit(struct proc_program *program);
