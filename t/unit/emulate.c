/*
 * Runs routines twice, on the processor and in lbrsample's emulator, and compares their results.
 */
#include <immintrin.h>
#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/cli.h"
#include "lbrsample/emulator/emulator.h"

/* The routines use no allocator and no sanitizer, since those make system calls. */
#define ROUTINE static __attribute__((noinline, no_sanitize("address", "undefined"))) uint64_t

enum { SEEDS = 20, DEPTH = 1 << 21, ARENA_BYTES = 6 * PAGE_BYTES };

static alignas(PAGE_BYTES) char arena[ARENA_BYTES];
static __thread uint64_t thread_local_sum;

ROUTINE
mix(uint64_t state, uint64_t value)
{
	state = (state ^ value) * 0x9e3779b97f4a7c15 + 1;
	return state ^ state >> 29;
}

ROUTINE
fill_arena(uint64_t state)
{
	for (size_t i = 0; i < ARENA_BYTES; i++)
		arena[i] = (char)('A' + (state = mix(state, i)) % 58);
	arena[ARENA_BYTES - 1] = '\0';
	return state;
}

ROUTINE
hash_arena(uint64_t state)
{
	return mix(state, crc32(0, (const Bytef *)arena, ARENA_BYTES));
}

ROUTINE
strings(uint64_t state)
{
	state = fill_arena(state);
	for (int i = 0; i < 40; i++) {
		char *const a = arena + (state = mix(state, 1)) % (2 * PAGE_BYTES);
		char *const b = arena + (state = mix(state, 2)) % (2 * PAGE_BYTES);
		const size_t size = (state >> 20) % ((size_t)2 << i % 13);

		memmove(a, b, size);
		state = mix(state, memcmp(a, b, size + 9) < 0);
		a[size] = '\0';
		state = mix(state,
			    strlen(b) + strnlen(a, 99) + strspn(a, "ABCabc") + strcspn(b, "xyz"));
		state = mix(state, strcmp(a, b) < 0);
		state = mix(state, strncasecmp(a, b, size) < 0);
		state = mix(state, (uintptr_t)strchr(a, 'q') + (uintptr_t)strrchr(b, 'Q'));
		state = mix(state, (uintptr_t)memchr(a, 'z', size) + (uintptr_t)strstr(b, "ab"));
		memset(b, 'a' + i % 26, size / 2);
	}
	return hash_arena(state);
}

ROUTINE
numbers(uint64_t state)
{
	const double x = (double)(state % 100000) / 77;
	const long double wide = expl(x / 100) / 3;
	const int length =
		snprintf(arena, ARENA_BYTES, "%.17g %a %Lg %f %" PRIu64, sin(x) * pow(x, 1.5),
			 log(x + 1), wide, (double)sqrtf((float)x), state);
	const unsigned __int128 product = (unsigned __int128)state * mix(state, 3);

	thread_local_sum = (uint64_t)(product / (state % 1000 + 1)) + (uint64_t)length;
	state = mix(state, __atomic_add_fetch(&thread_local_sum, state, __ATOMIC_SEQ_CST));
	state = mix(state, (uint64_t)(strtod(arena, NULL) * 1e6 + 1e12));
	return mix(state, crc32(0, (const Bytef *)arena, (uInt)length));
}

ROUTINE
jumps(uint64_t state)
{
	static jmp_buf back;
	volatile uint64_t result = state;

	if (_setjmp(back) < 3) {
		result = mix(result, 5);
		_longjmp(back, (int)(result % 4));
	}
	return result;
}

ROUTINE
conditions(uint64_t state)
{
	uint64_t taken = 0;

	for (int i = 0; i < 200; i++) {
		state = mix(state, taken);
		__asm__(".irp cc, o,no,b,ae,e,ne,be,a,s,ns,p,np,l,ge,le,g\n"
			"lea (%0,%0), %0; cmp %b1, %h1; j\\cc 1f; lea 1(%0), %0; 1:\n"
			".endr"
			: "+r"(taken)
			: "Q"(state & 0x8383)
			: "cc");
	}
	return state;
}

