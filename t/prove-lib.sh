# shellcheck shell=sh disable=SC2034,SC2154
# A target whose gain is known, and too large for any noise to hide.  Source this after loop-lib.sh.

build_known_gain() {
	gcc -O2 -Wl,--build-id -o known-gain "$TOP/t/fixtures/known-gain.c" \
		"$TOP/experiments/workloads/probe.c" -pthread
}

# copy_known_gain NAME
copy_known_gain() {
	known_gain=$(fixture known-gain 't/prove-lib.sh t/fixtures/known-gain.c experiments/workloads' \
		build_known_gain) && cp "$known_gain/known-gain" "$1"
}

# start_named NAME COST...: t/fixtures/known-gain.c runs under that name, as $target.
start_named() {
	named=./$1
	shift
	test_declares ATTACH && rm -f count "$named" && copy_known_gain "$named" &&
		spawn "$named" count "$@" && target=$spawned &&
		test_when_finished "kill $target 2>/dev/null" && target_works
}

# start_known_gain COST...
start_known_gain() {
	start_named known-gain "$@"
}

one_round() {
	loop --rounds 1 --duration 1 "$@"
}

runs_original() {
	test "$(active_generation)" -eq 0
}
