#!/bin/sh
# What ocolos-swap refuses, and that a refusal leaves the target as it was.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/load-lib.sh"

test_optional_prereq FILTERS 'only an unconfined root may read seccomp filters' '
	test "$(id -u)" -eq 0 && grep -q "^Seccomp:.0" /proc/self/status &&
	test $((0x$(sed -n "s/^CapEff:.//p" /proc/self/status) >> 21 & 1)) = 1'
test_optional_prereq MDWE 'the kernel has no PR_SET_MDWE' \
	'"$(swap_fixture hazards gcc pie)/app" mdwe </dev/null'

# Both --check and the swap itself must refuse.
refuses_both() {
	refuses "$1" swap --check "$2" && refuses "$1" swap "$2"
}

is_traced() {
	! grep -q 'TracerPid:.0$' "/proc/$pid/status"
}

test_expect_success 'wrong usage' '
	for arguments in "" "--pid 1" "file" "--pid 1 --status --rollback" "--pid 1 one two" \
		"--pid 1 --check --status" "--pid 1 --bolt-flags file" "--pid 0 --status"; do
		test_expect_code 2 ocolos-swap $arguments 2>err && test_grep "^usage:" err || return 1
	done
'

test_expect_success 'no such process' '
	test_refuses "no process" ocolos-swap --pid 2147483647 --rollback
'

test_expect_success ATTACH,BOLT22 '--check accepts, and neither stops nor changes anything' '
	start_hazards && wait_until grep -q "State:.S" "/proc/$pid/status" &&
	{ fingerprint && grep -w voluntary_ctxt_switches "/proc/$pid/status"; } >before &&
	swap --check "$layouts/c1" && test "$(cat report)" = accepted &&
	{ fingerprint && grep -w voluntary_ctxt_switches "/proc/$pid/status"; } >after &&
	test_cmp before after && ! test -e store
'

test_expect_success ATTACH,BOLT22 'the BOLT output of another executable' '
	start_hazards && other=$(layouts_fixture "$(swap_fixture victim gcc pie)" 22) &&
	refuses_both "build-id|another" "$other/c1" && finish_target
'

test_expect_success ATTACH,BOLT22 'a file that BOLT did not write, or with no BAT' '
	start_hazards && bolt_evenly "$app/app" 22 hazard no-bat -enable-bat=0 &&
	refuses_both "enable-bat" no-bat && refuses_both "bolt" "$app/app" &&
	refuses_both "missing" missing && finish_target
'

test_expect_success ATTACH,BOLT22 'a program with no relocations, or no symbols' '
	gcc -D_GNU_SOURCE -O2 -pthread "$TOP/t/fixtures/hazards.c" -o app &&
	/usr/lib/llvm-22/bin/llvm-bolt app -o in-place -enable-bat >log 2>&1 &&
	start_target ./app && refuses_both "emit-relocs" in-place && finish_target &&
	strip app && start_target ./app && refuses_both "symbol" in-place && finish_target
'

test_expect_success ATTACH,BOLT22 'unsafe BOLT options' '
	start_hazards &&
	for option in -icf=all -frame-opt=all -reg-reassign -inline-all -use-old-text; do
		bolt_evenly "$app/app" 22 hazard unsafe "$option" &&
		refuses_both "${option%=*}" unsafe || return 1
	done &&
	finish_target
'

test_expect_success ATTACH,BOLT22,ROOT 'no permission' '
	start_hazards && publish &&
	refuses "user|permission" $AS_NOBODY public/ocolos-swap --pid "$pid" public/c1 &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a thread in place of a process' '
	start_hazards loader-lock && thread=$(ls "/proc/$pid/task" | grep -vx "$pid") &&
	refuses "is a thread; give its process, $pid" ocolos-swap --pid "$thread" "$layouts/c1" &&
	finish_target
'

test_expect_success ATTACH,BOLT22,STRACE 'a debugger is attached' '
	start_hazards && spawn strace -o /dev/null -p "$pid" 7>&- && wait_until is_traced &&
	refuses_both "$spawned" "$layouts/c1" && refuses "$spawned" swap --rollback &&
	swap --status && kill "$spawned" && { wait "$spawned" || :; } &&
	swap "$layouts/c1" && finish_target
'

test_expect_success ATTACH,BOLT22,SUPERVISION 'another swap is at work' '
	start_hazards stall-openat && wait_until grep -q "^7 " "/proc/$pid/syscall" &&
	spawn ocolos-swap --pid "$pid" --ignore-seccomp --timeout 600 "$layouts/c1" 7>&- &&
	first=$spawned && wait_until is_stalled && refuses "another ocolos-swap" swap "$layouts/c2" &&
	echo >"/proc/$pid/fd/4" && wait "$first" && hazards_run app.gen1.so && finish_target