/* What compilers seldom emit. */
ROUTINE
oddities(uint64_t state)
{
	state = fill_arena(state);
	for (int i = 0; i < 20; i++) {
		char *source = arena + 2 * PAGE_BYTES - state % 64, *destination = source + i - 5;
		uint64_t count = state % 300, value = state;
		int64_t bit = (int64_t)(state % 9000) - 4500;

		__asm__ volatile(
			"btc %4, (%%rsi); adc %4, %%rax; btr %k4, 3(%%rdi); rcl %%rax\n"
			"rep movsb; mov $40, %%cl; rep stosw; mov $9, %%cl; rep movsq\n"
			"std; mov $70, %%cl; rep movsl; lodsb; stosq; cld\n"
			"mov $99, %%cl; repne scasb; setl %%ah; adc %%rcx, %%rax\n"
			"mov $99, %%cl; repe cmpsb; seto %%ah; sbb %%rcx, %%rax; xchg %%ah, (%%rsi)\n"
			"jrcxz 2f; 1: rol $3, %%rax; loop 1b; 2: lodsl\n"
			"mov %%rsp, %%rcx; sub $256, %%rsp; push (%%rsi); pushq $-7; add (%%rsp), %%rax\n"
			"call 3f; jmp 4f; 3: ret $8; 4: xor (%%rsp), %%rax; xchg %%rcx, %%rsp\n"
			"sub %%rsp, %%rcx; lea -1(%%eax,%%ecx,4), %%ecx"
			: "+S"(source), "+D"(destination), "+c"(count), "+a"(value)
			: "d"(bit)
			: "memory", "cc");
		state = mix(mix(mix(state, value), count),
			    (uintptr_t)source * 3 + (uintptr_t)destination);
	}
	return hash_arena(state);
}

__attribute__((target("avx2,bmi2,fma"))) ROUTINE
avx2(uint64_t state)
{
	state = fill_arena(state);

	const __m256i data = _mm256_loadu_si256((const void *)(arena + PAGE_BYTES - 7));
	const __m256i index = _mm256_srai_epi32(_mm256_slli_epi32(data, 27), 20);
	const __m256i mask = _mm256_slli_epi32(data, 31);
	const void *const middle = arena + 3 * PAGE_BYTES;
	const __m256i words = _mm256_mask_i32gather_epi32(data, middle, index, mask, 2);
	const __m256i longs = _mm256_i32gather_epi64(middle, _mm256_castsi256_si128(index), 4);
	const __m128i halves = _mm256_i64gather_epi32(middle, _mm256_srli_epi64(data, 54), 1);
	const __m256 real = _mm256_cvtepi32_ps(words);

	_mm256_maskstore_epi32((void *)(arena + PAGE_BYTES - 9), mask, longs);
	_mm256_storeu_ps((void *)arena, _mm256_fmadd_ps(real, real, real));
	_mm_storeu_si128((void *)(arena + 64), halves);
	return hash_arena(_pdep_u64(state, mix(state, 7)) + _bzhi_u64(state, state % 70));
}

/* True if the clock could be read, with no system call, and is right to within the hour. */
ROUTINE
vdso(uint64_t hour)
{
	struct timespec now;

	return clock_gettime(CLOCK_MONOTONIC, &now) == 0 && (uint64_t)now.tv_sec / 3600 - hour <= 1;
}

ROUTINE
divide(uint64_t zero)
{
	return (uintptr_t)arena / zero;
}

ROUTINE
wild(uint64_t zero)
{
	return *(volatile uint64_t *)(zero + 8);
}

ROUTINE
misaligned(uint64_t zero)
{
	__asm__ volatile("movaps 1(%0), %%xmm0" : : "r"(arena) : "xmm0");
	return zero;
}

ROUTINE
spin(uint64_t zero)
{
	_mm_pause();
	return zero;
}

ROUTINE
set_segment(uint64_t zero)
{
	__asm__ volatile("wrfsbase %0" : : "r"(zero));
	return zero;
}

/* One bit for each xtest: outside, in two transactions, in one, and outside again. */
ROUTINE
transact(uint64_t inside)
{
	__asm__ volatile(".macro note; xtest; setnz %%cl; add %0, %0; or %%cl, %b0; .endm\n"
			 "xabort $1; note; xbegin 1f; xbegin 1f; note; xend; note; xend; 1: note\n"
			 ".purgem note"
			 : "+d"(inside)
			 :
			 : "rax", "rcx", "cc");
	return inside;
}

ROUTINE
abort_transaction(uint64_t zero)
{
	__asm__ volatile("xbegin 1f; xabort $1; 1:" : : : "rax");
	return zero;
}

ROUTINE
sweep(uint64_t start)
{
	uint64_t count = UINT64_MAX;

	__asm__ volatile("rep stosb" : "+D"(start), "+c"(count) : "a"(1) : "memory");
	return count;
}

typedef uint64_t routine(uint64_t);

/* An emulated routine returns to this system call, which ends the burst. */
extern const char finish[];
__asm__(".pushsection .text; finish: syscall; .popsection");

static struct emulator *emulator;

static void
prepare(uint64_t ip)
{
	struct cpu *const cpu = &emulator->cpu;

	emulator_reset(emulator, getpid());
	*cpu = (struct cpu){.ip = ip};
	__asm__("mov %%fs:0, %0; fxsave64 %1" : "=r"(cpu->registers[FS_BASE]), "=m"(cpu->floating));
}

