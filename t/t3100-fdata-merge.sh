#!/bin/sh
# fdatamerge on fdata files: sums, weights, headers, names and refusals.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

# profile NAME LINE...
profile() {
	name=$1
	shift
	printf '%s\n' "$@" >"$name"
}

# merges_to_expect ARGUMENT...
merges_to_expect() {
	fdatamerge "$@" >actual && test_cmp expect actual
}

test_expect_success 'counts and mispredicts add up, in the order of names and offsets' '
	profile a "1 main 10 1 f 0 1 5" "1 main 9 1 main 10 0 4294967296" "1 f 4 0 [unknown] 0 0 1" &&
	profile b "2 main 10 2 f 0 2 7" "1 main 9 1 main 10 0 4294967296" "0 [unknown] 0 1 f 0 0 3" \
		"1 main 010 1 f 0 0 1" "1 idle 0 1 idle 4 0 0" &&
	profile expect "0 [unknown] 0 1 f 0 0 3" "1 f 4 0 [unknown] 0 0 1" \
		"1 main 9 1 main 10 0 8589934592" "1 main 10 1 f 0 3 13" &&
	merges_to_expect a b
'

test_expect_success 'gzip, CRLF, a byte-order mark, empty lines and comments are accepted' '
	{ printf "\357\273\277# from db17\n\n" && cat a && echo; } | sed "s/\$/\r/" | gzip >a.gz &&
	merges_to_expect a.gz - <b
'

test_expect_success 'a sum may reach 2^63 - 1 and no further' '
	profile a "1 f 0 1 g 0 0 9223372036854775806" &&
	profile b "1 e 0 1 g 0 0 1" "1 f 0 1 g 0 0 1" &&
	profile expect "1 e 0 1 g 0 0 1" "1 f 0 1 g 0 0 9223372036854775807" &&
	merges_to_expect a b &&
	test_refuses "b:2: a count overflows.*--weight" fdatamerge a b b &&
	test_refuses "a:1: a count overflows" fdatamerge --weight 1000000 a &&
	profile a "1 f 0 1 g 0 9223372036854775808 1" &&
	test_refuses "a:1: a count overflows" fdatamerge a &&
	profile a "1 f 0 1 g 0 0 18446744073709551616" &&
	test_refuses "a:1: " fdatamerge a
'

test_expect_success 'weighted sums are exact and are rounded once' '
	profile a "1 f 0 1 g 0 10 1000000000000000001" "1 f 4 1 g 0 0 4" "1 f 8 1 g 0 0 1" &&
	profile expect "1 f 0 1 g 0 2 200000000000000000" "1 f 4 1 g 0 0 1" &&
	merges_to_expect --weight 0.1 a --weight 0.1 a
'

test_expect_success 'memory records come after all branches' '
	profile a "1 z 0 1 z 4 0 1" "4 a 8 4 table/1 10 2" "1 b 0 1 b 4 0 1" &&
	profile b "5 a 8 5 table/1 10 3" "4 a 8 3 [unknown] 7ffc0 1" &&
	profile expect "1 b 0 1 b 4 0 1" "1 z 0 1 z 4 0 1" "4 a 8 3 [unknown] 7ffc0 1" \
		"4 a 8 4 table/1 10 5" &&
	merges_to_expect b a
'

test_expect_success 'escaped names are compared by what they mean' '
	cat >a <<-\EOF &&
	1 a\ b 0 1 c\\ 0 0 1
	1 \a\ b 0 1 c\\ 0 0 2
	1 a\\\ 1 0 1 c\\ 0 0 4
	EOF
	cat >expect <<-\EOF &&
	1 a\ b 0 1 c\\ 0 0 3
	1 a\\\ 1 0 1 c\\ 0 0 4
	EOF
	merges_to_expect a
'

test_expect_success 'boltedcollection is kept if any file has it' '
	profile a "1 f 0 1 g 0 0 1" &&
	profile b boltedcollection "1 f 0 1 g 0 0 1" &&
	profile expect boltedcollection "1 f 0 1 g 0 0 2" &&
	merges_to_expect a b &&
	cat a b | merges_to_expect
'

