/* The commands that change a process, or say whether they would.  They report on standard output.
 */
#pragma once

#include "ocolos-swap/process/process.h"

struct swap_options {
	const char *store; /* NULL for the default */
	bool check_only;
	bool huge_pages;
	bool ignore_seccomp;
	bool keep_vtables;
};

MUST_CHECK bool swap_to(struct process *process, const char *bolted_path,
			const struct swap_options *options);
MUST_CHECK bool swap_back(struct process *process, const struct swap_options *options);
