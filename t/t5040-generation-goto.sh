#!/bin/sh
# Functions with computed goto move if their labels serve for nothing but jumps.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/fixtures-generation.sh"

# build COMPILER [OPTION...]
build() {
	"$@" "$TOP/t/fixtures/interpreter.c" -o app -Wl,--emit-relocs,--export-dynamic
}

only_the_provable_moves() {
	printf 'computed-goto stays_%s\n' comparing showing storing writing >expect &&
		obstacles "$1" | grep -E 'stays|moves' | sort | test_cmp expect -
}

# follows ORIGINAL: the one frame runs in whichever layout was swapped in last.
follows() {
	start_target ./app && ask sum && sum=${answer#old } &&
		swap --orig "$1" app.bolt && answers sum "new $sum" &&
		swap --rollback && answers sum "old $sum" &&
		swap --orig "$1" app.bolt && answers sum "new $sum" && finish_target
}

for toolchain in 'gcc -O2' 'gcc -O0' 'gcc -Os -fcf-protection' 'gcc -O2 -fno-pie -no-pie' \
	'clang -O2 -fuse-ld=lld' 'clang -O2 -fno-pie -no-pie'; do
	test_expect_success CLANG,LLD,BOLT22,ATTACH "a frame that never returns moves: $toolchain" '
		build $toolchain &&
		only_the_provable_moves app &&
		bolt_all 22 app app.bolt --bolt-release 22 &&
		follows app
	'
done

for options in -pie '-fno-pie -no-pie -Wl,-z,noseparate-code'; do
	test_expect_success BOLT22,ATTACH "the same in a stripped program: $options" '
		build gcc -O2 $options &&
		as_shipped app &&
		bolt_all 22 app.orig app.bolt --bolt-release 22 &&
		follows app.orig
	'
done

test_expect_success BOLT19,ATTACH 'BOLT 19 moves it in a non-PIE' '
	build gcc -O2 -fno-pie -no-pie &&
	bolt_all 19 app app.bolt &&
	follows app
'

is_skipped() {
	start_target ./app && ask sum && before=$answer && swap app.bolt && answers sum "$before" &&
		swap --status && test_grep "^left computed-goto moves$" report && finish_target
}

test_expect_success BOLT19,ATTACH 'in a PIE it is skipped unless BOLT is known to cope' '
	build gcc -O2 &&
	bolt_all 19 app app.bolt &&
	is_skipped
'

test_expect_success BOLT22,ATTACH 'no BOLT copes with packed relocations' '
	build gcc -O2 -Wl,-z,pack-relative-relocs &&
	bolt_all 22 app app.bolt --bolt-release 22 &&
	is_skipped
'

test_expect_success BOLT22,ATTACH 'a label that was stored still equals the one in the table' '
	build gcc -O2 &&
	bolt_all 22 app app.bolt --bolt-release 22 &&
	start_target ./app stays_storing &&
	ask sum &&
	before=$answer &&
	swap app.bolt &&
	answers sum "$before" &&
	finish_target
'

test_done
