#!/bin/sh
# Which threads and code lbrsample finds, and what they notice of it.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/load-lib.sh"
. "$TOP/t/sample-lib.sh"

sleeper_switches() {
	status=$(grep -ls "^Name:.sleeper" "/proc/$pid"/task/*/status) &&
		grep -q "^State:.S" "$status" && grep ctxt_switches "$status"
}

all_stopped() {
	! grep -h "^State:" "/proc/$pid"/task/*/status | grep -qiv "^State:.T"
}

test_expect_success ATTACH 'threads are sampled as they use the CPU, and a sleeper never' '
	start_sampled shares && wait_until sleeper_switches >before &&
	sample --depth 100 --branches 50000 &&
	test_number $((100 * $(samples_in light) / $(count_samples))) ">=" 15 &&
	test_number $((100 * $(samples_in heavy) / $(count_samples))) ">=" 65 &&
	sleeper_switches >after && test_cmp before after &&
	finish_target
'

# light() spends a few percent of its time in system calls, but mostly yields its CPU in them.
test_expect_success ATTACH 'a thread that queues for a CPU is not sampled in its system calls' '
	start_sampled polls && sample --depth 100 --branches 50000 &&
	test_number $((100 * ($(samples_in light) + $(samples_in heavy)) / $(count_samples))) ">=" 90 &&
	finish_target
'

test_expect_success ATTACH 'an idle process gives nothing; a thread that starts later is found' '
	start_sampled late && sample --duration 0.1 &&
	test_grep "no thread was caught running" summary && test_cmp /dev/null samples &&
	start_sampling && echo >&7 && wait_until has_samples 5 && stop_sampling &&
	test "$(samples_in heavy)" -ge 1 && finish_target
'

test_expect_success ATTACH 'the main thread may have exited' '
	start_sampled leaderless && wait_until grep -q "^State:.Z" "/proc/$pid/status" &&
	sample --branches 5000 && test "$(samples_in heavy)" -ge 1 &&
	head -n 1 samples | grep "MMAP2 $pid/$pid: .* $app/app\$" && finish_target
'

test_expect_success ATTACH 'string routines and the clock hide nothing' '
	start_sampled library && sample --branches 100000 &&
	test_grep ! "unsupported|fault" summary &&
	after=$(nm "$app/app" | sed -n "s/^0*\(.*\) t after_library\$/\1/p") &&
	test_number "$(grep -o "/0x$after/" samples | wc -l)" ">=" 500 && finish_target
'

test_expect_success ATTACH 'code that changes in place is read again' '
	start_sampled rewrite && start_sampling &&
	wait_until grep -sq 0x10000002/0x10000000/ samples && echo >&7 &&
	wait_until grep -q 0x10000002/0x10000001/ samples && wait_for_more 5 && stop_sampling &&
	test_grep "MMAP2 .*\[0x10000000\(0x1000\) .* //anon\$" samples &&
	test_grep "to changed code" summary &&
	sed "1,/0x10000002.0x10000001/d" samples >later && test_grep ! /0x10000000/ later &&
	finish_target
'

test_expect_success ATTACH 'every signal arrives, in order and as it was sent' '
	start_sampled signals && sample --depth 500 --branches 250000 && finish_target
'

has_restarted_calls() {
	test "$(grep -c "registers set" summary)" -ge 10 || ! grep -qs "^State:.[^Z]" "/proc/$pid/status"
}

sample_asleep() {
	exec >samples 2>summary 7>&- 8<&-
	preloaded interrupt-asleep without-perf-events lbrsample --overhead 90 --pid "$pid"
}

survives_being_caught_asleep() {
	: >summary && spawn sample_asleep && wait_until has_restarted_calls && finish_target &&
		wait "$spawned"
}

test_expect_success ATTACH 'a thread that is caught in a wait sees no EINTR' '
	start_sampled waits && survives_being_caught_asleep
'

test_expect_success ATTACH 'a seccomp filter need not allow restart_syscall' '
	start_sampled filtered && survives_being_caught_asleep
'

test_expect_success ATTACH 'a stopped process stays stopped, and is sampled when it goes on' '
	start_sampled library && start_sampling && wait_until has_samples 1 &&
	for round in 1 2 3 4 5; do
		kill -STOP "$pid" && wait_until all_stopped && sleep 0.02 && all_stopped &&
		kill -CONT "$pid" && wait_for_more 2 || return 1
	done &&
	stop_sampling && finish_target
'

test_expect_success ATTACH 'the target survives 200 kills of lbrsample' '
	app=$(swap_fixture victim gcc pie) && start_target "$app/app" -t 2 -p 0 -c &&
	ask check && test_number "$(kill_at_random 200)" ">=" 1 &&
	ask check && ask wake && finish_target
'

test_expect_success ATTACH,STRACE,PERF_EVENTS 'it asks the kernel for nothing that writes or steps' '
	start_sampled library &&
	ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -f -o calls -e signal=none \
		-e trace=ptrace,process_vm_writev,openat,kill,tgkill \
		lbrsample --overhead 50 --branches 3000 --pid "$pid" >samples &&
	sed -E "s/^[0-9]+ +//; /^(\+\+\+|<\.\.\.|openat.*O_RDONLY|tgkill\([0-9]+, [0-9]+, 0\b)/d; s/,.*//" \
		calls | sort -u >actual &&
	printf "ptrace(PTRACE_%s\n" DETACH GETREGS GETREGSET GETSIGINFO SEIZE >expect &&
	test_cmp expect actual && finish_target
'

test_expect_success ATTACH,BOLT22 'swaps under way are followed, and every sample translates' '
	start_victim pie -t 1 -p 0 && start_sampling && wait_until has_samples 20 &&
	for step in "$layouts/c1" "$layouts/c2"; do
		swap "$step" && wait_until grep -q "MMAP2.*/$(newest)\$" samples && wait_for_more 40 ||
		return 1
	done &&
	swap --rollback && wait_for_more 20 && stop_sampling &&
	lbrmap --bat "$layouts/c1" --orig "$app/app" samples >mapped 2>err &&
	test_grep " 0 split" err && finish_target
'

test_done
