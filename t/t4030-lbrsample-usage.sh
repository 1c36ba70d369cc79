#!/bin/sh
# How lbrsample starts, stops and refuses.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/sample-lib.sh"

build_i386() {
	printf '.globl _start\n_start: jmp _start\n' | as --32 -o "$1.o" && ld -m elf_i386 "$1.o" -o "$1"
}
test_optional_prereq I386 'the kernel runs no 32-bit programs' '
	build_i386 i386 && { timeout 0.1 ./i386; test $? -eq 124; }'

test_expect_success 'usage errors' '
	for options in "" "--pid 1 true" "--pid 0" "--pid x" "--overhead 0 true" "--overhead 100 true" \
		"--depth 1 true" "--duration -1 true" "--branches 0 true" "--nonsense true" \
		"--children" "--unit a --children" "--unit a --exe b" "--cgroup a true" "--unit a/b"; do
		test_expect_code 2 lbrsample $options 2>err && test_grep "^usage: " err || return 1
	done &&
	lbrsample --help | grep -q -e --overhead && lbrsample --version | grep -q ^lbrsample
'

test_expect_success ATTACH 'the executable is named first, and samples are no deeper than asked' '
	start_sampled library && sample --depth 32 --branches 1000 &&
	head -n 1 samples | grep "PERF_RECORD_MMAP2 $pid/$pid: .* r-xp $app/app\$" &&
	test "$(awk "/\/-\// && NF > most { most = NF } END { print most - 2 }" samples)" -eq 32 &&
	test_grep "^lbrsample: $(grep -o /-/-/-/ samples | wc -l) branches in $(count_samples) " summary &&
	test_grep "bursts ended: [0-9]+ at full depth" summary
'

test_expect_success ATTACH 'a pipeline needs nothing but the pid, and ends with the target' '
	start_sampled library && rm -f samples &&
	spawn sh -c "exec 7>&-; lbrsample --pid $pid | tee samples | perf2fdata -o p.fdata" &&
	pipeline=$spawned && wait_until has_call_of after_library &&
	finish_target && wait "$pipeline" && test_grep " 1 after_library/1 0 0 [1-9]" p.fdata
'

# Runs a pipeline as a terminal's foreground job would run: in a group of its own, with SIGINT on.
start_job() {
	spawn perl -e 'setpgrp; $SIG{INT} = "DEFAULT"; exec "bash", "-c", "trap : INT; @ARGV"' \
		"$1" 7>&- 8<&-
}

test_expect_success ATTACH 'an interrupt to the whole pipeline still gives a profile' '
	start_sampled library && rm -f p.fdata samples &&
	start_job "lbrsample --overhead 30 --pid $pid | tee -i samples | perf2fdata -o p.fdata" &&
	wait_until has_samples 30 && wait_until has_call_of after_library &&
	kill -INT "-$spawned" && wait "$spawned" &&
	test_grep " 1 after_library/1 0 0 [1-9]" p.fdata
'

for signal in INT TERM; do
	test_expect_success ATTACH "SIG$signal ends it cleanly" '
		start_sampled library && start_sampling && wait_until has_samples 3 &&
		stop_sampling "$signal" && test_grep " in $(count_samples) samples" summary &&
		finish_target
	'
done

cpu_ms() {
	awk -v hertz="$(getconf CLK_TCK)" '{ print int(($14 + $15) * 1000 / hertz) }' "/proc/$pid/stat"
}

# Each stop costs at least 0.05 ms, and the last hold may overdraw the budget.
test_expect_success ATTACH 'the time held is counted, and stays within --overhead' '
	start_sampled library && before=$(cpu_ms) && sample --overhead 5 --branches 100000 &&
	used=$(($(cpu_ms) - before)) &&
	sed -n "s/.*for \(.*\) ms (.*), \(.*\) ms at most.*/\1 \2/p" summary >held &&
	read -r held longest <held && elapsed=$(sed -n "s/.* over \(.*\) s/\1/p" summary) &&
	test_number "$held" ">=" "0.05 * $(count_samples)" && test_number "$longest" "<" "$held" &&
	test_number "$held" "<=" "$longest + 50 * ($elapsed + 0.05)" &&
	test_number "$held" "<=" "$longest + 0.05 * ($used + $held + 20)" && finish_target
'

