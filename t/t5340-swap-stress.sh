#!/bin/sh
# Many swaps, killed swaps, and targets that die during one.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/load-lib.sh"

private_kb() {
	awk '$1 == "RssAnon:" || $1 == "VmSwap:" { sum += $2 } END { print sum }' "/proc/$pid/status"
}

# kill_randomly parent|child: swaps and rollbacks in turn.  LeakSanitizer has a child of its own,
# and spins for ever if that is killed.
kill_randomly() {
	ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 \
		kill-randomly "$1" 1 ocolos-swap --pid "$pid" --timeout 120 "$layouts/c1" -- \
		ocolos-swap --pid "$pid" --timeout 120 --rollback 7>&-
}

# A thread that gets no CPU keeps its frames, as the report says, until a later swap.
leaves_no_frame() {
	swap "$1" && test "$(reported frames_left) $(reported stacks_unread)" = "0 0"
}

# kill_at_each_step MOST START...: each kill meets a fresh target, which a swap must then finish.
kill_at_each_step() {
	most=$1
	shift
	for DIE_AT_STEP in $(seq "$most"); do
		export DIE_AT_STEP && "$@" && descriptors=$(echo "/proc/$pid/fd/"*) || return
		preloaded die-at-step swap "$layouts/c1"
		case $? in 0) break ;; 137) ;; *) return 1 ;; esac
		ask where && test "$(echo "/proc/$pid/fd/"*)" = "$descriptors" &&
			swap "$layouts/c1" && hazards_run "$(newest)" && finish_target || return
	done
	test_number "$DIE_AT_STEP" '>' 30
}

test_expect_success ATTACH,BOLT22,VARIANT '100 swaps under load cost 32 KiB each at most' '
	start_victim pie -c -p 100 && ask check && before=$(private_kb) &&
	for round in $(seq 50); do
		swap_anew "$layouts/c1" && swap_anew "$layouts/c2" || return 1
	done &&
	wait_until leaves_no_frame anew && victim_runs app.gen100.so && ask wake &&
	test_number $(($(private_kb) - before)) "<=" 3200 && finish_target
'

test_expect_success ATTACH,BOLT22,VARIANT '200 kills at random moments harm nothing' '
	start_victim pie -c && dump_text >original && kill_randomly parent &&
	ask wake && wait_until leaves_no_frame "$layouts/c2" && victim_runs "$(newest)" &&
	swap --rollback && dump_text | cmp original - && finish_target
'

# Without the threads in epoll_wait, to which a stop that nobody repairs gives EINTR.
test_expect_success ATTACH,BOLT22 'nor do 200 kills of the worker process itself' '
	start_victim pie -c -q && dump_text >original && kill_randomly child &&
	wait_until leaves_no_frame "$layouts/c2" && ask where && echo "$answer" | grep -q "loop=$(newest)" &&
	swap --rollback && dump_text | cmp original - && finish_target
'

test_expect_success ATTACH,BOLT22 'nor does a kill at each step: busy' '
	start_hazards && finish_target && kill_at_each_step 1000 start_target "$app/app" busy
'

test_expect_success ATTACH,BOLT22,VARIANT 'nor does a kill at each step: asleep, and static' '
	start_watchful static-pie && finish_target && kill_at_each_step 1000 start_target "$app/app"
'

test_expect_success ATTACH,BOLT22,MOUNTS,PASSING 'nor does a kill at each step: passing the file' '
	start_watchful pie && finish_target && mkdir -p store && kill_at_each_step 32 start_target \
		unshare -m sh -c "mount -t tmpfs -o ro none store && exec $app/app"
'

test_expect_success ATTACH,BOLT22,STRACE 'a signal that a killed tracer had seen still arrives' '
	start_hazards &&
	test_expect_code 137 strace -o /dev/null -e inject=ptrace:signal=KILL:when=2 intercept "$pid" &&
	exec 7>&- && test_expect_code 143 wait "$pid"
'

test_expect_success ATTACH,BOLT22 'a target that dies during a swap ends it with a message' '
	for delay in 0 1 2 3 4 5 6 7 8 9; do
		start_victim pie -c && swap "$layouts/c1" || return 1
		(while swap "$layouts/c2" 2>err; status=$? && test "$status" = 0; do :; done
		 exit "$status") &
		loop=$! && sleep "0.0${delay}3" && kill -KILL "$pid" &&
		test_expect_code 1 wait "$loop" && test_grep "exited|no process|No such" err || return 1
	done
'

test_done
