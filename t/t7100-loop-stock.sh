#!/bin/sh
# ocolos-loop on stripped files and libraries, and the first round's haste.
# shellcheck disable=SC2034
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"
QUICKLY=$AMPLY

busy_child() {
	for child in $(children_of "$target"); do
		[ "$(cat "/proc/$child/comm")" != busy ] || echo "$child"
	done
}

test_expect_success ATTACH,BOLT 'a stripped file is recovered once, even if it was deleted' '
	build_phases -s -pie -fPIE &&
	start_target ./phases &&
	rm phases &&
	loop_until "generation 1" --dir stock --verbose 2>first &&
	test_grep elfrecover first &&
	loop_until steady --dir stock --verbose 2>second &&
	test_grep ! elfrecover second &&
	target_works &&
	kill "$target" &&
	start_target stock/phases.bolt
'

test_expect_success ATTACH,BOLT 'a layout whose pointers were guessed is not offered as a program' '
	build_phases -s -no-pie -fno-pie &&
	start_target ./phases &&
	loop_until "generation 1" --dir guessed &&
	test ! -e guessed/phases.bolt &&
	test -s guessed/phases.layout &&
	test ! -x guessed/phases.layout &&
	target_works
'

test_expect_success ATTACH,BOLT 'nor is one in which BOLT moved code that a table describes' '
	cat >listed.h <<-\EOF &&
		#define LISTED(name) __attribute__((noipa)) int name(int x) { \
			__asm__ volatile("nop; 1: nop; .pushsection places, \"aw\"; .quad 1b; .popsection"); \
			return x + 1; }
	EOF
	{ echo "#include \"listed.h\"" && seq -f "LISTED(f%g)" 0 200 &&
		echo "int main(void) { for (;;) f0(0); }"; } >listed.c &&
	gcc -O2 -Wl,--emit-relocs -o listed listed.c &&
	spawn ./listed && target=$spawned && test_when_finished "kill $target" &&
	wait_until grep -q libc "/proc/$target/maps" &&
	loop_until "generation 1" --dir tabled &&
	test ! -e tabled/listed.bolt && test -s tabled/listed.layout
'

test_expect_success ATTACH,BOLT 'a hot library is laid out, unless the options say otherwise' '
	copy_workers &&
	start_service bin/client &&
	target=$(busy_child) &&
	loop --dir libraries --rounds 1 --no-libraries &&
	test_grep ! libwork rounds &&
	loop --dir libraries --rounds 1 --library libother 2>err &&
	test_grep "no process maps a library called .libother." err &&
	test_grep ! libwork rounds &&
	is_original "$target" &&

	start_loop --dir libraries &&
	wait_until has_rounds 1 "^round [0-9]*: [0-9]* branches: too few.*; libwork.so: .* swapped" &&
	wait_until has_rounds 1 "libwork.so: .*steady" &&
	stop_loop &&
	ls libraries/builds >builds &&
	test "$(cut -d- -f1 builds)" = libwork.so &&
	is_swapped "$target" &&
	target_works &&

	ocolos-loop --pid "$target" --rollback &&
	is_original "$target" &&
	loop --dir libraries --rounds 1 --library libwork &&
	is_swapped "$target"
'

test_expect_success ATTACH,BOLT 'the C library, the loader and the vDSO stay, however hot' '
	cat >system.c <<-\EOF &&
		#include <dlfcn.h>
		#include <stdio.h>
		#include <time.h>
		int main(void) {
			for (char text[64];;) {
				snprintf(text, sizeof text, "%g", 0.1);
				dlsym(RTLD_DEFAULT, "puts");
				for (int i = 0; i < 40; i++)
					time(NULL);
			}
		}
	EOF
	gcc -D_GNU_SOURCE -o system system.c &&
	spawn ./system && target=$spawned && test_when_finished "kill $target" &&
	wait_until grep -q libc "/proc/$target/maps" &&
	loop --dry-run --duration 3 &&
	test_grep "%  libc.so.6: is not laid out" rounds &&
	test_grep "%  ld-.*: is not laid out" rounds &&
	test_grep "%  .vdso.: is not laid out" rounds &&
	loop --dir system-libraries --rounds 1 --min-branches 4000000000 &&
	test ! -e system-libraries/builds
'

# The seconds of sampling that ./shown asks for.
sampling_time() {
	sed -n 's/.*lbrsample --duration \([0-9.]*\).*/\1/p' shown | awk '{ s += $1 } END { print s }'
}

test_expect_success ATTACH,BOLT 'the first round ends when its profile is good enough' '
	start_target &&
	ocolos-loop --pid "$target" --dir hasty --rounds 1 --overhead 20 --verbose >rounds 2>shown &&
	test_grep swapped rounds &&
	test_number "$(sampling_time)" "<=" 15
'

test_expect_success ATTACH,BOLT 'unless --duration is given' '
	start_target &&
	loop --dir patient --rounds 1 --duration 7 --overhead 20 --verbose 2>shown &&
	test_number "$(sampling_time)" == 7
'

test_expect_success ATTACH,BOLT '--bolt-option reaches llvm-bolt' '
	start_target &&
	loop_until swapped --dir options --bolt-option -print-cache-metrics &&
	test_grep "cache metrics" options/llvm-bolt.log
'

test_expect_success ATTACH,BOLT 'functions that a sparse first profile missed are picked up' '
	start_target &&
	loop_until swapped --dir sparse &&
	test_grep ! second_work sparse/in-use.fdata &&
	kill -USR1 "$target" &&
	loop_until swapped --dir sparse --drift 1 --decay 0.99 --duration 2 &&
	test_grep second_work sparse/in-use.fdata
'

# add_rare_functions FIRST LAST: to the history, with one branch each.
add_rare_functions() {
	seq "$@" | sed 's/.*/1 rare_& 0 1 rare_& 1 0 16/' >>rare/history-1.fdata
}

test_expect_success ATTACH,BOLT 'so are many that have next to no branches, but not a few' '
	start_target &&
	loop_until swapped --dir rare &&
	fdatamerge -o rare/in-use.fdata --weight 0.1 rare/in-use.fdata &&
	add_rare_functions 1 3 && loop_until steady --dir rare --drift 1 --decay 0.99 &&
	test_grep ! rare_ rare/in-use.fdata &&
	add_rare_functions 4 11 && loop_until swapped --dir rare --drift 1 --decay 0.99 &&
	test_grep rare_11 rare/in-use.fdata
'

test_done
