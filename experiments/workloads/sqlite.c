/*
 * A load for SQLite in the manner of sysbench's OLTP tests.
 *
 * Each thread has an in-memory database of its own and a plain array that says what the
 * table must hold. Every answer is checked against the array, so code that was moved
 * wrongly ends the run. Statements are sent as text, which keeps the parser and the
 * planner as hot as they are in a server.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ROWS 1000
#define RANGE_ROWS 10
#define POINT_SELECTS 10
#define MAX_THREADS 64
#define NS_PER_SECOND UINT64_C(1000000000)
#define TICK_NS 50000000

/* The text column is this number in decimal, so it has one width and sorts as numbers do. */
#define TEXT_MIN INT64_C(100000000000000000)

enum mode { READ, WRITE, MIXED };

struct row {
	int64_t k;
	int64_t c;
};

struct client {
	_Alignas(64) _Atomic uint64_t transactions;
	pthread_t thread;
	sqlite3 *db;
	uint64_t random;
	uint64_t checksum;
	uint64_t last_statement_ns;
	struct row expected[ROWS];
};

/* What a statement returned, in the first column of its rows. */
struct answer {
	int64_t sum;
	bool ascending;
};

static struct client clients[MAX_THREADS];
static unsigned client_count = 1;
static uint64_t transaction_limit = UINT64_MAX;
static _Atomic uint64_t *published_count;
static bool watch_stalls;
static pthread_barrier_t loaded;

static _Atomic enum mode mode;
static atomic_bool stopping;
static _Atomic uint64_t last_statement_ns, longest_pause_ns, longest_stall_ns;

static uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Raises *maximum to value and returns what it held before. */
static uint64_t
raise_to(_Atomic uint64_t *maximum, uint64_t value)
{
	uint64_t seen = *maximum;

	while (seen < value && !atomic_compare_exchange_weak(maximum, &seen, value))
		continue;
	return seen;
}

/*
 * A stall is one thread's wait between two statements; with more threads than cores it is
 * mostly the scheduler's doing. A pause is a time in which no thread finished a statement.
 */
static void
note_progress(struct client *client)
{
	uint64_t now = now_ns();
	uint64_t previous = raise_to(&last_statement_ns, now);

	if (previous != 0 && previous < now)
		raise_to(&longest_pause_ns, now - previous);
	if (client->last_statement_ns != 0)
		raise_to(&longest_stall_ns, now - client->last_statement_ns);
	client->last_statement_ns = now;
}

static int64_t
random_below(struct client *client, int64_t limit)
{
	client->random = client->random * 6364136223846793005U + 1442695040888963407U;
	return (int64_t)(client->random >> 16) % limit;
}

static __attribute__((format(printf, 2, 3))) struct answer
run(struct client *client, const char *format, ...)
{
	struct answer answer = {.ascending = true};
	int64_t previous = INT64_MIN;
	sqlite3_stmt *statement;
	char sql[256];
	va_list arguments;
	int status;

	va_start(arguments, format);
	sqlite3_vsnprintf(sizeof(sql), sql, format, arguments);
	va_end(arguments);
	if (sqlite3_prepare_v2(client->db, sql, -1, &statement, NULL) != SQLITE_OK)
		errx(1, "%s: %s", sql, sqlite3_errmsg(client->db));
	while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
		int64_t value = sqlite3_column_int64(statement, 0);

		answer.ascending &= previous <= value;
		answer.sum += value;
		previous = value;
	}
	if (status != SQLITE_DONE)
		errx(1, "%s: %s", sql, sqlite3_errmsg(client->db));
	sqlite3_finalize(statement);
	client->checksum = client->checksum * 31 + (uint64_t)answer.sum;
	if (watch_stalls)
		note_progress(client);
	return answer;
}

static void
expect(struct answer answer, int64_t sum, const char *query)
{
	if (answer.sum != sum)
		errx(1, "wrong answer to %s: %" PRId64 ", not %" PRId64, query, answer.sum, sum);
}

static void
expect_sorted(struct answer answer, int64_t sum, const char *query)
{
	expect(answer, sum, query);
	if (!answer.ascending)
		errx(1, "wrong answer to %s: the rows are out of order", query);
}

/* The id is part of the text, so that no two rows have the same. */
static int64_t
random_text(struct client *client, int id)
{
	return TEXT_MIN + random_below(client, INT64_C(1) << 46) * ROWS + id;
}

static void
insert_row(struct client *client, int id)
{
	struct row *row = &client->expected[id];

	row->k = random_below(client, ROWS);
	row->c = random_text(client, id);
	run(client, "INSERT INTO sbtest (id, k, c, pad) VALUES (%d, %lld, '%lld', '%060d')", id,
	    (long long)row->k, (long long)row->c, id);
}

