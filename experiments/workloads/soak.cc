/*
 * usage: soak throw|fork|dlopen|collect|signals|io
 *
 * Does one thing that a swap could disturb, every few milliseconds, and exits with 1 as soon as a
 * result is wrong.  For each line of its input it rests, and prints how many steps it has made, its
 * mappings, its descriptors and its anonymous KiB.
 */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <err.h>
#include <execinfo.h>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>
#include <semaphore.h>
#include <stdexcept>
#include <thread>
#include <unistd.h>
#include <vector>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (warn("line %d: %s", __LINE__, #condition), _exit(1)))
#define STEP extern "C" __attribute__((noinline))

enum { NAP_MICROSECONDS = 10000, BLOCK = 1 << 16, DEPTH = 6 };

static std::mutex working;
static std::atomic<unsigned long> steps;

struct counted {
	int &count;
	~counted()
	{
		count++;
	}
};

STEP void
soak_descend(int depth, int &destroyed)
{
	const counted guard{destroyed};
	void *frames[2 * DEPTH];

	if (depth) {
		soak_descend(depth - 1, destroyed);
		return;
	}
	CHECK(backtrace(frames, 2 * DEPTH) > DEPTH);
	usleep(100); /* so that frames are found here, and moved */
	throw std::out_of_range("bottom");
}

STEP void
soak_throw()
{
	int destroyed = 0;

	try {
		soak_descend(DEPTH, destroyed);
	} catch (const std::logic_error &) {
		destroyed++;
	}
	CHECK(destroyed == DEPTH + 2);
}

STEP void
soak_fork()
{
	const pid_t child = fork();
	int status;

	if (!child) {
		soak_throw();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	std::thread(soak_throw).join();
}

STEP void
soak_dlopen()
{
	CHECK(!dlopen("libnone.so", RTLD_NOW));
	usleep(100);
	const char *const message = dlerror();
	CHECK(message && strstr(message, "libnone"));

	void *const library = dlopen("libresolv.so.2", RTLD_NOW);
	CHECK(library && dlsym(library, "ns_get16") && dlclose(library) == 0);
}

/* A collector stops the other thread by a signal, wherever it is and whatever locks it holds. */
static sem_t acknowledged;
static std::atomic<bool> collecting;

STEP void
soak_suspend(int)
{
	const int saved = errno;
	sigset_t all_but_resume;

	sigfillset(&all_but_resume);
	sigdelset(&all_but_resume, SIGUSR2);
	sem_post(&acknowledged);
	while (collecting)
		sigsuspend(&all_but_resume);
	sem_post(&acknowledged);
	errno = saved;
}

static void
handle(int number, void (*handler)(int))
{
	struct sigaction action = {};

	action.sa_handler = handler;
	sigfillset(&action.sa_mask);
	CHECK(sigaction(number, &action, nullptr) == 0);
}

static pthread_t
start(void (*step)(), unsigned nap)
{
	std::thread thread([=] {
		for (;; usleep(nap))
			step();
	});
	const pthread_t handle = thread.native_handle();

	thread.detach();
	return handle;
}

STEP void
soak_mutate()
{
	std::map<int, std::vector<int>> heap;

	for (int i = 0; i < 50; i++)
		heap[i * 7 % 50].resize(100 * (size_t)i);
	CHECK(heap.size() == 50);
}

STEP void
soak_collect()
{
	static const pthread_t mutator =
		(sem_init(&acknowledged, 0, 0), handle(SIGUSR1, soak_suspend),
		 handle(SIGUSR2, [](int) {}), start(soak_mutate, 3000));

	collecting = true;
	CHECK(pthread_kill(mutator, SIGUSR1) == 0 && sem_wait(&acknowledged) == 0);
	usleep(1000);
	collecting = false;
	CHECK(pthread_kill(mutator, SIGUSR2) == 0 && sem_wait(&acknowledged) == 0);
}

STEP void
soak_acknowledge(int)
{
	sem_post(&acknowledged);
}

/* Real-time signals queue, so one that is lost or doubled shows. */
STEP void
soak_signals()
{
	static const pthread_t receiver =
		(sem_init(&acknowledged, 0, 0), handle(SIGRTMIN, soak_acknowledge),
		 start(soak_mutate, 20000));

	CHECK(sem_trywait(&acknowledged) != 0);
	for (int i = 0; i < 4; i++)
		CHECK(pthread_kill(receiver, SIGRTMIN) == 0);
	for (int i = 0; i < 4; i++)
		CHECK(sem_wait(&acknowledged) == 0);
}

/* The first thread is always in the middle of a write, and the second of a receive. */
static int from_writer[2], to_reader[2];

STEP void
soak_write()
{
	static const char blocks[8 * BLOCK] = {};

	CHECK(write(from_writer[1], blocks, sizeof(blocks)) == sizeof(blocks));
}

STEP void
soak_receive()
{
	char bytes[8];

	CHECK(recv(to_reader[0], bytes, sizeof(bytes), MSG_WAITALL) == sizeof(bytes));
}

STEP void
soak_io()
{
	static const int timer = (CHECK(pipe(from_writer) == 0),
				  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, to_reader) == 0),
				  start(soak_write, 0), start(soak_receive, 0), epoll_create1(0));
	static char block[BLOCK];
	struct epoll_event event;

	CHECK(read(from_writer[0], block, BLOCK) > 0 && write(to_reader[1], block, 1) == 1);
	CHECK(epoll_wait(timer, &event, 1, 5) == 0);
}

static void
print_level()
{
	const std::filesystem::directory_iterator descriptors("/proc/self/fd");
	std::ifstream maps("/proc/self/maps"), status("/proc/self/status");
	std::string word;
	long mappings = 0;

	while (getline(maps, word))
		mappings++;
	while (status >> word && word != "RssAnon:")
		;
	status >> word;
	std::cout << steps << ' ' << mappings << ' ' << std::distance(descriptors, {}) << ' '
		  << word << std::endl;
}

int
main(int argc, char **argv)
{
	static const std::map<std::string, void (*)()> kinds = {
		{"throw", soak_throw},     {"fork", soak_fork},       {"dlopen", soak_dlopen},
		{"collect", soak_collect}, {"signals", soak_signals}, {"io", soak_io},
	};

	if (argc != 2 || !kinds.count(argv[1]))
		errx(2, "usage: soak throw|fork|dlopen|collect|signals|io");
	static void (*const step)() = kinds.at(argv[1]);
	start([] { std::lock_guard{working}, step(), steps++; }, NAP_MICROSECONDS);
	for (std::string line; getline(std::cin, line);) {
		for (const unsigned long before = steps; steps == before;)
			usleep(NAP_MICROSECONDS);
		std::lock_guard{working}, print_level();
	}
	_exit(0);
}