test_expect_success ATTACH 'a command keeps its input, and its output stays out of the samples' '
	echo words | lbrsample -- cat >out 2>err && test_grep ! words out && test_grep "^words\$" err &&
	echo words | lbrsample -o file cat >out && test_grep "^words\$" out && test -f file
'

test_expect_success ATTACH 'a command is followed through exec, and outlives the sampling' '
	app=$(sampled_fixture sampled) && rm -f samples && mkfifo input &&
	spawn sh -c "exec lbrsample --overhead 30 --depth 64 -- \"\$@\" <input >samples 2>summary" sh \
		sh -c "until test -e go; do :; done; exec \"\$0\" library" "$app/app" &&
	sampler=$spawned && exec 7>input && test_when_finished "exec 7>&-; : >go" &&
	wait_until has_samples 1 && : >go && wait_until grep -q "MMAP2.*/app\$" samples &&
	wait_for_more 2 && stop_sampling &&
	grep -A 1 "PERF_RECORD_COMM exec: app:" samples | grep "MMAP2.*/app\$" &&
	test_grep "still running" summary && exec 7>&- && wait_until grep -qx ok summary
'

test_expect_success ATTACH 'a command that fails, or cannot be run' '
	test_refuses "exited with status 3" lbrsample -- sh -c "exit 3" &&
	test_refuses "ended by a signal" lbrsample -- sh -c "kill \$\$" &&
	test_refuses "cannot run .absent.: No such file" lbrsample -o none -- absent && ! test -e none
'

test_expect_success ATTACH 'a full disk' '
	start_sampled library &&
	test_refuses "No space left" lbrsample --overhead 50 --pid "$pid" -o /dev/full && finish_target
'

test_expect_success 'no such process' '
	test_refuses "no running process has pid 2147483647" lbrsample --pid 2147483647
'

test_expect_success ATTACH,STRACE 'a process that is already traced' '
	start_sampled late && spawn strace -o /dev/null -p "$pid" 7>&- 8<&- &&
	wait_until grep -q "^TracerPid:.$spawned" "/proc/$pid/status" &&
	test_refuses "already traced by strace \(pid $spawned\)" lbrsample --pid "$pid"
'

test_expect_success ATTACH,I386 'a 32-bit program' '
	build_i386 i386 && spawn ./i386 && test_when_finished "kill $spawned" &&
	wait_until grep -q "^Name:.i386" "/proc/$spawned/status" &&
	test_refuses "not an x86-64 program" lbrsample --pid "$spawned"
'

test_expect_success ROOT,ATTACH 'an ordinary user may sample their own command, and not another user' '
	start_sampled late && mkdir -m 755 public &&
	install -m 755 "$(command -v lbrsample)" "$app/app" public/ &&
	test_refuses "no permission to trace process $pid: it belongs to user 0" \
		$AS_NOBODY public/lbrsample --pid "$pid" &&
	mkfifo open && exec 6<>open && test_when_finished "exec 6>&-" &&
	$AS_NOBODY public/lbrsample --overhead 50 --branches 2000 -- public/app library \
		<open >samples 6>&- 7>&- && has_samples 1
'

test_expect_success ROOT,ATTACH 'their own running process too, where Yama allows it' '
	start_target $AS_NOBODY public/app library &&
	if grep -qs "[1-3]" /proc/sys/kernel/yama/ptrace_scope; then
		test_refuses "ptrace_scope is [1-3]" $AS_NOBODY public/lbrsample --pid "$pid"
	else
		$AS_NOBODY public/lbrsample --overhead 50 --branches 2000 --pid "$pid" >samples &&
		has_samples 1
	fi
'

test_expect_success ROOT,ATTACH 'a refusal of their own process names the Yama setting' '
	install -m 711 public/app public/unreadable &&
	start_target $AS_NOBODY sh -c "exec public/unreadable late" &&
	test_refuses "no permission.*kernel.yama.ptrace_scope" \
		$AS_NOBODY public/lbrsample --pid "$pid"
'

test_expect_success ATTACH 'an executable that was replaced keeps its own build-id' '
	cp "$app/app" copy && start_target ./copy library && rm copy && cp /bin/sh copy &&
	sample --branches 100 &&
	id=$(readelf -n "$app/app" | sed -n "s/.*Build ID: //p") &&
	test_grep "<$id>.*/copy \(deleted\)\$" samples
'

test_done
