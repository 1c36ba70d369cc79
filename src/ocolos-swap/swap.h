/* The commands that change a process, or say whether they would.  They report on stdout. */
#pragma once

#include "ocolos-swap/load/load.h"

struct swap_options {
	struct load_options load;
	bool check_only;
	bool keep_vtables;
};

/* Swaps the object that the BOLTed file was made from. */
MUST_CHECK bool swap_to(struct process *process, const char *bolted_path,
			const struct swap_options *options);

/* Rolls back the object with this path or file name, or with NULL all of them. */
MUST_CHECK bool swap_back(struct process *process, const char *name,
			  const struct swap_options *options);

/* Those checks of a swap that hold for any layout. */
MUST_CHECK bool swap_check_process(struct process *process, const struct swap_options *options);