static void
select_ranges(struct client *client)
{
	int first = (int)random_below(client, ROWS - RANGE_ROWS);
	int last = first + RANGE_ROWS - 1;
	struct answer answer;
	struct row sum = {0};

	for (int id = first; id <= last; id++) {
		sum.k += client->expected[id].k;
		sum.c += client->expected[id].c;
	}
	answer = run(client, "SELECT c FROM sbtest WHERE id BETWEEN %d AND %d", first, last);
	expect(answer, sum.c, "a range");
	answer = run(client, "SELECT SUM(k) FROM sbtest WHERE id BETWEEN %d AND %d", first, last);
	expect(answer, sum.k, "a sum");
	answer = run(client, "SELECT c FROM sbtest WHERE id BETWEEN %d AND %d ORDER BY c", first,
		     last);
	expect_sorted(answer, sum.c, "an ordered range");
	answer = run(client, "SELECT DISTINCT c FROM sbtest WHERE id BETWEEN %d AND %d ORDER BY c",
		     first, last);
	expect_sorted(answer, sum.c, "a distinct range");
}

static void
read_rows(struct client *client)
{
	for (int i = 0; i < POINT_SELECTS; i++) {
		int id = (int)random_below(client, ROWS);

		expect(run(client, "SELECT c FROM sbtest WHERE id=%d", id), client->expected[id].c,
		       "a point select");
	}
	select_ranges(client);
}

static void
write_rows(struct client *client)
{
	int id = (int)random_below(client, ROWS);

	expect(run(client, "UPDATE sbtest SET k=k+1 WHERE id=%d RETURNING k", id),
	       ++client->expected[id].k, "an update");

	id = (int)random_below(client, ROWS);
	client->expected[id].c = random_text(client, id);
	run(client, "UPDATE sbtest SET c='%lld' WHERE id=%d", (long long)client->expected[id].c,
	    id);

	id = (int)random_below(client, ROWS);
	expect(run(client, "DELETE FROM sbtest WHERE id=%d RETURNING c", id),
	       client->expected[id].c, "a delete");
	insert_row(client, id);
}

static void
load_table(struct client *client)
{
	if (sqlite3_open(":memory:", &client->db) != SQLITE_OK)
		errx(1, "cannot open a database: %s", sqlite3_errmsg(client->db));
	run(client, "PRAGMA temp_store=MEMORY");
	run(client, "CREATE TABLE sbtest (id INTEGER PRIMARY KEY, k INTEGER NOT NULL, "
		    "c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL)");
	run(client, "CREATE INDEX k_1 ON sbtest (k)");

	/* One statement, so that loading is a small part even of a short trace. */
	run(client,
	    "WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id+1 FROM ids LIMIT %d) "
	    "INSERT INTO sbtest SELECT id, id, %lld + id*7919%%%d*%d + id, '%060d' FROM ids",
	    ROWS, (long long)TEXT_MIN, ROWS, ROWS, 0);
	for (int64_t id = 0; id < ROWS; id++)
		client->expected[id] = (struct row){id, TEXT_MIN + id * 7919 % ROWS * ROWS + id};
}

static void
check_table(struct client *client)
{
	int64_t sum = 0;

	for (int id = 0; id < ROWS; id++)
		sum += client->expected[id].k;
	expect(run(client, "SELECT SUM(k) FROM sbtest INDEXED BY k_1"), sum, "the index's sum");
	expect(run(client, "SELECT SUM(k) FROM sbtest NOT INDEXED"), sum, "the table's sum");
}

static void *
serve(void *argument)
{
	struct client *client = argument;

	load_table(client);
	pthread_barrier_wait(&loaded);
	while (client->transactions < transaction_limit && !stopping) {
		enum mode current = mode;

		run(client, "BEGIN");
		if (current != WRITE)
			read_rows(client);
		if (current != READ)
			write_rows(client);
		run(client, "COMMIT");
		client->transactions++;
		if (published_count != NULL)
			++*published_count;
	}
	check_table(client);
	sqlite3_close(client->db);
	return NULL;
}

static uint64_t
total_transactions(void)
{
	uint64_t total = 0;

	for (unsigned i = 0; i < client_count; i++)
		total += clients[i].transactions;
	return total;
}

