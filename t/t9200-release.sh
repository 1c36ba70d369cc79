#!/bin/sh
# What release 0.1.0 wrote, and the processes that it swapped, in today's hands.
# shellcheck disable=SC2034,SC2154
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"
. "$TOP/t/loop-lib.sh"

RELEASE=3639242
test_optional_prereq HISTORY "not a git checkout that holds commit $RELEASE" \
	'git -C "$TOP" cat-file -e "$RELEASE^{commit}"'

build_release() {
	git -C "$TOP" archive "$1" | tar -xf - &&
		env -u MAKEFLAGS -u BUILD -u BIN make -s CFLAGS=-O0 all
}

# released TOOL ARGUMENT...
released() (
	tools=$(fixture release t/t9200-release.sh build_release "$RELEASE")/bin &&
		PATH=$tools:$PATH && test "$(command -v "$1")" = "$tools/$1" && "$@"
)

# same_output COMMAND...
same_output() {
	released "$@" >expect && "$@" >actual && test -s expect && cmp expect actual
}

# The code of the target's executable, as it is in memory.
text_of_target() {
	code_of_target | tail -n 1
}

for program in paths objects 'objects clang nopie' sqlite; do
	test_expect_success HISTORY,BOLT22,CLANG "$program: the filters write the same bytes" '
		original=$(program_fixture $program) && bolted=$(bolt_fixture "$original" 22) &&
		cat "$original/lbr32.txt" "$bolted/deep.txt" >mixed &&
		same_output batdump "$bolted/app.bolt" &&
		same_output batrev "$bolted/app.bolt" &&
		same_output lbrmap --bat "$bolted/app.bolt" mixed &&
		same_output lbrmap --bat "$bolted/app.bolt" --to orig mixed &&
		same_output perf2fdata --binary "$bolted/app.bolt" mixed &&
		same_output perf2fdata --binary "$original/app" "$original/deep.txt" &&
		cp actual ours &&
		same_output fdatamerge ours --weight 0.5 "$bolted/stock.fdata" &&
		same_output fdatadiff ours "$bolted/stock.fdata"
	'
done

test_expect_success HISTORY,BOLT22 'its embedded original opens' '
	original=$(program_fixture paths) && bolted=$(bolt_fixture "$original" 22) &&
	cp "$original/app" lost &&
	/usr/lib/llvm-22/bin/llvm-bolt lost -o plain --enable-bat $BOLT_LAYOUT \
		-data "$bolted/stock.fdata" >log 2>&1 &&
	released batrev plain >expect && released batrev --embed embedded plain &&
	rm lost && test_refuses "cannot find the original" batrev plain &&
	batrev embedded >actual && test_cmp expect actual
'

for kind in pie no-pie static; do
	test_expect_success "HISTORY,ATTACH,BOLT$(variant_unless "$kind" pie)" \
		"$kind: a process that it swapped is sampled, swapped and rolled back" '
		rm -rf kept && build_phases -Wl,--emit-relocs "-$kind" && start_target ./phases &&
		text_of_target >untouched &&
		released ocolos-loop --pid "$target" $QUICKLY --duration 2 --dir kept --rounds 1 >rounds &&
		test_grep "^round 1: .* swapped to generation 1" rounds &&
		test "$(active_generation)" -eq 1 &&

		lbrsample --pid "$target" --overhead 20 --branches 20000 >samples &&
		test_grep "phases.gen1.so" samples &&
		same_output perf2fdata --binary phases samples && test_grep "first_work" actual &&

		cp kept/phases.bolt first.bolt &&
		loop --dir kept --rounds 1 --duration 2 --drift 0.5 &&
		test_grep "^round 2: .* drift .*: steady, no swap" rounds &&
		loop --dir kept --rounds 1 --duration 1 --always-swap --bolt-option=-reorder-blocks=reverse &&
		test_grep "^round 3: .* swapped to generation 2" rounds && target_works &&

		ocolos-swap --pid "$target" first.bolt && target_works &&
		ocolos-swap --pid "$target" --rollback && target_works &&
		text_of_target >restored && test_cmp untouched restored
	'
done

test_done
