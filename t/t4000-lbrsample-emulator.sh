#!/bin/sh
# The emulator against the processor itself.
. "$(dirname "$0")/test-lib.sh"

test_optional_prereq AVX2 'the processor lacks AVX2, BMI2 or FMA' '
	grep -qw avx2 /proc/cpuinfo && grep -qw bmi2 /proc/cpuinfo && grep -qw fma /proc/cpuinfo'
test_optional_prereq VDSO_CLOCK 'the clock cannot be read without a system call' '
	grep -qxE "tsc|kvm-clock" /sys/devices/system/clocksource/clocksource0/current_clocksource'

test_expect_success 'the string routines of libc' '
	emulate strings
'

test_expect_success 'the same without AVX-512, and with SSE2 alone' '
	GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512VL,-AVX512F emulate strings &&
	GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512VL,-AVX512F,-AVX2,-AVX_Fast_Unaligned_Load,-SSE4_2 \
		emulate strings
'

test_expect_success 'libm, printf, x87, wide division, atomics and thread-local data' '
	emulate numbers
'

test_expect_success NO_SANITIZER 'setjmp and longjmp' '
	emulate jumps
'

test_expect_success 'all sixteen conditions' '
	emulate conditions
'

test_expect_success 'rep prefixes, far bit numbers, high bytes and the stack pointer' '
	emulate oddities
'

test_expect_success AVX2 'gathers, masked stores and operands that cross pages' '
	emulate avx2
'

test_expect_success VDSO_CLOCK 'the clock is read through the vDSO' '
	emulate clock
'

test_expect_success 'a transaction runs to its end, unless it aborts itself' '
	emulate transactions
'

test_expect_success 'what cannot be run ends the burst, each for its own reason' '
	emulate endings
'

test_expect_success 'random bytes change nothing outside the copies' '
	emulate random
'

test_expect_success 'all of libc and libm can be run, AVX-512 too, but for keys and shadow stacks' '
	emulable "$(cc -print-file-name=libc.so.6)" "$(cc -print-file-name=libm.so.6)" >out &&
	tail -n 1 out >counts && read -r stubs avx512 <counts &&
	test "$stubs" -gt 5000 && test "$avx512" -gt 100 &&
	sed -E "\$d; /^((rd|wr)pkru|incsspq|rstorssp|saveprevssp)\$/d" out >others &&
	test_cmp /dev/null others
'

test_done
