# shellcheck shell=sh disable=SC2034,SC2154
# What the tests of ocolos-loop share.  Source this after test-lib.sh.

OCOLOS_STORE=$TEST_DIR/store XDG_STATE_HOME=$TEST_DIR/state
export OCOLOS_STORE XDG_STATE_HOME
unset LLVM_BOLT
umask 022

WORK='od -An -tu8 -N8 count'

# build_phases [COMPILER-OPTION...]
build_phases() {
	gcc -O2 -Wl,--build-id "$@" -o phases "$TOP/t/fixtures/phases.c" \
		"$TOP/experiments/workloads/probe.c" -pthread
}

phases() {
	echo "$(fixture phases "t/loop-lib.sh t/fixtures/phases.c" build_phases -Wl,--emit-relocs)/phases"
}

# build_workers: stripped forking servers.  "upgraded" is another build, and "client" does its work
# in libwork.so.
build_workers() {
	set -- -O2 -fPIC -Wl,--build-id -s -pthread
	gcc "$@" -c -Dmain=work "$TOP/t/fixtures/phases.c" "$TOP/experiments/workloads/probe.c" &&
		gcc "$@" -o workers "$TOP/t/fixtures/workers.c" phases.o probe.o &&
		gcc "$@" -o upgraded phases.o probe.o "$TOP/t/fixtures/workers.c" &&
		gcc "$@" -shared -o libwork.so phases.o probe.o &&
		gcc "$@" -o client "$TOP/t/fixtures/workers.c" -L. -lwork '-Wl,-rpath,$ORIGIN'
}

# copy_workers: into ./bin, so that no other script's processes run the same files.
copy_workers() {
	rm -rf bin && cp -R "$(fixture workers "t/loop-lib.sh t/fixtures/phases.c t/fixtures/workers.c" \
		build_workers)" bin
}

# start_service COMMAND...: it takes a counter and a number of sleepers, and runs as $target.
start_service() {
	rm -f count &&
		spawn "$@" count 2 &&
		target=$spawned &&
		test_when_finished "kill $target 2>/dev/null" &&
		target_works
}

children_of() {
	cat "/proc/$1/task/$1/children"
}

family_of() {
	echo "$1 $(children_of "$1")"
}

# is_swapped PID...
is_swapped() {
	for _pid; do
		ocolos-swap --pid "$_pid" --status | grep -qE '^(active|library) [1-9]' || return
	done
}

# is_original PID...
is_original() {
	for _pid; do
		ocolos-swap --pid "$_pid" --status >status &&
			! grep -E '^(active|library) [^0]' status || return
	done
}

work_done() {
	echo $(($($WORK 2>/dev/null) + 0))
}

has_worked_past() {
	[ "$(work_done)" -gt "$1" ]
}

target_works() {
	wait_until has_worked_past "$(work_done)"
}

# start_target [PROGRAM]: it runs as $target until the test ends.
start_target() {
	rm -f count &&
		spawn "${1:-$(phases)}" count &&
		target=$spawned &&
		test_when_finished "kill $target 2>/dev/null" &&
		target_works
}

# Short rounds, sampled hard enough to fill them on a crowded machine.
QUICKLY='--duration 0.4 --interval 0 --overhead 20 --min-branches 1000 --nice 0'
# A build of a service is laid out only once several samples have shown its share.
AMPLY="$QUICKLY --duration 1 --overhead 60"

# loop OPTION...: its lines are left in ./rounds.
loop() {
	# shellcheck disable=SC2086
	ocolos-loop --pid "$target" $QUICKLY "$@" >rounds
	loop_status=$?
	cat rounds
	return "$loop_status"
}

# start_loop_on OPTION...: start_loop with a selector of the caller's.
start_loop_on() {
	: >rounds
	# shellcheck disable=SC2086
	spawn ocolos-loop $QUICKLY "$@" >rounds 2>messages
	looper=$spawned
	test_when_finished "kill $looper 2>/dev/null; wait $looper; cat $PWD/rounds $PWD/messages"
}

stop_loop() {
	kill "$looper" && wait "$looper"
}

# start_loop OPTION...: the same in the background, as $looper, with its messages in ./messages.
start_loop() {
	start_loop_on --pid "$target" "$@"
}

# loop_until PATTERN OPTION...: runs rounds one at a time until one matches.  A round that a
# crowded machine starved of samples is the only other kind allowed.
loop_until() {
	loop_pattern=$1
	shift
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		loop --rounds 1 "$@" || return
		grep -qE 'too few samples|too noisy' rounds || break
	done
	test_grep "$loop_pattern" rounds
}

rounds_matching() {
	grep -cE "$1" rounds || :
}

# has_rounds COUNT PATTERN
has_rounds() {
	[ "$(rounds_matching "$2")" -ge "$1" ]
}

active_generation() {
	ocolos-swap --pid "$target" --status | sed -n 's/^active //p'
}

# Prints the address, length and contents of the target's code.
code_of_target() {
	grep ' r-xp ' "/proc/$target/maps" &&
		range=$(awk '$2 == "r-xp" && /phases$/ { print $1 }' "/proc/$target/maps") &&
		dd if="/proc/$target/mem" bs=4096 skip=$((0x${range%-*} / 4096)) \
			count=$(((0x${range#*-} - 0x${range%-*}) / 4096)) status=none | cksum
}

# write_script PATH: the body comes from standard input.
write_script() {
	{ echo '#!/bin/sh' && cat; } >"$1" && chmod +x "$1"
}

# write_bolt PATH: a stand-in for llvm-bolt that tells the real one's version, and goes on with the
# body from standard input.  There, "$bolt" is the real one.
write_bolt() {
	{
		echo "bolt='$("$TOP/scripts/find-bolt")'"
		echo '[ "$1" != --version ] || exec "$bolt" --version'
		cat
	} | write_script "$1"
}

test_lazy_prereq BOLT 'llvm-bolt is not installed' '"$TOP/scripts/find-bolt"'