test_expect_success 'no_lbr comes first, with the events of every file' '
	profile plain boltedcollection "no_lbr instructions" "1 f 4 1" "4 f 4 4 table 0 1" &&
	profile b "no_lbr instructions cycles:u" "1 f 4 20" "1 e 0 3" &&
	profile expect "no_lbr cycles:u instructions" boltedcollection "1 e 0 3" "1 f 4 21" \
		"4 f 4 4 table 0 1" &&
	merges_to_expect plain b
'

test_expect_success 'branch and no_lbr profiles do not mix, in either order' '
	test_refuses "plain:2: branch and no_lbr" fdatamerge a plain &&
	test_refuses "a:1: branch and no_lbr" fdatamerge plain a
'

test_expect_success 'a file cut at any byte of a line is refused, and the output is untouched' '
	profile a "1 main 10 1 f 0 1 5" "1 main 1f 1 g 20 3 45" &&
	echo before >out &&
	for missing in $(seq 21); do
		head -c -"$missing" a >cut &&
		test_refuses "cut:2: the file is cut short" fdatamerge -o out cut || return 1
	done &&
	head -c 11 a >cut &&
	test_refuses "cut:1: the file is cut short" fdatamerge -o out cut &&
	test "$(cat out)" = before
'

test_expect_success 'a bad line is refused by its number' '
	for line in "1 f 0 1 g 0 0" "1 f 0 1 g 0 0 1 1" "1 f 0 1 g 0 0 -1" "1 f 0x1 1 g 0 0 1" \
		"6 f 0 1 g 0 0 1" "1 f 0 4 g 0 0 1" "4 f 0 1 g 0 1" "1 f 0 1" "1 f 0 1 g 0 0 1.5"; do
		profile bad "1 f 0 1 g 0 0 1" "$line" "1 f 0 1 g 0 0 1" &&
		test_refuses "bad:2: " fdatamerge bad || return 1
	done
'

test_expect_success 'a profile under a title is refused, not taken for samples' '
	profile titled "Profile of db17" "1 f 0 1 g 0 0 1" &&
	test_refuses "titled:1: this is not an fdata record" fdatamerge titled &&
	printf "no_lbr cyc\0les\n1 f 0 1\n" >bad &&
	test_refuses "bad:1: .*control character" fdatamerge bad &&
	printf "1 f\0g 0 1 g 0 0 1\n" >bad &&
	test_refuses "bad: the name .f. goes on with a zero byte" fdatamerge bad
'

test_expect_success 'a profile with no records is refused' '
	profile a boltedcollection &&
	test_refuses "no records" fdatamerge a
'

test_expect_success 'setup: three static functions of one name, two in files of one name' '
	mkdir x y &&
	number=0 &&
	for file in one.c x/two.c y/two.c; do
		number=$((number + 1)) &&
		echo "static int f(void) { return $number; } int g$number(void) { return f(); }" >$file ||
			return 1
	done &&
	echo "int g1(void), g2(void), g3(void); int main(void) { return g1() + g2() + g3(); }" >main.c &&
	cc -Wl,--emit-relocs -o app main.c one.c x/two.c y/two.c &&
	profile numbered "1 f/1 0 1 f/1 4 0 1" "1 f/2 0 1 f/2 4 0 2" "1 f/3 0 1 f/3 4 0 3" &&
	profile filed boltedcollection "1 f/one.c/1 0 1 f/one.c/1 4 0 10" \
		"1 f/two.c/1 0 1 f/two.c/1 4 0 20" "1 f/two.c/2 0 1 f/two.c/2 4 0 30"
'

test_expect_success 'the binary brings local names to one spelling' '
	profile expect boltedcollection "1 f/1 0 1 f/1 4 0 11" "1 f/2 0 1 f/2 4 0 22" "1 f/3 0 1 f/3 4 0 33" &&
	merges_to_expect --binary app numbered filed 2>err &&
	test_grep "may have given .f/two.c/1. the profile of its namesake" err &&
	test_grep ! one.c err
'

test_expect_success 'without the binary, two spellings of a name are refused' '
	test_refuses "may be one function.*--binary" fdatamerge numbered filed &&
	profile other "1 h/1 0 1 h/1 4 0 1" &&
	cat filed other >expect &&
	merges_to_expect other filed
'

