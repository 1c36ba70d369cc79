#!/bin/sh
# When ocolos-loop swaps, and when it does not.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"

test_expect_success ATTACH,BOLT 'a steady workload gets one swap, and a change of workload another' '
	start_target &&
	start_loop --dir change &&
	wait_until has_rounds 3 "steady, no swap" &&
	test "$(rounds_matching swapped)" -eq 1 &&
	test "$(active_generation)" -eq 1 &&
	test_grep ! second_work change/in-use.fdata &&

	kill -USR1 "$target" &&
	wait_until has_rounds 2 swapped &&
	test_grep second_work change/in-use.fdata &&
	ocolos-swap --pid "$target" --status >status &&
	test_grep "^active [2-9]" status &&

	settled() { [ "$(grep -v "too few" rounds | tail -n 4 | grep -c steady)" -eq 4 ]; } &&
	wait_until settled &&
	test_grep ! failed rounds &&
	target_works
'

test_expect_success ATTACH,BOLT 'drift that is within the sampling noise causes no swap' '
	gcc -O2 -Wl,--emit-relocs -o sqlite "$TOP/experiments/workloads/sqlite.c" \
		-l:libsqlite3.a -pthread -lm &&
	spawn ./sqlite >tps &&
	target=$spawned &&
	test_when_finished "kill $target" &&
	wait_until grep -q tps tps &&
	start_loop --dir noisy --overhead 50 --duration 1 --drift 0.01 &&
	wait_until has_rounds 1 "drift (0\.0[2-9]|0\.[1-9]).*steady" &&
	wait_until has_rounds 3 steady &&
	stop_loop &&
	test_grep ! failed rounds &&
	test "$(active_generation)" -eq "$(rounds_matching swapped)" &&

	# Early rounds may also swap for functions that the first profile missed.
	sed -n "s/.*noise \(.*\), drift \([0-9.]*\): \([a-z]*\).*/\1 \2 \3/p" rounds >verdicts &&
	awk "\$3 == \"steady\" && \$2 > \$1 + 0.012 { exit 1 }
		\$3 == \"swapped\" && \$2 < \$1 + 0.008 && ++early > 5 { exit 1 }" verdicts
'

test_expect_success ATTACH,BOLT 'an idle target is left alone, and does not wear the history away' '
	start_target &&
	loop_until swapped --dir idle &&
	cp idle/history-1.fdata before &&
	kill -USR2 "$target" &&
	is_resting() { count=$(work_done) && sleep 0.1 && ! has_worked_past "$count"; } &&
	wait_until is_resting &&
	loop --dir idle --rounds 2 --always-swap --min-branches 20000 &&
	test "$(rounds_matching "too few samples, no swap")" -eq 2 &&
	test_cmp before idle/history-1.fdata &&
	test "$(active_generation)" -eq 1
'

test_expect_success ATTACH,BOLT '--always-swap swaps each round, and the directory does not grow' '
	start_target &&
	loop_until "generation 1" --dir always &&
	ls always >first &&
	loop_until "generation 2" --dir always --always-swap &&
	loop_until "generation 3" --dir always --always-swap &&
	ls always >third &&
	test_cmp first third
'

test_expect_success ATTACH,BOLT 'the commands that --verbose shows do the same by hand' '
	start_target &&
	loop_until swapped --dir "by hand" --verbose --sampler lbrsample 2>shown &&
	sed -n "s/^+ //p" shown | awk "/^cd / { n = 0 } { line[++n] = \$0 }
		END { for (i = 1; i <= n; i++) print line[i] }" |
		sed "s/--duration 0.2/--duration 1/" >commands &&
	ocolos-swap --pid "$target" --rollback &&
	sh -e commands &&
	test "$(active_generation)" -ge 1
'

test_expect_success ATTACH,BOLT 'the newest layout stays behind, and runs' '
	start_target &&
	loop_until swapped &&
	kill "$target" &&
	start_target state/ocolos-loop/phases/phases.bolt &&
	test_refuses "which llvm-bolt wrote; start it from the original" loop
'

test_expect_success ATTACH,BOLT 'an executable that an upgrade has replaced is still laid out' '
	cp "$(phases)" upgraded &&
	start_target ./upgraded &&
	rm upgraded &&
	cp /bin/true upgraded &&
	loop_until "generation 1" --dir upgrade &&
	loop_until "generation 2" --dir upgrade --always-swap &&
	test_grep first_work upgrade/in-use.fdata
'

test_done
