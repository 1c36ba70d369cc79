#!/bin/sh
# How ocolos-loop starts, resumes, survives failures and ends.
# shellcheck disable=SC2034
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"

# A round that ends after its samples.
NO_SWAP='--rounds 1 --duration 0.1 --min-branches 4000000000'

is_gone() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

test_expect_success 'usage errors' '
	test_expect_code 2 ocolos-loop &&
	test_expect_code 2 ocolos-loop --pid 0 &&
	test_expect_code 2 ocolos-loop --pid $$ extra &&
	test_expect_code 2 ocolos-loop --pid $$ --rounds 0 &&
	test_expect_code 2 ocolos-loop --pid $$ --decay 1 &&
	test_expect_code 2 ocolos-loop --pid $$ --sampler pt &&
	test_expect_code 2 ocolos-loop --pid $$ --overhead 95 &&
	test_expect_code 2 ocolos-loop --pid $$ --exe /bin/sh &&
	test_expect_code 2 ocolos-loop --pid $$ --library libz --no-libraries &&
	test_expect_code 2 ocolos-loop --rollback -- true &&
	test_expect_code 2 ocolos-loop true &&
	ocolos-loop --help >help &&
	test_grep "^usage: ocolos-loop --pid PID" help
'

test_expect_success ATTACH,BOLT 'what cannot work is refused at the start' '
	spawn true &&
	wait "$spawned" &&
	test_refuses "there is no process" ocolos-loop --pid "$spawned" &&
	build_phases &&
	objcopy -R .eh_frame -R .eh_frame_hdr phases &&
	start_target ./phases &&
	test_refuses "cannot lay out .phases.: elfrecover: .*unwind" loop --dir no-relocs &&
	test_refuses "cannot run .absent.; correct --bolt" loop --bolt absent &&
	test_refuses "cannot run .unset.; correct --bolt" env LLVM_BOLT=unset ocolos-loop --pid "$target" &&
	mkdir alone &&
	cp "$TEST_BIN/ocolos-loop" alone &&
	test_refuses "cannot find perf2fdata" env PATH=/nowhere alone/ocolos-loop --pid "$target" &&
	test_refuses "cannot lay out" alone/ocolos-loop --pid "$target" --dir no-relocs
'

test_expect_success ATTACH,BOLT16 'an old BOLT is refused before any sampling' '
	start_target &&
	test_refuses "is BOLT 16, and swapping needs 19" \
		loop --dir old --bolt /usr/lib/llvm-16/bin/llvm-bolt &&
	test ! -s rounds
'

test_expect_success ATTACH,BOLT 'an unusable store is found before any sampling' '
	start_target &&
	mkdir -m 777 open-store &&
	test_refuses "unfit --store" loop --dir stores --store "$PWD/open-store" &&
	test ! -s rounds &&
	loop_until swapped --dir stores --store "$PWD/my-store" --ignore-seccomp --verbose 2>shown &&
	test_grep "ocolos-swap .*--ignore-seccomp .*layout.new" shown &&
	test_grep my-store "/proc/$target/maps"
'

test_expect_success ATTACH,BOLT "perf2fdata's failure is shown, even for an idle target" '
	mkdir mocked &&
	cp "$TEST_BIN/ocolos-loop" mocked &&
	write_script mocked/perf2fdata <<-\END &&
		echo "perf2fdata: the disk holds no samples, or anything else" >&2 && exit 1
	END
	start_target &&
	kill -USR2 "$target" &&
	test_refuses "the last round failed" mocked/ocolos-loop --pid "$target" --dir converting \
		--rounds 1 --duration 0.1 >rounds &&
	test_grep "^round 1: failed: perf2fdata: the disk holds no samples" rounds
'

test_expect_success ATTACH,BOLT 'a restarted loop resumes, and notices a rollback by hand' '
	start_target &&
	loop_until "generation 1" --dir resume &&
	loop_until "^round ([2-9]|[1-9][0-9]): .*steady" --dir resume &&
	ocolos-swap --pid "$target" --rollback &&
	loop --dir resume --rounds 1 &&
	test_grep "swapped|too few samples|too noisy" rounds &&
	test "$(active_generation)" -ge 1
'

test_expect_success ATTACH,BOLT 'a new process inherits the layout and the history, and a new build does not' '
	start_target &&
	kill -USR1 "$target" &&
	loop_until "generation 1" --dir inherit &&
	kill "$target" && wait_until is_gone "$target" &&
	start_target &&
	loop_until "generation [12]" --dir inherit 2>messages &&
	test_grep "runs the saved layout of .phases., as generation 1" messages &&
	test_grep second_work inherit/in-use.fdata &&
	kill "$target" && wait_until is_gone "$target" &&
	build_phases -Wl,--emit-relocs -DWELL_LAID_OUT &&
	start_target ./phases &&
	loop --dir inherit $NO_SWAP &&
	test_grep "^round 1:" rounds &&
	test ! -e inherit/history-1.fdata &&
	test ! -e inherit/phases.bolt
'

test_expect_success ATTACH,BOLT 'a second loop is refused, whatever its directory' '
	start_target &&
	start_loop --dir one --interval 600 --min-branches 4000000000 &&
	wait_until has_rounds 1 round &&
	test_refuses "already has an ocolos-loop" ocolos-loop --pid "$target" --dir two &&
	start_target &&
	test_refuses "another ocolos-loop is using" ocolos-loop --pid "$target" --dir one &&
	kill "$looper" && wait "$looper" &&
	test_refuses "still running; give another --dir" ocolos-loop --pid "$target" --dir one
