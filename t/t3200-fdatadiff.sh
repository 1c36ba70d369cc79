#!/bin/sh
# fdatadiff.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

# figure NAME ARGUMENT...: one of the figures that fdatadiff prints.
figure() {
	name=$1
	shift
	fdatadiff "$@" | sed -n "s/^$name //p"
}

test_expect_success 'the overlap, and each function with its part of the difference' '
	cat >a <<-\EOF &&
	1 same 0 1 same 4 0 200000
	1 turned 0 1 turned 4 0 300000
	1 turned 0 1 turned 8 0 100000
	0 [unknown] 0 1 old\ one 0 0 400000
	4 same 0 4 table 0 900000
	EOF
	cat >b <<-\EOF &&
	boltedcollection
	1 same 0 1 same 4 9 400000
	1 turned 0 1 turned 4 0 100000
	1 turned 0 1 turned 8 0 700000
	0 [unknown] 0 1 old\ one 0 0 200000
	1 new 0 1 same 0 0 600000
	EOF
	cat >expect <<-\EOF &&
	overlap 0.4500
	function_overlap 0.7000
	counts 1000000 2000000
	changed 0.2500 0.4000 0.4000 turned
	changed 0.1500 0.0000 0.3000 new
	changed 0.1500 0.4000 0.1000 old\ one
	EOF
	fdatadiff a b >whole &&
	grep -v "^expected_overlap 0.99" whole | sort -k5,5 -s >actual &&
	sort -k5,5 -s expect | test_cmp - actual &&
	head -n 1 whole | test_grep "^overlap " - &&
	fdatadiff --top 1 a b | grep ^changed >actual &&
	grep turned expect | test_cmp - actual
'

test_expect_success 'the overlap depends on neither size nor order' '
	awk "{ \$NF *= 7; print }" a | sort -r | gzip >larger &&
	fdatadiff a - <larger >actual &&
	test_grep "^overlap 1.0000$" actual &&
	test_grep ! "^changed" actual &&
	test "$(figure overlap b a)" = 0.4500
'

test_expect_success 'no_lbr profiles are compared by their samples' '
	printf "%s\n" no_lbr "1 f 0 3" "1 f 4 1" >c &&
	printf "%s\n" "no_lbr cycles" "1 f 0 1" "1 g 0 1" >d &&
	test "$(figure overlap c d)" = 0.5000
'

# draw SEED COUNT SKEW: independent draws from a long-tailed distribution.
draw() {
	awk -v seed="$1" -v count="$2" -v skew="$3" 'BEGIN {
		srand(seed)
		while (count--)
			printf "1 f %x 1 f 0 0 1\n", 3000 * rand() ^ skew
	}'
}

test_expect_success 'noise alone gives the expected overlap, and a real change gives less' '
	draw 1 5000 4 >small && draw 2 20000 4 >large && draw 3 20000 2 >changed &&
	expected=$(figure expected_overlap small large) &&
	test_number "$expected" "<" 0.85 &&
	test_number "$(figure overlap small large)" ">" "$expected - 0.015" &&
	test_number "$(figure overlap small large)" "<" "$expected + 0.015" &&
	test_number "$(figure overlap small changed)" "<" "$(figure expected_overlap small changed) - 0.08"
'

test_expect_success 'two spellings of a local name need the binary' '
	echo "static int f(void) { return 0; } int main(void) { return f(); }" >app.c &&
	cc -Wl,--emit-relocs -o app app.c &&
	echo "1 main 4 1 f/1 0 0 1" >numbered &&
	echo "1 main 4 1 f/app.c/1 0 0 1" >filed &&
	test_refuses "may be one function.*--binary" fdatadiff numbered filed &&
	test "$(figure overlap --binary app numbered filed)" = 1.0000
'

test_expect_success 'profiles that cannot be compared are refused' '
	: >empty &&
	test_refuses "a and empty: the second profile has no branches" fdatadiff a empty &&
	test_refuses "cannot be compared with a no_lbr" fdatadiff a c &&
	head -c -3 a >cut &&
	test_refuses "cut:5: the file is cut short" fdatadiff cut a &&
	test_refuses "cannot open .absent" fdatadiff a absent &&
	test_refuses "not an fdata record" fdatadiff a "$TOP/t/perftext/entries.txt" &&
	test_refuses "No space left" fdatadiff a b >/dev/full
'

test_expect_success 'usage errors have status 2' '
	test_expect_code 2 fdatadiff a &&
	test_expect_code 2 fdatadiff a b c &&
	test_expect_code 2 fdatadiff - - &&
	test_expect_code 2 fdatadiff --top many a b
'

test_done
