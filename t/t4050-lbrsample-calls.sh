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

for mode in recv write timer catches blocks sigwait; do
	test_expect_success ATTACH,PERF_EVENTS "a target that does '$mode' notices nothing" '
		start_calls "$mode" && sample --depth 16 --branches 5000 &&
		test_grep ! "by interrupts" summary && finish_target
	'
done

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

for mode in recv write; do
	test_expect_success ATTACH "and leaves alone the thread whose '$mode' would suffer" '
		start_calls "$mode" && sample_by_interrupts --depth 16 --branches 1500 && finish_target
	'
done

test_done
