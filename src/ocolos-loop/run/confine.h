/* Taking from a program the rights that it does not need. */
#pragma once

#include <sys/types.h>

#include "lib/base/diag.h"

enum confinement {
	UNCONFINED,
	/* It has no capabilities and no terminal, and cannot gain privilege. */
	CONFINED,
	/*
	 * For a program that parses what another user could have written.  It is also a user that
	 * nothing else runs as, and reaches our files only through descriptors.
	 */
	CONFINED_AS_STRANGER,
};

/* Whether we can become that user: root can, unless its user namespace lacks the id. */
bool confine_has_stranger(void);

/* For a child, before exec.  A failure leaves errno set and records nothing. */
MUST_CHECK bool confine_self(enum confinement confinement);

/* A new file with no name in the current directory, for the stranger to write; -1 on failure. */
int confine_create_output(void);
