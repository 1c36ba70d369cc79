#!/bin/sh
# A swap must not show in the system calls of its target, on whatever kernel.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

build_waits_layout() {
	bolt_all "$1/app" c1
}

# start_waits [COMPILER-OPTION] TRAIT...
start_waits() {
	case ${1:-} in -*) option=$1 && shift ;; *) option=-O2 ;; esac
	app=$(swap_fixture waits gcc pie "$option") &&
		layouts=$(fixture swap-waits-layout 't/swap-lib.sh ocolos-swap' build_waits_layout "$app") &&
		start_target "$app/app" "$@"
}

all_asleep() {
	! grep -q running "/proc/$pid"/task/*/syscall
}

# How often each thread but the first has gone to sleep.
sleeps() {
	grep -w voluntary_ctxt_switches "/proc/$pid"/task/*/status | grep -v "task/$pid/"
}

# cycles COUNT [COMMAND]: swaps and rolls back, by `swap` or another such command.
cycles() {
	for _ in $(seq "$1"); do
		"${2:-swap}" "$layouts/c1" && answers where app.gen1.so &&
			"${2:-swap}" --rollback && answers where app || return
	done
}

swap_without_perf() {
	without-perf-events ocolos-swap --pid "$pid" "$@" >report 2>err 7>&-
}

swap_as_tracer_only() {
	test -f tracer-writes.so ||
		gcc -D_GNU_SOURCE -shared -fPIC -o tracer-writes.so "$TOP/t/fixtures/tracer-writes.c" &&
		LD_PRELOAD=$PWD/tracer-writes.so ocolos-swap --pid "$pid" "$@" >report 7>&-
}

for signals in '' block-signals; do
	test_expect_success ATTACH,BOLT22,BREAKPOINTS "half-done transfers end whole${signals:+, with all signals blocked}" '
		start_waits $signals recv recvmmsg write writev && wait_until all_asleep &&
		cycles 2 && swap "$layouts/c1" && test "$(reported frames_moved)" -ge 4 &&
		answers release released && finish_target
	'
done

test_expect_success ATTACH,BOLT22,BREAKPOINTS 'so do those that begin during a swap' '
	start_waits stream && cycles 15 && finish_target
'

test_expect_success ATTACH,BOLT22,BREAKPOINTS 'no sleeper is woken, so no timer starts again' '
	start_waits timer sleepers && cycles 1 && wait_until all_asleep && sleeps >before &&
	swap "$layouts/c1" && test "$(reported threads)" = 202 &&
	test "$(reported frames_moved)" -ge 201 && sleeps >after && test_cmp before after &&
	timer=$(grep -l timer "/proc/$pid"/task/*/comm) && sleeps | grep "^${timer%comm}" >before &&
	cycles 3 && sleeps | grep "^${timer%comm}" >after && test_cmp before after && finish_target
'

test_expect_success ATTACH,BOLT22,BREAKPOINTS 'a stack that needs the frame pointer is read as it wakes' '
	start_waits -fno-omit-frame-pointer ticker timer && cycles 1 &&
	timer=$(grep -l timer "/proc/$pid"/task/*/comm) && sleeps | grep "^${timer%comm}" >before &&
	swap "$layouts/c1" && test "$(reported stacks_unread)" = 1 &&
	sleeps | grep "^${timer%comm}" >after && test_cmp before after && finish_target
'

test_expect_success ATTACH,BOLT22,BREAKPOINTS 'a sampler at work holds up no swap' '
	start_waits stream ticker && spawn lbrsample --pid "$pid" -o samples 7>&- && sampler=$spawned &&
	cycles 5 && kill -INT "$sampler" && wait "$sampler" && finish_target
'

test_expect_success ATTACH,BOLT22 'without perf events, it interrupts threads and says so once' '
	start_waits timer sleepers && cycles 1 swap_without_perf &&
	test "$(grep -c "stopping threads by interrupts" err) $(wc -l <err)" = "1 1" && finish_target
'

for call in recv write; do
	test_expect_success ATTACH,BOLT22 "but it waits for a $call that would suffer" '
		start_waits $call && wait_until all_asleep && dump_text >original &&
		test_expect_code 1 swap_without_perf --timeout 1 "$layouts/c1" &&
		test_grep "would cut short; allow perf_event_open" err && dump_text | cmp original - &&
		answers release released && cycles 1 swap_without_perf && finish_target
	'
done

test_expect_success ATTACH,BOLT22,NO_SANITIZER 'a kernel on which only a tracer may write code' '
	start_waits && swap_as_tracer_only --check "$layouts/c1" && cycles 2 swap_as_tracer_only &&
	finish_target &&
	start_hazards busy no-main && cycles 2 swap_as_tracer_only && finish_target
'

test_expect_success ATTACH,BOLT22,NO_SANITIZER '--check finds out a kernel on which nobody may' '
	start_waits && export NEVER=1 && test_when_finished "unset NEVER" &&
	refuses "force_override" swap_as_tracer_only --check "$layouts/c1" &&
	refuses "force_override" swap_as_tracer_only --check && finish_target
'

test_done
