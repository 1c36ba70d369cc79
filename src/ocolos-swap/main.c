/* ocolos-swap: moves a running process onto a layout that llvm-bolt made, and back. */
#include <limits.h>
#include <signal.h>

#include "cli/cli.h"
#include "lib/base/clock.h"
#include "lib/generation/bolt_options.h"
#include "ocolos-swap/process/worker.h"
#include "ocolos-swap/status.h"
#include "ocolos-swap/swap.h"

static const char help[] =
	"usage: ocolos-swap --pid PID [--check] [--huge-pages] [--ignore-seccomp] [--keep-vtables]\n"
	"                   [--orig ELF] [--store DIR] [--timeout SECS] BOLTED\n"
	"       ocolos-swap --pid PID [--ignore-seccomp] [--store DIR] --check\n"
	"       ocolos-swap --pid PID [--ignore-seccomp] [--object NAME] [--timeout SECS] --rollback\n"
	"       ocolos-swap --pid PID --status\n"
	"       ocolos-swap [--bolt-release N] [--try-transactions] --bolt-flags ELF\n"
	"\n"
	"Move a running process onto the layout of BOLTED, which llvm-bolt made from its executable\n"
	"or from one of its libraries.\n"
	"\n"
	"  --bolt-flags ELF  print the llvm-bolt options that are safe for this file\n"
	"  --bolt-release N  and for this release of llvm-bolt, which may be able to move more\n"
	"  --check           say whether the swap would be accepted, and change nothing\n"
	"  --huge-pages      lay the new code out for huge pages\n"
	"  --ignore-seccomp  trust the process's seccomp filter to allow what a swap calls\n"
	"  --keep-vtables    change no data: send virtual calls through the original entries\n"
	"  --object NAME     roll back only this executable or library\n"
	"  --orig ELF        the file that llvm-bolt was given, should it not be found\n"
	"  --pid PID         the process\n"
	"  --rollback        go back to the original code\n"
	"  --status          show the generations, and what was moved and left\n"
	"  --store DIR       keep generation files here ($OCOLOS_STORE, or /var/tmp/ocolos-UID)\n"
	"  --timeout SECS    the limit of each wait (10)\n"
	"  --try-transactions\n"
	"                    with --bolt-flags: do not skip functions that have an xbegin\n";

enum {
	OPTION_BOLT_FLAGS = OPTION_FIRST,
	OPTION_BOLT_RELEASE,
	OPTION_CHECK,
	OPTION_HUGE_PAGES,
	OPTION_IGNORE_SECCOMP,
	OPTION_KEEP_VTABLES,
	OPTION_OBJECT,
	OPTION_ORIG,
	OPTION_PID,
	OPTION_ROLLBACK,
	OPTION_STATUS,
	OPTION_STORE,
	OPTION_TIMEOUT,
	OPTION_TRY_TRANSACTIONS,
};

static const struct option long_options[] = {
	{"bolt-flags", required_argument, NULL, OPTION_BOLT_FLAGS},
	{"bolt-release", required_argument, NULL, OPTION_BOLT_RELEASE},
	{"check", no_argument, NULL, OPTION_CHECK},
	{"huge-pages", no_argument, NULL, OPTION_HUGE_PAGES},
	{"ignore-seccomp", no_argument, NULL, OPTION_IGNORE_SECCOMP},
	{"keep-vtables", no_argument, NULL, OPTION_KEEP_VTABLES},
	{"object", required_argument, NULL, OPTION_OBJECT},
	{"orig", required_argument, NULL, OPTION_ORIG},
	{"pid", required_argument, NULL, OPTION_PID},
	{"rollback", no_argument, NULL, OPTION_ROLLBACK},
	{"status", no_argument, NULL, OPTION_STATUS},
	{"store", required_argument, NULL, OPTION_STORE},
	{"timeout", required_argument, NULL, OPTION_TIMEOUT},
	{"try-transactions", no_argument, NULL, OPTION_TRY_TRANSACTIONS},
	COMMON_OPTIONS,
};

