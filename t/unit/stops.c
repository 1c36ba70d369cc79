/*
 * usage: stops user-mode|waking|handler|letting-go
 *
 * Stops a child of its own in the ways that leave system calls alone.  The child receives messages
 * of two bytes with MSG_WAITALL, and exits with 1 if one is cut short.
 */
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/clock.h"
#include "lib/proc/procfs.h"
#include "lib/proc/traceable.h"
#include "lib/proc/tracee.h"
#include "lib/proc/tracer.h"

#define check(condition) ((condition) || (die("line %d: %s", __LINE__, #condition), false))

enum { ROUNDS = 100, PERIOD = 50 * MICROSECOND };

static pid_t child;
static int ends[2];

static void
on_signal(__attribute__((unused)) int number)
{
	_exit(0);
}

static _Noreturn void
receive(int flags)
{
	char message[2];

	close(ends[1]);
	signal(SIGUSR1, on_signal);
	for (ssize_t size; (size = recv(ends[0], message, sizeof(message), flags));) {
		if (size == 1)
			_exit(1);
	}
	_exit(0);
}

static uint64_t
deadline(void)
{
	return clock_now() + 120 * SECOND;
}

static void
send_byte(void)
{
	check(write(ends[1], "x", 1) == 1);
}

/* Leaves the child attached, and asleep with half a message. */
static struct proc_sleep
arm_in_mid_message(struct tracee *tracee)
{
	struct proc_sleep sleep;
	char byte;

	send_byte();
	while (recv(ends[0], &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0 ||
	       !proc_read_sleep(child, child, &sleep) || sleep.number != SYS_recvfrom)
		usleep(100);
	check(sleep_interrupt_effect(&sleep) == INTERRUPT_SHORTENS);
	check(tracee_seize(tracee, child) == 0);
	must(tracee_stop_on_waking(tracee, &sleep));
	check(tracee_wait(tracee, 0) == TRACEE_RUNNING);
	return sleep;
}

static void
stop_in_user_mode(void)
{
	struct tracee tracee;

	for (int round = 0; round < ROUNDS; round++) {
		check(tracee_seize(&tracee, child) == 0);
		must(tracee_stop_in_user_mode(&tracee, PERIOD + (uint64_t)round));
		check(tracee_wait(&tracee, deadline()) == TRACEE_HELD);
		check(tracee.tripped && !tracee_was_asleep(&tracee));
		tracee_release(&tracee);
	}
}

static void
stop_on_waking(void)
{
	struct tracee tracee;

	for (int round = 0; round < ROUNDS; round++) {
		const struct proc_sleep sleep = arm_in_mid_message(&tracee);

		send_byte();
		check(tracee_wait(&tracee, deadline()) == TRACEE_HELD);
		check(tracee.regs.rip == sleep.pc && tracee.regs.rsp == sleep.sp);
		check(tracee.regs.rax == 2);
		tracee_release(&tracee);
	}
}

static void
stop_in_handler(void)
{
	struct tracee tracee;

	arm_in_mid_message(&tracee);
	kill(child, SIGUSR1);
	check(tracee_wait(&tracee, deadline()) == TRACEE_HELD);
	check(tracee.regs.rdi == SIGUSR1);
	tracee_release(&tracee);
}

static bool
arm_and_withdraw(void *ret_switches)
{
	struct tracee tracee;

	arm_in_mid_message(&tracee);
	tracee_disarm(&tracee);
	return proc_read_switches(child, child, ret_switches);
}

static void
let_go(void)
{
	struct thread_switches before, after;

	for (int round = 0; round < ROUNDS; round++) {
		must(tracer_run(arm_and_withdraw, &before));
		check(!proc_tracer(child));
		must(proc_read_switches(child, child, &after));
		check(after.voluntary == before.voluntary);
		send_byte();
	}
}

int
main(int argc, char **argv)
{
	const char *const mode = argc == 2 ? argv[1] : "";
	const bool is_busy = strcmp(mode, "user-mode") == 0;
	int status;

	tracee_prepare();
	check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && (child = fork()) >= 0);
	if (!child)
		receive(is_busy ? MSG_DONTWAIT : MSG_WAITALL);
	if (is_busy)
		stop_in_user_mode();
	else if (strcmp(mode, "waking") == 0)
		stop_on_waking();
	else if (strcmp(mode, "handler") == 0)
		stop_in_handler();
	else if (check(strcmp(mode, "letting-go") == 0))
		let_go();
	close(ends[1]);
	check(waitpid(child, &status, 0) == child && status == 0);
	return EXIT_SUCCESS;
}
