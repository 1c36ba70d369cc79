/*
 * A socket front end for Debian's embedded MariaDB, so that stock sysbench can drive a server
 * linked with --emit-relocs.  It is for benchmarks only: there is no authentication, and the
 * socket is open to its owner alone.  SIGTERM or SIGINT shuts it down.
 *
 * In DIR are data/, error.log, socket, and queries: a count of the queries served (see probe.h).
 */
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <mysql.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mariadb-session.h"
#include "probe.h"

static _Atomic uint64_t *queries;
static atomic_int open_sessions;

static void
enter_directory(const char *path)
{
	if ((mkdir(path, 0700) < 0 && errno != EEXIST) || chdir(path) < 0)
		err(1, "%s", path);
	if (mkdir("data", 0700) < 0 && errno != EEXIST)
		err(1, "%s/data", path);
}

static void
start_server(void)
{
	/* The server keeps pointers into its arguments. */
	static char data_option[PATH_MAX + 32], log_option[PATH_MAX + 32];
	static const char *arguments[] = {
		"mariadb-serve",
		"--no-defaults",
		data_option,
		log_option,
		"--skip-grant-tables",
		"--innodb-buffer-pool-size=256M",
		"--innodb-log-file-size=64M",
		"--innodb-flush-log-at-trx-commit=0",
		"--innodb-use-native-aio=0",
		"--innodb-stats-persistent=0",
		"--innodb-buffer-pool-load-at-startup=0",
		"--innodb-buffer-pool-dump-at-shutdown=0",
		NULL,
	};
	static char *no_groups[] = {NULL};
	int count = sizeof(arguments) / sizeof(*arguments) - 1;
	char here[PATH_MAX];

	if (getcwd(here, sizeof(here)) == NULL)
		err(1, "cannot name the directory");
	snprintf(data_option, sizeof(data_option), "--datadir=%s/data", here);
	snprintf(log_option, sizeof(log_option), "--log-error=%s/error.log", here);
	if (mysql_library_init(count, (char **)arguments, no_groups) != 0)
		errx(1, "the server did not start: see %s/error.log", here);
}

static void
create_database(void)
{
	MYSQL *server = mysql_init(NULL);

	mysql_options(server, MYSQL_OPT_USE_EMBEDDED_CONNECTION, NULL);
	if (mysql_real_connect(server, NULL, NULL, NULL, NULL, 0, NULL, 0) == NULL ||
	    mysql_query(server, "CREATE DATABASE IF NOT EXISTS sbtest") != 0)
		errx(1, "cannot create the database: %s", mysql_error(server));
	mysql_close(server);
}

/* The socket gets its name only once it listens, so a client may take the name for readiness. */
static int
listen_on_socket(void)
{
	const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket.new"};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	unlink(address.sun_path);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0 || rename(address.sun_path, "socket") < 0)
		err(1, "cannot listen on the socket");
	return fd;
}

static void *
run_session(void *argument)
{
	int *fd = argument;

	session_serve(*fd, queries);
	free(fd);
	open_sessions--;
	return NULL;
}

static void
accept_client(int listener)
{
	int *fd = malloc(sizeof(*fd));
	pthread_t thread;

	if (fd == NULL || (*fd = accept(listener, NULL, NULL)) < 0)
		err(1, "cannot accept a client");
	open_sessions++;
	if ((errno = pthread_create(&thread, NULL, run_session, fd)) != 0)
		err(1, "cannot start a session");
	pthread_detach(thread);
}

static void
serve_until_signal(int listener, const sigset_t *signals)
{
	struct pollfd waits[] = {
		{.fd = listener, .events = POLLIN},
		{.fd = signalfd(-1, signals, SFD_CLOEXEC), .events = POLLIN},
	};

	if (waits[1].fd < 0)
		err(1, "signalfd");
	while (waits[1].revents == 0) {
		/* No handler is installed, so even EINTR would be somebody's fault. */
		if (poll(waits, 2, -1) < 0)
			err(1, "poll");
		if (waits[0].revents != 0)
			accept_client(listener);
	}
}

static void
stop_server(void)
{
	for (int tries = 0; open_sessions > 0 && tries < 100; tries++)
		usleep(10 * 1000);
	/* The library cannot end under open sessions.  InnoDB recovers at the next start. */
	if (open_sessions > 0)
		_exit(0);
	mysql_library_end();
}

int
main(int argc, char **argv)
{
	bool watch_stalls = argc == 3 && strcmp(argv[1], "--stalls") == 0;
	sigset_t signals;

	if (argc != 2 + watch_stalls || argv[argc - 1][0] == '-') {
		fprintf(stderr, "usage: mariadb-serve [--stalls] DIR\n");
		return 2;
	}
	umask(077);
	enter_directory(argv[argc - 1]);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	queries = probe_counter("queries");
	start_server();
	create_database();
	if (watch_stalls)
		probe_watch_stalls();
	serve_until_signal(listen_on_socket(), &signals);
	unlink("socket");
	stop_server();
	return 0;
}