static enum ending
emulate(routine *function, uint64_t argument)
{
	static struct branch branches[DEPTH];
	static alignas(16) uint64_t stack[1 << 15];
	struct burst burst = {.depth = DEPTH, .deadline = UINT64_MAX, .branches = branches};
	struct cpu *const cpu = &emulator->cpu;

	prepare((uintptr_t)function);
	stack[ARRAY_SIZE(stack) - 1] = (uintptr_t)finish;
	cpu->registers[RSP] = (uintptr_t)&stack[ARRAY_SIZE(stack) - 1];
	cpu->registers[RDI] = argument;
	emulator_run(emulator, &burst);
	return burst.ending;
}

static void
compare(routine *function, uint64_t argument)
{
	/* The processor goes first, so that the library's functions are bound by the second run. */
	const uint64_t expected = function(argument);
	const enum ending ending = emulate(function, argument);

	if (ending != ENDED_SYSTEM_CALL || emulator->cpu.ip != (uintptr_t)finish)
		die("stopped at %#" PRIx64 " with ending %d", emulator->cpu.ip, ending);
	if (emulator->cpu.registers[RAX] != expected)
		die("for %#" PRIx64 ", got %#" PRIx64 " and not %#" PRIx64, argument,
		    emulator->cpu.registers[RAX], expected);
}

static void
expect_ending(routine *function, uint64_t argument, enum ending expected)
{
	const enum ending ending = emulate(function, argument);

	if (ending != expected)
		die("ending %d, not %d, at %#" PRIx64, ending, expected, emulator->cpu.ip);
}

static void
check_endings(void)
{
	static char large[2 * MEMORY_MAX_PAGES * PAGE_BYTES];

	expect_ending(divide, 0, ENDED_FAULT);
	expect_ending(wild, 0, ENDED_FAULT);
	expect_ending(misaligned, 0, ENDED_FAULT);
	expect_ending(spin, 0, ENDED_SPIN);
	expect_ending(set_segment, 0, ENDED_UNSUPPORTED);
	expect_ending(sweep, (uintptr_t)large, ENDED_PAGES);
	if (memchr(large, 1, sizeof(large)))
		die("the emulator wrote to real memory");
	compare(numbers, 1);
}

/* The processor is no judge here: it may abort any transaction, or have none. */
static void
check_transactions(void)
{
	expect_ending(transact, 0, ENDED_SYSTEM_CALL);
	if (emulator->cpu.registers[RAX] != 6)
		die("xtest gave %#" PRIx64, emulator->cpu.registers[RAX]);
	expect_ending(abort_transaction, 0, ENDED_UNSUPPORTED);
}

static void
check_clock(void)
{
	AUTO(maps_deinit) struct maps maps = {0};
	struct timespec now;

	must(maps_read_process(&maps, getpid()));
	emulator->memory.vvar.theirs = vvar_find_range(&maps);
	clock_gettime(CLOCK_MONOTONIC, &now);
	compare(vdso, (uint64_t)now.tv_sec / 3600);
}

/* Whatever the bytes, and wherever the registers point, only the copies may change. */
static void
check_random_code(void)
{
	static alignas(PAGE_BYTES) uint64_t code[16 * PAGE_BYTES];
	struct branch branches[8];
	struct cpu *const cpu = &emulator->cpu;
	uint64_t state = fill_arena(1);
	const uint64_t before = hash_arena(0);

	for (size_t i = 0; i < ARRAY_SIZE(code); i++)
		code[i] = state = mix(state, i);
	for (size_t offset = 0; offset < sizeof(code); offset += 17) {
		struct burst burst = {.depth = ARRAY_SIZE(branches), .branches = branches};
		prepare((uintptr_t)code + offset);
		for (int reg = RAX; reg <= R15; reg++)
			cpu->registers[reg] =
				(uintptr_t)arena + (state = mix(state, 1)) % ARENA_BYTES;
		cpu->registers[RCX] %= 64;
		emulator_run(emulator, &burst);
	}
	if (hash_arena(0) != before)
		die("the emulator wrote to real memory");
	compare(numbers, 1);
}

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		routine *function;
	} routines[] = {{"strings", strings},       {"numbers", numbers},   {"jumps", jumps},
			{"conditions", conditions}, {"oddities", oddities}, {"avx2", avx2}};
	const char *const name = argc == 2 ? argv[1] : "";
	routine *function = NULL;

	must((emulator = emulator_create()) != NULL);
	for (size_t i = 0; i < ARRAY_SIZE(routines); i++)
		function = strcmp(name, routines[i].name) == 0 ? routines[i].function : function;
	if (function) {
		for (uint64_t seed = 0; seed < SEEDS; seed++)
			compare(function, mix(seed, 1));
	} else if (strcmp(name, "endings") == 0) {
		check_endings();
	} else if (strcmp(name, "transactions") == 0) {
		check_transactions();
	} else if (strcmp(name, "clock") == 0) {
		check_clock();
	} else if (strcmp(name, "random") == 0) {
		check_random_code();
	} else {
		die("usage: emulate ROUTINE | endings | transactions | clock | random");
	}
	emulator_destroy(emulator);
	return EXIT_SUCCESS;
}
