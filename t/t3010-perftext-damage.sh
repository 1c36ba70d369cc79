#!/bin/sh
# Damaged perf text is skipped and counted, and never half used.
# shellcheck disable=SC2034 # the tests' bodies use them
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

stack='0x401a2c/0x401b00/P/-/-/17  0x401900/0x401a10/M/-/-/3/COND/-  0x401800/0x401810/P/-/-/120 '
files='0x401a2c (/srv/my app)/0x401b00 (/srv/app)/P/-/-/17//-  0x4019 (/srv/app)/0x4018 (/a)/M/-/-/3//- '

# sample FORMAT N: the text in $sample, for pid 424N and ip 55d0a140110N.
sample() {
	sample=$(printf '%b.' "$1" | sed "s/PID/424$2/g; s/IP/55d0a140110$2/g")
	sample=${sample%.}
}

# cuts FORMAT: cut the middle one of three samples everywhere, and then the first of two.
cuts() {
	sample "$1" 1 && first=$sample &&
		sample "$1" 2 && second=$sample &&
		sample "$1" 3 &&
		perftext-cuts "$first" "$second" "$sample" &&
		perftext-cuts "" "$second" "$sample"
}

test_expect_success 'pid, ip and stack, cut at every byte' '
	cuts "   PID      IP $stack\n" &&
	cuts "PID IP $stack\n"
'

test_expect_success 'pid and stack, where the cycles could pass for a pid' '
	cuts "   PID  $stack\n"
'

test_expect_success 'pid, tid and ip' '
	cuts "   PID/PID         IP\n" &&
	cuts " PID      IP\n"
'

test_expect_success 'default fields, with and without a stack' '
	fields="       io pool 3    PID [003]  8123.004512:     100003 cycles:u:      IP emit+0x8 (/srv/app)" &&
	cuts "$fields\n" &&
	cuts "$fields $files\n"
'

test_expect_success 'call chains, with and without a stack' '
	cuts "   PID \n\t    IP\n\t          401c55\n $stack\n" &&
	cuts "app  PID  8123.004512: cycles:u: \n\t    IP emit+0x8 (/srv/app)\n\t          401c55 main+0x5 (/srv/app)\n\n"
'

test_expect_success 'a number that no pid can be is not taken for one' '
	printf "%s\n" "    4194304 $stack" "    1000401108 $stack" >text &&
	perftext-dump text >out &&
	test_grep "^sample pid=4194304 " out &&
	test_grep ! pid=1000401108 out
'

test_expect_success 'a mapping' '
	sample "   PID      IP $stack\n" 1 &&
	perftext-cuts "$sample" "   4242 PERF_RECORD_MMAP2 4242/4242: [0x401000(0x5000) @ 0x1000 fe:01 917 38110]: r-xp /srv/app
" "$sample"
'

test_expect_success 'the halves of a line count once, and the first is named' '
	cat >text <<-EOF &&
	   4241            401b08 $stack
	   4242            401b08 0x401a2c/0x401b00/P/-/-/1Warning:
	Processed 9000 events and lost 3 chunks!

	7  0x401900/0x401a10/M/-/-/3
	   4243            401b08 $stack
	EOF
	printf "%s\n" "2 samples, 6 branches" "damaged 1 from line 2" >expect &&
	perftext-dump --count text >actual &&
	test_cmp expect actual
'

test_expect_success 'each kind of bad line is counted and takes no neighbour with it' '
	good=" 4242            401b08 $stack" &&
	printf "%s\n" "2 samples, 6 branches" "damaged 1 from line 2" >expect &&
	while IFS= read -r bad; do
		printf "%s\n%b\n%s\n" "$good" "$bad" "$good" >text &&
		perftext-dump --count text >actual &&
		test_cmp expect actual || return 1
	done <<-EOF
	 4242            401b08 0x401zzz/0x401b00/P/-/-/7  $stack
	 4242            401b08 $stack 0x401a2c/0x401b00
	 4242            401b08 $stack 0x401a2c/0x401b00/Q/-/-/7
	 4242            401b08 $stack 0x401a2c/0x401b00/P/-/-/
	 4242            401b08 $stack 0x401a2c/0x/P/-/-/7
	 4242            401b08 $stack 0x11112222333344445/0x401b00/P/-/-/7
	 4242            401b08 $stack 0x401b00/0x11112222333344445/P/-/-/7
	 4242            401b08 $stack and more
	 4242            401b08 0x401a2c/0x401b00/P/-/-/7\\0000  $stack
	 4242            401b08 0x401a2c(/srv/app)/0x401b00(/srv $files
	 4242            40zz08
	 4242            401b08 0x401a
	99999999999            401b08 $stack
	$good$good
	PERF_RECORD_MMAP2 4242/4242: [0x401000(0x5000) @ 0x1000
	PERF_RECORD_MMAP2 4242/4242: [0x401000(0x5000) @ 0 <00112233445566778899aabbccddeeff0011223344>]: r-xp /a
	PERF_RECORD_FORK(4242:4250):(42
	PERF_RECORD_COMM exec: app
	1 main 10 1 f 0 1 5
	EOF
'

test_expect_success 'a whole last line needs no newline' '
	printf " 4242            401b08 %s\n 4242            401b08 %s" "$stack" "$stack" >text &&
	echo "2 samples, 6 branches" >expect &&
	perftext-dump --count text >actual &&
	test_cmp expect actual
'

test_expect_success 'a last line that is cut between two entries is counted' '
	printf " 4242            401b08 %s\n 4242            401b08 0x1/0x2/P/-/-/0 " "$stack" >text &&
	printf "%s\n" "1 samples, 3 branches" "damaged 1 from line 2" >expect &&
	perftext-dump --count text >actual &&
	test_cmp expect actual
'

test_done
