/*
 * Preloaded into a client, this counts its calls of the library function COUNTED, such as send, in
 * the file that $COUNTER names.  A server's work is then known without asking the server.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "../workloads/probe.h"

#ifndef COUNTED
#define COUNTED send
#endif
#define QUOTE(word) #word
#define NAME_OF(macro) QUOTE(macro)

static _Atomic uint64_t *calls;
static long (*next)(long, long, long, long);

static __attribute__((constructor)) void
start(void)
{
	calls = probe_counter(getenv("COUNTER"));
	next = dlsym(RTLD_NEXT, NAME_OF(COUNTED));
	unsetenv("LD_PRELOAD");
}

long
COUNTED(long first, long second, long third, long fourth)
{
	++*calls;
	return next(first, second, third, fourth);
}
