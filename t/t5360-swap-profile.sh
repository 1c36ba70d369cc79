#!/bin/sh
# A profile of a swapped process must serve llvm-bolt as well as one of the original.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"
. "$TOP/t/swap-lib.sh"

test_lazy_prereq GDB 'gdb is not installed' 'command -v gdb'

# count WORD: the number before WORD in lbrmap's summary.
count() {
	sed -n "s/.* \\([0-9][0-9]*\\) $1.*/\\1/p" summary
}

user_ticks() {
	sed 's/.*) //' "/proc/$pid/stat" | cut -d' ' -f12
}

has_run_until() {
	test "$(user_ticks)" -ge "$1"
}

# ran_for TICKS: waits until the target has used that much more CPU time.
ran_for() {
	wait_until has_run_until $(($(user_ticks) + $1))
}

# Turns ./samples into ./profile, with under 0.1% of them lost on the way.
convert() {
	lbrmap --bat "$app/c2" samples 2>summary >mapped && cat summary &&
		perf2fdata -o profile mapped 2>err && cat err && test_grep ! 'warning|dropped' err &&
		test_number "$(count translated)" '>' "$(($(count samples) / 3))" &&
		test_number "$(($(count split) * 1000))" '<' "$(count samples)"
}

# BOLT ignores one object of any profile: [unknown], which stands for the libraries.
bolt_accepts_profile() {
	bolt_with "$app/app" 22 profile next && cat next.log &&
		test_grep ' [0-9]{3} out of .* have non-empty execution profile' next.log &&
		test_grep ! 'stale|invalid|mismatch|for ([2-9]|[0-9]{2,}) objects' next.log
}

test_expect_success ATTACH,BOLT19,BOLT22,PERF 'perf samples, across a swap, fit the original' '
	start_sqlite gcc pie 22 19 && swap "$app/c1" && mkfifo control done &&
	spawn perf record -q -N -e cpu-clock:u -F 10000 -p "$pid" -o perf.data \
		--control fifo:control,done &&
	echo ping >control && read -r answer <done && recorder=$spawned &&
	ran_for 30 && swap "$app/c2" && ran_for 30 && echo stop >control && wait "$recorder" &&
	perf report -i perf.data --stdio --sort dso,symbol >named &&
	test_grep "app.gen1.so .* sqlite3VdbeExec" named &&
	test_grep "app.gen2.so .* sqlite3VdbeExec" named &&
	perf script -i perf.data -F pid,ip --show-mmap-events >samples &&
	convert && test_grep "^no_lbr" profile && bolt_accepts_profile && finish_sqlite
'

test_expect_success ATTACH,BOLT19,BOLT22 'so do those of lbrsample, with no trace of the entry jumps' '
	start_sqlite gcc pie 22 19 && swap "$app/c1" && swap "$app/c2" && swap --status &&
	lbrsample --overhead 50 --depth 256 --branches 150000 --pid "$pid" >samples &&
	convert && bolt_accepts_profile &&

	# The samples hold entry jumps: branches from the start of a function into the generation.
	base=0x$(sed -n "/\/app$/{s/-.*//p;q}" "/proc/$pid/maps") &&
	entry=0x$(nm "$app/app" | awk "\$3 == \"pcache1Fetch\" { print \$1 }") &&
	test_grep "^moved pcache1Fetch/1" report &&
	grep -q " $(printf %#x $((base + entry)))/" samples &&
	test_grep " 1 pcache1Fetch/1 0 [0-9]+ [0-9]+$" profile &&
	test_grep ! "^1 pcache1Fetch/1 0 " profile &&
	test -z "$(awk "\$2 == \$5 && \$3 == \"0\" && \$6 == \"0\"" profile)" && finish_sqlite
'

test_expect_success ATTACH,BOLT22,GDB 'gdb names the functions of a generation and unwinds through them' '
	start_hazards many && swap "$layouts/c1" &&
	gdb -nx -batch -p "$pid" -ex "thread 2" -ex backtrace >backtrace 2>&1 7>&- &&
	test_grep "in hazard_rest(.cold)? \(\) from .*/app.gen1.so" backtrace &&
	test_grep "^#3 .*clone" backtrace && finish_target
'

test_done