static _Atomic uint64_t *
map_counter(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
	void *counter;

	if (fd < 0 || ftruncate(fd, sizeof(uint64_t)) != 0)
		err(1, "%s", path);
	counter = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (counter == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return counter;
}

static void
print_second(uint64_t second, uint64_t transactions, uint64_t elapsed_ns)
{
	static const char *const names[] = {[READ] = "read", [WRITE] = "write", [MIXED] = "mixed"};

	printf("%4" PRIu64 " s %7" PRIu64 " tps %s", second,
	       transactions * NS_PER_SECOND / elapsed_ns, names[mode]);
	if (watch_stalls)
		printf(" pause %" PRIu64 " us stall %" PRIu64 " us",
		       atomic_exchange(&longest_pause_ns, 0) / 1000,
		       atomic_exchange(&longest_stall_ns, 0) / 1000);
	putchar('\n');
}

static void
report_until_stopped(uint64_t seconds)
{
	uint64_t start = now_ns(), reported_at = start, reported = 0, second = 0;

	puts("ready");
	while (!stopping && second < seconds) {
		uint64_t now, total;

		nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
		now = now_ns();
		if ((now - start) / NS_PER_SECOND == second)
			continue;
		second = (now - start) / NS_PER_SECOND;
		total = total_transactions();
		print_second(second, total - reported, now - reported_at);
		reported = total;
		reported_at = now;
	}
	stopping = true;
}

static void
on_signal(int number)
{
	if (number == SIGUSR1)
		mode = mode == WRITE ? READ : WRITE;
	else
		stopping = true;
}

static _Noreturn void
usage(void)
{
	fputs("usage: sqlite [-s] [-c file] [-d seconds | -n transactions] [-m mode] [-t threads]\n"
	      "  -c  count finished transactions in this file, for od -An -tu8 -N8\n"
	      "  -d  stop after this long (default: at SIGINT or SIGTERM)\n"
	      "  -m  read (default), write or mixed; SIGUSR1 switches between read and write\n"
	      "  -n  do this much in each thread, the same every time, and print only a checksum\n"
	      "  -s  add each second's longest pause (of all threads) and stall (of any one)\n"
	      "  -t  threads, each with its own database (default 1)\n",
	      stderr);
	exit(2);
}

static uint64_t
parse_number(const char *text, uint64_t maximum)
{
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (*end != '\0' || number == 0 || number > maximum)
		usage();
	return number;
}

static enum mode
parse_mode(const char *text)
{
	if (strcmp(text, "read") == 0)
		return READ;
	if (strcmp(text, "write") == 0)
		return WRITE;
	if (strcmp(text, "mixed") != 0)
		usage();
	return MIXED;
}

/* Fixed work uses the main thread as a client, so that one client means one thread. */
static void
run_clients(uint64_t seconds)
{
	bool fixed_work = transaction_limit != UINT64_MAX;
	unsigned first_thread = fixed_work ? 1 : 0;

	pthread_barrier_init(&loaded, NULL, client_count + 1 - first_thread);
	for (unsigned i = first_thread; i < client_count; i++) {
		clients[i].random = i;
		errno = pthread_create(&clients[i].thread, NULL, serve, &clients[i]);
		if (errno != 0)
			err(1, "cannot start a thread");
	}
	if (fixed_work) {
		serve(&clients[0]);
	} else {
		pthread_barrier_wait(&loaded);
		report_until_stopped(seconds);
	}
	for (unsigned i = first_thread; i < client_count; i++)
		pthread_join(clients[i].thread, NULL);
}

int
main(int argc, char **argv)
{
	uint64_t seconds = UINT64_MAX, checksum = 0;
	int option;

	while ((option = getopt(argc, argv, "c:d:m:n:st:")) != -1) {
		switch (option) {
		case 'c':
			published_count = map_counter(optarg);
			break;
		case 'd':
			seconds = parse_number(optarg, UINT32_MAX);
			break;
		case 'm':
			mode = parse_mode(optarg);
			break;
		case 'n':
			transaction_limit = parse_number(optarg, UINT32_MAX);
			break;
		case 's':
			watch_stalls = true;
			break;
		case 't':
			client_count = (unsigned)parse_number(optarg, MAX_THREADS);
			break;
		default:
			usage();
		}
	}
	if (optind != argc || (seconds != UINT64_MAX && transaction_limit != UINT64_MAX))
		usage();

	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	signal(SIGUSR1, on_signal);
	/* The threads share nothing, so they need none of SQLite's locks. */
	sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

	run_clients(seconds);
	for (unsigned i = 0; i < client_count; i++)
		checksum += clients[i].checksum;
	printf("ok: %" PRIu64 " transactions, checksum %016" PRIx64 "\n", total_transactions(),
	       checksum);
	return 0;
}
