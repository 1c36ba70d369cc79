#include "ocolos-swap/load/huge_pages.h"

#include <sys/mman.h>

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/generation/generation.h"

/* Advice that older C libraries do not name. */
enum { ADVICE_POPULATE_READ = 22, ADVICE_COLLAPSE = 25 };

/* How much of our own mappings of files is on huge pages. */
static uint64_t
huge_kilobytes(void)
{
	static const char key[] = "FilePmdMapped:";
	AUTO(buffer_deinit) struct buffer text = {0};

	if (!read_whole_file("/proc/self/smaps_rollup", 1 << 16, &text))
		return 0;
	buffer_put_string(&text, "");
	const char *const line = strstr((char *)text.data, key);
	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

/* Some kernels can gather a file's small pages.  Others can read it afresh in large ones. */
static bool
make_huge(int fd, void *code, uint64_t size)
{
	const uint64_t before = huge_kilobytes();

	if (madvise(code, size, ADVICE_COLLAPSE) == 0)
		return true;
	fdatasync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	madvise(code, size, MADV_HUGEPAGE);
	madvise(code, size, ADVICE_POPULATE_READ);
	return huge_kilobytes() > before || madvise(code, size, ADVICE_COLLAPSE) == 0;
}

bool
huge_pages_prepare(int directory, const char *name, uint64_t size)
{
	AUTO(close_fd) int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	const size_t room_size = size + HUGE_PAGE_BYTES;

	if (fd < 0)
		return fail_errno("cannot open %s", name);
	char *const room = mmap(NULL, room_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return fail_errno("cannot map %s", name);
	void *const code = mmap(room + -(uintptr_t)room % HUGE_PAGE_BYTES, size,
				PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
	const bool made = code != MAP_FAILED && make_huge(fd, code, size);
	munmap(room, room_size);
	return made || fail("the kernel gives no huge pages for files in the store");
}