# random_profile SEED: long enough for a second thread to read it.
random_profile() {
	awk -v seed="$1" '
		function place() {
			return sprintf("1 function_with_a_long_name_%d/1 %x", rand() * 12, rand() * 8)
		}
		BEGIN {
			srand(seed)
			for (line = 0; line < 12000; line++)
				printf "%s %s %d %d\n", place(), place(), rand() * 9, 1 + rand() * 1e6
		}'
}

test_expect_success 'random profiles add up as awk adds them' '
	for seed in 1 2 3 4; do random_profile $seed >p$seed || return 1; done &&
	fdatamerge p1 p2 p3 p4 >all &&
	awk "{ key = \$1 FS \$2 FS \$3 FS \$4 FS \$5 FS \$6; missed[key] += \$7; taken[key] += \$8 }
		END { for (key in taken) print key, missed[key], taken[key] }" p1 p2 p3 p4 | sort >expect &&
	sort all >actual &&
	test_cmp expect actual
'

test_expect_success 'the short way for plain lines reads what the full parser reads' '
	awk "BEGIN {
		srand(5)
		names = split(\"f,f0,f\\\\ 0,f\\\\\\\\,g\303\251,[unknown],\\\\f\", name, \",\")
		for (line = 0; line < 9000; line++) {
			for (place = 0; place < 2; place++)
				printf rand() < 0.95 ? \"%d %s %x \" : \"%d %s %X \", rand() * 2.1,
					name[1 + int(rand() ^ 3 * names)], 2 ^ (rand() * 31) - 1
			printf \"%d %d\\n\", 10 ^ (rand() * 9) - 1, 10 ^ (rand() * 9)
		}
	}" >mixed &&
	sed "s/\$/ /" mixed | fdatamerge >expect && test_grep "f. 0 " expect &&
	merges_to_expect mixed
'

test_expect_success 'merging is associative, and free of the order of files and lines' '
	cp all expect &&
	merges_to_expect p3 p1 p4 p2 &&
	sort -r p1 p2 p3 p4 | merges_to_expect &&
	fdatamerge -o left p4 p1 &&
	fdatamerge -o right p2 p3 &&
	merges_to_expect right left &&
	fdatamerge p1 | fdatamerge - p2 | fdatamerge p3 - | merges_to_expect - p4
'

test_expect_success 'weighted merging is free of the order too' '
	fdatamerge --weight 0.3 p1 --weight 0.7 p2 --weight 1.1 p3 >expect &&
	merges_to_expect --weight 1.1 p3 --weight 0.3 p1 --weight 0.7 p2
'

test_expect_success 'many files, which two threads share, give the same headers and failures' '
	profile a "no_lbr cycles:" "1 f 0 1" &&
	profile b boltedcollection "no_lbr instructions:" "1 g 4 2" &&
	cat a a a b | fdatamerge >expect &&
	merges_to_expect a a a b &&
	test_refuses "p1:1: branch and no_lbr" fdatamerge a a p1 p2 &&
	{ cat p4 && echo "1 f 0"; } >bad &&
	test_refuses "bad:12001: " fdatamerge p1 p2 p3 bad &&
	profile most "1 f 0 1 f 4 0 9223372036854775807" &&
	test_refuses "a count overflows" fdatamerge most p1 p2 most
'

test_expect_success 'a failure late in a long file names its line' '
	{ cat p1 && echo "1 f 0" && cat p2; } >bad &&
	test_refuses "bad:12001: " fdatamerge bad &&
	{ cat p1 && yes "1 f 0 1 f 4 0 9223372036854775807"; } |
		test_refuses "standard input:12002: a count overflows" fdatamerge
'

for release in 16 19 22; do
	test_expect_success "BOLT$release" "llvm-bolt $release reads a merged profile to its end" '
		profile a "4 main 0 3 [unknown] 10 1" "0 [unknown] 0 1 f/one.c/1 0 0 5" &&
		profile b boltedcollection "0 [unknown] 0 1 f/1 0 0 2" &&
		fdatamerge --binary app -o merged a b &&
		"/usr/lib/llvm-$release/bin/llvm-bolt" app -data merged -o app.bolt -print-cfg \
			-print-only=f/1 >log 2>&1 &&
		test_grep "Exec Count *: 7$" log &&
		test_grep ! "invalid profile data" log
	'
done

test_done