'

test_expect_success ATTACH,BOLT 'two processes of one program get a default directory each' '
	start_target && first=$target && loop $NO_SWAP &&
	start_target && loop $NO_SWAP &&
	test_grep "^pid $first$" state/ocolos-loop/phases/state &&
	kill "$first" && wait_until is_gone "$first" &&
	loop $NO_SWAP &&
	test_grep "^round 2$" state/ocolos-loop/phases.2/state &&
	start_target && loop $NO_SWAP &&
	test_grep "^pid $target$" state/ocolos-loop/phases/state
'

test_expect_success ATTACH,BOLT 'the directory is private, and an unsafe one is refused' '
	start_target &&
	mkdir readable open full &&
	loop --dir readable $NO_SWAP &&
	test "$(stat -c %a readable)" = 700 &&
	chmod 777 open &&
	test_refuses "others can write to .*open" loop --dir open &&
	test_refuses "others can write to .*open" loop --dir open/below &&
	ln -s readable link &&
	test_refuses "is a symbolic link" loop --dir link &&
	test_refuses "is a symbolic link" loop --dir link/below &&
	: >full/thesis &&
	test_refuses "holds other files" loop --dir full &&
	test "$(ls -A open full readable/below 2>/dev/null | xargs)" = "full: thesis open:"
'

test_expect_success ATTACH,BOLT,ROOT "another user's directory is refused" '
	start_target &&
	install -d -o nobody -m 755 theirs &&
	test_refuses "belongs to another user" loop --dir theirs &&
	test_refuses "belongs to another user" loop --dir theirs/below
'

test_expect_success ATTACH,BOLT 'a state of another version, or a damaged one, is refused' '
	start_target &&
	loop --dir versioned $NO_SWAP &&
	cp versioned/state good &&
	sed "1s/1/2/" good >versioned/state &&
	test_refuses "has version 2, not 1" loop --dir versioned &&
	head -c -1 good >versioned/state &&
	test_refuses "damaged" loop --dir versioned &&
	echo Ohio >versioned/state &&
	test_refuses "not ocolos-loop.s" loop --dir versioned
'

test_expect_success ATTACH,BOLT 'a failing llvm-bolt leaves the target untouched, and the loop going' '
	write_bolt moody-bolt <<-END &&
		case \$(cat "$PWD/mood") in
		error) echo partial >layout.new; echo "BOLT-ERROR: no luck"; echo "#0 dump"; exit 1 ;;
		crash) kill -SEGV \$\$ ;;
		garbage) echo garbage >layout.new ;;
		*) exec "\$bolt" "\$@" ;;
		esac
	END
	set_mood() { echo "$1" >mood.new && mv mood.new mood; } &&
	start_target &&
	code_of_target >before &&
	set_mood error &&
	start_loop --dir moody --bolt ./moody-bolt &&
	wait_until has_rounds 1 "failed: llvm-bolt: BOLT-ERROR: no luck$" &&
	set_mood crash &&
	wait_until has_rounds 1 "failed: llvm-bolt died of signal 11" &&
	set_mood garbage &&
	wait_until has_rounds 1 "failed: ocolos-swap: " &&
	code_of_target >after &&
	test_cmp before after &&
	set_mood fine &&
	wait_until has_rounds 1 "swapped to generation 1" &&
	target_works
'

test_expect_success ATTACH,BOLT 'llvm-bolt runs at low priority, and a failed last round gives status 1' '
	write_bolt humble-bolt <<-\END &&
		read -r score </proc/self/oom_score_adj
		read -r _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ niceness _ </proc/self/stat
		echo "niceness $niceness, score $score" && exit 1
	END
	start_target &&
	test_refuses "the last round failed" ocolos-loop --pid "$target" --dir humble --rounds 1 \
		--duration 2 --overhead 20 --min-branches 1 --nice 19 --bolt ./humble-bolt >rounds &&
	test_grep "llvm-bolt: niceness 19, score 1000" rounds
'

test_expect_success ATTACH,BOLT 'llvm-bolt gives up its niceness if it starves' '
	write_bolt busy-bolt <<-\END &&
		until [ "$niceness" = 0 ]; do
			read -r _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ niceness _ </proc/self/stat
		done
		echo "got a CPU, score $(cat /proc/self/oom_score_adj)" && exit 1
	END
	cpu=$(sed -n "s/^Cpus_allowed_list:.*[^0-9]//p" /proc/self/status) &&
	start_target &&
	taskset -cp "$cpu" "$target" &&
	test_refuses "the last round failed" taskset -c "$cpu" ocolos-loop --pid "$target" \
		--dir starved --rounds 1 --duration 1 --overhead 20 --min-branches 1 --bolt ./busy-bolt >rounds &&
	test_grep "llvm-bolt: got a CPU, score 1000" rounds
'

test_expect_success ATTACH,BOLT 'the loop ends with its target, and takes its children along' '
	write_bolt slow-bolt <<-END &&
		sleep 600 &
		echo \$! >"$PWD/sleeper"
		wait
	END
	start_target &&
	start_loop --dir ending --bolt ./slow-bolt &&
	wait_until test -s sleeper &&
	kill "$target" &&
	wait "$looper" &&
	test_grep "the target has ended" rounds &&
	wait_until is_gone "$(cat sleeper)" &&

	start_target &&
	start_loop --dir ending --interval 600 --min-branches 4000000000 &&
	wait_until has_rounds 1 round &&
	kill "$target" &&
	wait "$looper" &&
	test_grep "the target has ended" messages
'

test_done
