#!/bin/sh
# A stop leaves system calls and signals as they were.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/sample-lib.sh"

start_calls() {
	app=$(sampled_fixture sampled-calls) && start_target "$app/app" "$@"
}

said_fallback() {
	test "$(grep -c "by interrupts.*$1" summary)" -eq 1
}

test_expect_success ATTACH,PERF_EVENTS 'a thread that lives in system calls stops outside them' '
	stops user-mode
'

test_expect_success ATTACH,BREAKPOINTS 'a sleeper stops as it wakes, with its whole message' '
	stops waking
'

test_expect_success ATTACH,BREAKPOINTS 'or at the start of a signal handler' '
	stops handler
'

test_expect_success ATTACH,BREAKPOINTS 'or is let go, and never stirs' '
	stops letting-go
'

# samples_across KIND: how many enter before_KIND, and then after_KIND.
samples_across() {
	grep -c "/0x$(address_of "$app/app" "after_$1")/.*/0x$(address_of "$app/app" "before_$1")/" samples
}

test_expect_success ATTACH,BREAKPOINTS 'a burst goes on after a plain call, and after no other' '
	start_calls serve && sample --branches 50000 &&
	test_number $((100 * $(samples_across plain) / $(count_samples))) ">=" 25 &&
	test "$(samples_across masking)" -eq 0 &&
	perf2fdata -o profile samples && test_grep " 1 after_plain/1 0 0 [1-9]" profile && finish_target
'

test_expect_success ATTACH,BREAKPOINTS 'a thread that stays in the call is free before its burst is written' '
	start_calls linger && rm -f samples && mkfifo samples && test_when_finished "rm samples" &&
	spawn sh -c "exec lbrsample --overhead 50 --pid $pid 1<>samples 7>&- 8<&-" &&
	test_when_finished "kill -KILL $spawned" &&
	is_blocked() { grep -qs "^1 0x1 " "/proc/$spawned"/task/*/syscall; } && wait_until is_blocked &&
	! grep "^TracerPid:.[^0]" "/proc/$pid"/task/*/status && finish_target
'

for mode in recv write timer catches blocks sigwait; do
	test_expect_success ATTACH,PERF_EVENTS "a target that does '$mode' notices nothing" '
		start_calls "$mode" && sample --depth 16 --branches 5000 &&
		test_grep ! "by interrupts" summary &&
		sample --depth 16384 --branches 500000 && finish_target
	'
done

# Any other might be one that the thread blocks, and awaits in a call that it is just leaving.
test_expect_success ATTACH,PERF_EVENTS,STRACE 'a running thread gets the signal that none can block' '
	start_sampled library &&
	ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -f -o calls -e trace=fcntl -e raw=fcntl \
		lbrsample --overhead 50 --depth 16 --branches 500 --pid "$pid" >samples &&
	sed -n "s/.*, 0xa, \(0x[0-9a-f]*\).*/\1/p" calls | sort -u >actual &&
	echo 0x21 >expect && test_cmp expect actual && finish_target
'

test_expect_success ATTACH,BREAKPOINTS 'a target whose calls are followed survives kills of the sampler' '
	start_calls serve && test_number "$(kill_at_random 30)" ">=" 1 && finish_target
'

for mode in catches blocks; do
	test_expect_success ATTACH,PERF_EVENTS "nor one that does '$mode' when samplers are killed" '
		start_calls "$mode" && test_number "$(kill_at_random 30)" ">=" 1 && finish_target
	'

	test_expect_success ATTACH,PERF_EVENTS "with one thread, '$mode' leaves only interrupts" '
		start_calls "$mode" alone && sample --depth 16 --branches 1000 &&
		said_fallback "blocks or catches every signal" && finish_target
	'
done

test_expect_success ATTACH 'without perf events it says so once, and still samples' '
	start_calls catches && sample_by_interrupts --depth 16 --branches 1000 &&
	said_fallback "perf_event_open.* is denied" && finish_target
'

# No count of branches is awaited: on a crowded machine an interrupt seldom finds these in user code.
for mode in recv write; do
	test_expect_success ATTACH "and leaves alone the thread whose '$mode' would suffer" '
		start_calls "$mode" && sample_by_interrupts --depth 16 --duration 2 && said_fallback &&
		finish_target
	'
done

test_done
