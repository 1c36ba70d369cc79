/* Finding the other programs that a tool runs.  Each result is an absolute path, to be freed. */
#pragma once

/* NULL if there is none. */
char *executable_in(const char *directory, const char *name);
char *executable_on_path(const char *name);

/*
 * What --bolt named if `setting` is not NULL; else what LLVM_BOLT names, the llvm-bolt on PATH, or
 * the newest that Debian's packages have installed.  NULL on failure.
 */
char *find_llvm_bolt(const char *setting);
