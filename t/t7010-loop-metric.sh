#!/bin/sh
# ocolos-loop --metric keeps a good layout and undoes a bad one.
# shellcheck disable=SC2034,SC2154
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"
. "$TOP/t/prove-lib.sh"

# A metric that does what its argument says once the target runs a generation.
write_script after-swap <<END
grep -q "$OCOLOS_STORE" /proc/\$1/maps && eval "\$2"
$WORK
END

test_expect_success ATTACH,BOLT 'a good layout is kept, and a bad one undone in its favour' '
	start_known_gain 64 8 64 &&
	one_round --dir trial --metric "$WORK" &&
	test_grep "generation 1.*work per CPU second \+[0-9]{3}.*, kept$" rounds &&
	cp trial/known-gain.bolt good &&
	one_round --dir trial --metric "$WORK" --always-swap &&
	test_grep "generation 2.*work per CPU second -[6-9][0-9].*, undone$" rounds &&
	cmp good trial/known-gain.bolt &&
	test "$(active_generation)" -eq 1 &&
	test_grep "^generation 1" trial/state &&
	one_round --dir trial --metric "$WORK" && test_grep "steady" rounds
'

test_expect_success ATTACH,BOLT 'a bad first layout gives way to the original, and is not tried again' '
	start_known_gain 8 64 &&
	one_round --dir bad --metric "$WORK" && test_grep ", undone$" rounds &&
	runs_original && test ! -e bad/known-gain.bolt &&
	one_round --dir bad --metric "$WORK" && test_grep "layout was undone, no swap" rounds &&
	kill -USR1 "$target" &&
	one_round --dir bad --decay 0 && test_grep "swapped" rounds
'

test_expect_success ATTACH,BOLT 'a fall that both layouts share is not held against the profile' '
	start_known_gain 8 &&
	test_expect_code 1 one_round --dir blameless \
		--metric "./after-swap $target \"cat last; exit\" | tee next && mv next last" &&
	test_grep "failed: metric: the count stands still.*back on the previous layout" rounds &&
	runs_original && test ! -e blameless/rejected.fdata
'

test_expect_success ATTACH,BOLT 'a layout that cannot be judged is not kept' '
	start_target &&
	start_loop --dir unjudged --interval 1 --metric "./after-swap $target \"exit 3\"" &&
	wait_until has_rounds 1 "swapped.*failed: metric exited with status 3, back on the previous" &&
	test "$(active_generation)" -eq 0
'

test_expect_success ATTACH,BOLT 'SIGTERM during a trial undoes it' '
	start_target &&
	start_loop --dir stopped --metric "./after-swap $target \": >on-trial; sleep 600\"" &&
	wait_until test -e on-trial &&
	kill "$looper" &&
	wait "$looper" &&
	test_grep "interrupted, back on the previous layout" rounds &&
	test "$(active_generation)" -eq 0
'

test_expect_success ATTACH,BOLT 'a trial cut short by SIGKILL is undone by the next loop' '
	start_target &&
	write_script kill-if-swapped <<-EOF &&
		! ocolos-swap --pid $target --status | grep -qx "active 1" || kill -KILL "\$1"
		$WORK
	EOF
	start_loop --dir killed --metric "./kill-if-swapped \$PPID" &&
	test_expect_code 137 wait "$looper" &&
	test "$(active_generation)" -eq 1 &&
	loop --dir killed --rounds 1 --min-branches 4000000000 &&
	test "$(active_generation)" -eq 0
'

test_expect_success ATTACH,BOLT 'a faulty metric is refused before any swap' '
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