'

for limit in nofile=5:descriptor as=1000000:address; do
	test_expect_success ATTACH,BOLT22 "the limit ${limit%:*} is reached" '
		start_hazards && prlimit --pid "$pid" "--${limit%:*}:" &&
		refuses_both "${limit#*:}.*prlimit --${limit%=*}" "$layouts/c1" &&
		prlimit --pid "$pid" "--${limit%:*}00:" && swap "$layouts/c1" && finish_target
	'
done

test_expect_success ATTACH,BOLT22 'a dl_iterate_phdr that may answer from a cache' '
	echo "int dl_iterate_phdr(void) { return 0; }" | gcc -shared -x c - -o cache.so &&
	start_target env LD_PRELOAD="$PWD/cache.so" "$app/app" &&
	refuses_both "cache.so has a dl_iterate_phdr of its own" "$layouts/c1" && finish_target
'

test_expect_success ATTACH,BOLT22 'a breakpoint where the C library must take a jump' '
	start_hazards && libc=$(awk "/libc\.so/ { print \$6; exit }" "/proc/$pid/maps") &&
	base=0x$(sed -n "/libc\.so/{s/-.*//p;q}" "/proc/$pid/maps") &&
	offset=0x$(nm -D "$libc" | awk "\$3 ~ /^dl_iterate_phdr/ { print \$1 }") &&
	printf "\314\314\314\314\314" |
		dd of="/proc/$pid/mem" bs=1 seek=$((base + offset)) conv=notrunc status=none &&
	refuses_both "dl_iterate_phdr in .* cannot take a jump" "$layouts/c1" && finish_target
'

test_expect_success ATTACH,BOLT22 'someone else has changed the code' '
	start_hazards && base=0x$(sed -n "/\/app$/{s/-.*//p;q}" "/proc/$pid/maps") &&
	offset=0x$(nm "$app/app" | awk "\$3 == \"hazard_load\" { print \$1 }") &&
	printf "\220" | dd of="/proc/$pid/mem" bs=1 seek=$((base + offset)) conv=notrunc status=none &&
	refuses_both "differs from its executable at hazard_load" "$layouts/c1" && finish_target
'

test_expect_success ATTACH,BOLT22 'no address space is left in reach' '
	start_hazards && swap "$layouts/c1" && ask crowd &&
	refuses_both "address space" "$layouts/c2" && hazards_run app.gen1.so &&
	swap --rollback && hazards_run app && swap "$layouts/c1" && hazards_run app.gen1.so &&
	finish_target
'

for trait in kill-openat:openat deny-exec:mmap kill-restart:restart_syscall; do
	test_expect_success ATTACH,BOLT22,FILTERS "a seccomp filter that says ${trait%:*}" '
		start_hazards "${trait%:*}" deny-exec-gain &&
		refuses_both "seccomp filter .* ${trait#*:} " "$layouts/c1" && finish_target
	'
done

test_expect_success ATTACH,BOLT22,FILTERS '--check with no file names each obstacle' '
	start_hazards kill-openat &&
	refuses "absolute.*; also, the seccomp filter" swap --check --store relative && finish_target
'

test_expect_success ATTACH,BOLT22,FILTERS 'strict seccomp in one thread' '
	start_hazards strict && refuses_both "strict seccomp" "$layouts/c1" && finish_target
'

test_expect_success ATTACH,BOLT22,FILTERS 'a filter that came later does not prevent a rollback' '
	start_hazards && swap "$layouts/c1" && ask kill-madvise &&
	swap --rollback && hazards_run app && finish_target
'

test_expect_success ATTACH,BOLT22,FILTERS 'a filter against writable code is no obstacle' '
	start_hazards deny-write-exec deny-exec-gain &&
	swap "$layouts/c1" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22,MDWE 'nor is the MDWE of the kernel' '
	start_hazards mdwe && swap "$layouts/c1" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT 'a filter that cannot be read takes --ignore-seccomp' '
	start_hazards && finish_target && publish && install -d -o 65534 own &&
	start_target $AS_NOBODY public/app deny-write-exec &&
	set -- $AS_NOBODY public/ocolos-swap --pid "$pid" --store "$PWD/own" public/c1 &&
	refuses "ignore-seccomp" "$@" && "$@" --ignore-seccomp && hazards_run app.gen1.so &&
	finish_target
'

test_done
