#!/bin/sh
# ocolos-loop --metric keeps a good layout and undoes a bad one.
# shellcheck disable=SC2034,SC2154
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"

# Every fall-through becomes a jump.
BAD=--bolt-option=-reorder-blocks=reverse

# A metric that does what its argument says once the target runs a generation.
write_script after-swap <<END
grep -q "$OCOLOS_STORE" /proc/\$1/maps && eval "\$2"
$WORK
END

# thrice SCENARIO: the loop rightly keeps a layout whose loss is within the noise, and on a crowded
# machine that can be any loss.  So a scenario gets three tries, each on a new target.
thrice() {
	for _try in 1 2 3; do
		rm -rf trial && "$1" && return
		kill "$target" && wait "$target"
	done
	return 1
}

good_then_bad() {
	start_target &&
		loop_until "generation 1.*work per CPU second \+.*, kept" --dir trial --metric "$WORK" &&
		cp trial/phases.bolt good &&
		loop_until "generation 2.*work per CPU second -.*, undone$" --dir trial \
			--metric "$WORK" --duration 1 --always-swap "$BAD"
}

bad_at_first() {
	start_target ./phases && code_of_target | tail -n 1 >before &&
		loop_until ", undone$" --dir trial --metric "$WORK" --duration 1 "$BAD"
}

test_expect_success BOLT 'a good layout is kept, and a bad one undone in its favour' '
	thrice good_then_bad &&
	cmp good trial/phases.bolt &&
	test "$(active_generation)" -eq 3 &&
	test_grep "^generation 3" trial/state &&
	loop_until "steady" --dir trial --metric "$WORK"
'

test_expect_success BOLT 'a bad first layout gives way to the original, and is not tried again' '
	build_phases -Wl,--emit-relocs -DWELL_LAID_OUT &&
	thrice bad_at_first &&
	test "$(active_generation)" -eq 0 &&
	code_of_target | tail -n 1 >after &&
	test_cmp before after &&
	test ! -e trial/phases.bolt &&
	loop_until "layout was undone, no swap" --dir trial --metric "$WORK" "$BAD" &&
	kill -USR1 "$target" &&
	loop_until "swapped" --dir trial --decay 0
'

test_expect_success BOLT 'a fall that outlasts the undoing is not held against the profile' '
	start_target &&
	loop_until "undone, but the old layout now does no better" --dir blameless --duration 1 \
		--metric "./after-swap $target \"cat last; exit\" | tee next && mv next last" &&
	test ! -e blameless/rejected.fdata
'

test_expect_success BOLT 'a layout that cannot be judged is not kept' '
	start_target &&
	start_loop --dir unjudged --interval 1 --metric "./after-swap $target \"exit 3\"" &&
	wait_until has_rounds 1 "swapped.*failed: metric exited with status 3, back on the previous" &&
	test "$(active_generation)" -eq 0
'

test_expect_success BOLT 'SIGTERM during a trial undoes it' '
	start_target &&
	start_loop --dir stopped --metric "./after-swap $target \": >on-trial; sleep 600\"" &&
	wait_until test -e on-trial &&
	kill "$looper" &&
	wait "$looper" &&
	test_grep "interrupted, back on the previous layout" rounds &&
	test "$(active_generation)" -eq 0
'

test_expect_success BOLT 'a trial cut short by SIGKILL is undone by the next loop' '
	start_target &&
	start_loop --dir killed --metric "./after-swap $target \"kill -KILL \$PPID\"" &&
	test_expect_code 137 wait "$looper" &&
	test "$(active_generation)" -eq 1 &&
	loop --dir killed --rounds 1 --min-branches 4000000000 &&
	test "$(active_generation)" -eq 0
'

test_expect_success BOLT 'a faulty metric is refused before any swap' '
	start_target &&
	test_refuses "metric: it printed .12 queries.; it must print one number" \
		loop --dir faulty --metric "echo 12 queries" &&
	test_refuses "must print one number" loop --dir faulty --metric true &&
	test_refuses "must print one number" loop --dir faulty --metric "echo nan" &&
	test_refuses "metric: .*not found" loop --dir faulty --metric no-such-command &&
	test_refuses "metric: " loop --dir faulty --metric yes &&
	start_loop --dir faulty --metric "echo 7" &&
	wait_until has_rounds 1 "failed: metric: the count stands still" &&
	kill "$looper" && wait "$looper" &&
	start_loop --dir faulty --metric "echo \$((4000000000000 - \$($WORK)))" &&
	wait_until has_rounds 1 "failed: metric: the count fell" &&
	test_grep ! "$OCOLOS_STORE" "/proc/$target/maps"
'

test_done