struct request {
	pid_t pid;
	const char *bolted, *flags_for, *object;
	struct bolt_use bolt;
	bool rollback, status;
	double timeout;
	struct swap_options swap;
};

static void
parse_options(int argc, char **argv, struct request *request)
{
	for (int option; (option = next_option(argc, argv, "", long_options, help)) != -1;) {
		switch (option) {
		case OPTION_BOLT_FLAGS:
			request->flags_for = optarg;
			break;
		case OPTION_BOLT_RELEASE:
			request->bolt.release =
				(unsigned)integer_argument("--bolt-release", optarg, 1, 999);
			break;
		case OPTION_CHECK:
			request->swap.check_only = true;
			break;
		case OPTION_HUGE_PAGES:
			request->swap.load.huge_pages = true;
			break;
		case OPTION_IGNORE_SECCOMP:
			request->swap.load.ignore_seccomp = true;
			break;
		case OPTION_KEEP_VTABLES:
			request->swap.keep_vtables = true;
			break;
		case OPTION_OBJECT:
			request->object = optarg;
			break;
		case OPTION_ORIG:
			request->swap.load.original = optarg;
			break;
		case OPTION_PID:
			request->pid = (pid_t)integer_argument("--pid", optarg, 1, INT_MAX);
			break;
		case OPTION_ROLLBACK:
			request->rollback = true;
			break;
		case OPTION_STATUS:
			request->status = true;
			break;
		case OPTION_STORE:
			request->swap.load.store = optarg;
			break;
		case OPTION_TIMEOUT:
			request->timeout = decimal_argument("--timeout", optarg, 0.01, 3600);
			break;
		case OPTION_TRY_TRANSACTIONS:
			request->bolt.tries_transactions = true;
			break;
		}
	}
	request->bolted = argv[optind];

	const int actions = argc - optind + (request->swap.check_only && !request->bolted) +
			    request->rollback + request->status + !!request->flags_for;
	if (actions != 1)
		usage_error(
			"give one of a BOLTed file, --check, --rollback, --status and --bolt-flags");
	if (!request->pid == !request->flags_for)
		usage_error(request->pid ? "--bolt-flags takes no --pid" : "--pid is missing");
	if (request->swap.load.original && !request->bolted)
		usage_error("--orig needs a BOLTed file");
	if (request->bolt.release && !request->flags_for)
		usage_error("--bolt-release needs --bolt-flags");
	if (request->bolt.tries_transactions && !request->flags_for)
		usage_error("--try-transactions needs --bolt-flags");
	if (request->object && !request->rollback)
		usage_error("--object needs --rollback");
}

static bool
print_bolt_flags(const char *path, struct bolt_use use)
{
	AUTO(program_deinit) struct program program = {0};

	return program_open(&program, path) && bolt_options_print_for(&program, use, stdout);
}

static bool
act(struct process *process, const struct request *request)
{
	if (request->status)
		return status_print(process);
	if (request->rollback)
		return swap_back(process, request->object, &request->swap);
	return request->bolted ? swap_to(process, request->bolted, &request->swap)
			       : swap_check_process(process, &request->swap);
}

static bool
act_on_process(const struct request *request)
{
	AUTO(process_deinit) struct process process;

	if (process_open(&process, request->pid,
			 (uint64_t)(request->timeout * 1000) * MILLISECOND) &&
	    act(&process, request))
		return true;
	/* If the process has died, that is the cause, whichever step met it. */
	must(process_check_alive(&process));
	return false;
}

int
main(int argc, char **argv)
{
	const char *const store = getenv("OCOLOS_STORE");
	struct request request = {.timeout = 10, .swap.load.store = store && *store ? store : NULL};

	parse_options(argc, argv, &request);
	signal(SIGXFSZ, SIG_IGN);
	if (request.pid && !request.status)
		worker_start();
	must(request.flags_for ? print_bolt_flags(request.flags_for, request.bolt)
			       : act_on_process(&request));
	finish_stdout();
	return EXIT_SUCCESS;
}
