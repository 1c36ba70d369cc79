#!/bin/sh
# What an address means: every source of mappings must give the same profile.
# shellcheck disable=SC2034 # the tests' bodies use them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# A pid above the kernel's usual limit, so that no live process answers for it.
nobody=4194000

samples() {
	grep -v PERF_RECORD "$1" | sed "s/^ *[0-9]* /$2 /"
}

mappings() {
	grep PERF_RECORD_MMAP2 "$1" | sed "s|.*MMAP2 [0-9/]*:|PERF_RECORD_MMAP2 $2/$2:|"
}

# shifted BYTES: moves every address of the text on standard input.
shifted() {
	perl -pe 's{(?<=\[)0x(\w+)(?=\()|(?<=[ /])0x(\w+)(?=/)}{sprintf "0x%x", hex($1 // $2) + '"$1"'}ge'
}

# gives TIMES [OPTION...]: standard input holds the BOLTed program's trace that many times.
gives() {
	times=$1
	shift
	cat >input &&
		perf2fdata --weight "$times" "$bolted/lbr32.txt" >expect &&
		lbrmap --bat "$bolted/app.bolt" "$@" <input | perf2fdata >actual &&
		test_cmp expect actual &&
		perf2fdata --binary "$bolted/app.bolt" "$@" <input >actual &&
		test_cmp expect actual
}

use() {
	original=$(program_fixture "$@") && bolted=$(bolt_fixture "$original" 22) &&
		trace=$bolted/lbr32.txt
}

test_expect_success BOLT22 'many processes, each at its own address' '
	use paths &&
	for pid in 1 2 3; do
		{ mappings "$trace" $pid && samples "$trace" $pid; } | shifted $((pid << 40)) >p$pid ||
			return 1
	done &&
	paste -d"\n" p1 p2 p3 | gives 3
'

test_expect_success BOLT22 'a child inherits mappings, a thread shares them, and exec ends them' '
	{
		mappings "$trace" $nobody &&
		echo "PERF_RECORD_FORK(4194001:4194001):($nobody:$nobody)" &&
		echo "PERF_RECORD_FORK(4194001:4194002):(4194001:4194001)" &&
		samples "$trace" 4194001 && samples "$trace" 4194002 &&
		echo "PERF_RECORD_COMM exec: sh:4194001/4194001" &&
		samples "$trace" 4194001 && samples "$trace" $nobody
	} | gives 3
'

test_expect_success BOLT22 'a later mapping overrides an earlier one' '
	{
		mappings "$trace" $nobody && samples "$trace" $nobody &&
		mappings "$trace" $nobody | sed "s|r-xp .*|r-xp /nowhere/libother.so|" &&
		samples "$trace" $nobody
	} | gives 1
'

test_expect_success BOLT22 'a tid needs no task record' '
	{ mappings "$trace" $nobody && samples "$trace" 4194007; } | gives 1
'

test_expect_success BOLT22 'anonymous code at the addresses of BOLT, beside the original' '
	{
		mappings "$trace" $nobody |
			sed "1s|r-xp .*|r-xp $original/app|; 2s|@ [0-9a-fx]* \(.*\)r-xp .*|@ 0 \1r-xp //anon|" &&
		samples "$trace" $nobody
	} | gives 1
'

test_expect_success BOLT22 'files of another host are known by name, by build-id, or under --symfs' '
	sed "s|r-xp /.*/|r-xp /nowhere/|" "$trace" | gives 1 &&
	id=$(readelf -n "$bolted/app.bolt" 2>/dev/null | sed -n "s/.*Build ID: //p") &&
	sed "s|00:00 .*app.bolt|<$id>]: r-xp /nowhere/server (deleted)|" "$trace" | gives 1 &&
	mkdir copies && cp "$bolted/app.bolt" copies/server &&
	sed "s|r-xp .*app.bolt|r-xp /nowhere/server|" "$trace" | gives 1 --symfs copies
'

test_expect_success BOLT22 'a saved maps file' '
	perl -ne "/\[0x(\w+)\(0x(\w+)\) @ (\w+) .*r-xp (.*)/ and
		printf qq(%s-%x r-xp %08x fe:01 7    %s\r\n), \$1, hex(\$1) + hex(\$2), hex \$3, \$4" "$trace" |
		sed 2q >maps &&
	samples "$trace" $nobody | gives 1 --maps maps
'

test_expect_success BOLT22 'the maps of a live process, though its executable was replaced' '
	cp "$bolted/app.bolt" server &&
	spawn ./server 4000000000 && test_when_finished "kill $spawned" &&
	wait_until grep -q libc "/proc/$spawned/maps" && wait_until grep -q server "/proc/$spawned/maps" &&
	kill -STOP $spawned && test_when_finished "kill -CONT $spawned" &&
	live=$(sed -n "/r-xp.*server/ { s/-.*//p; q; }" "/proc/$spawned/maps") &&
	traced=$(sed -n "1s/.*\[\(0x[0-9a-f]*\)(.*/\1/p" "$trace") &&
	samples "$trace" $spawned | shifted $((0x$live - traced)) >live.txt &&
	gives 1 <live.txt &&
	rm server && cp "$original/app" server &&
	gives 1 <live.txt
'

test_expect_success BOLT22 'a fixed-address program needs no mapping, in either layout' '
	use paths nopie &&
	samples "$trace" $nobody | gives 1 &&
	samples "$original/deep.txt" $nobody | lbrmap --bat "$bolted/app.bolt" >actual &&
	test_number "$(agreement -e "$bolted/app.bolt" "$bolted/deep.txt" actual)" ">=" 0.995
'

test_expect_success BOLT22 'another program at the same addresses is left out' '
	{
		mappings "$trace" 4194001 | sed "s|r-xp .*|r-xp /bin/sh|" && samples "$trace" 4194001 &&
		mappings "$trace" $nobody && samples "$trace" $nobody
	} | gives 1
'

test_expect_success BOLT22 'only a mapping says which layout of a file rewritten in place ran' '
	use objects nopie norelocs &&
	samples "$trace" $nobody >bare &&
	test_refuses "rewritten in place, so only a mapping" lbrmap --bat "$bolted/app.bolt" bare &&
	perf2fdata "$trace" >expect &&
	perf2fdata --binary "$bolted/app.bolt" bare >actual && test_cmp expect actual
'

test_done
