#!/bin/sh
# Reading perf.data: its forms, the order of its records, and what can be wrong with it.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# script FILE [FIELDS]: stock perf's text of a recording.
script() {
	perf script -i "$1" -G -F "${2:-pid,ip,brstack}" --show-mmap-events --show-task-events
}

# reads_as_perf_does FILE [FIELDS]: the same records in the same order, and samples among them.
reads_as_perf_does() {
	script "$@" >text && perftext-dump text >expect && test_grep ^sample expect &&
		perftext-dump "$1" >records && grep -v -e ^build-id -e ^lost records >actual &&
		test_cmp expect actual
}

# poke FILE OFFSET HEX
poke() {
	perl -e 'open my $f, "+<:raw", $ARGV[0] or die; seek $f, $ARGV[1], 0;
		print $f pack "H*", $ARGV[2]' "$@"
}

# record FILE OPTION...: real samples of a shell's two children.
record() {
	file=$1
	shift
	perf record -N -F 5000 "$@" -o "$file" -- sh -c "./app 20000 >one & ./app 20000 >two; wait"
}

test_expect_success 'setup: real traced branches' '
	original=$(program_fixture paths) && cp "$original/app" . &&
	head -n 3000 "$original/lbr32.txt" >trace &&
	perftext-dump trace >trace.records &&
	perf2fdata trace >trace.fdata &&
	write-perf-data -r 100 -o trace.data trace
'

for form in '-r 100' '-p -r 100' '-f -r 7' '-f -p -c 64' '-r 0'; do
	test_expect_success PERF "stock perf reads the same from a file written with $form" '
		write-perf-data $form -o written trace &&
		reads_as_perf_does written && test_cmp trace.records actual &&
		perf2fdata written >direct && test_cmp trace.fdata direct
	'
done

test_expect_success BOLT22,PERF 'perf2bolt makes the same profile of the same file' '
	write-perf-data -o deep.data "$original/deep.txt" &&
	/usr/lib/llvm-22/bin/perf2bolt "$original/app" -p deep.data -o stock >log 2>&1 &&
	perf2fdata deep.data >direct &&
	test_number "$(agreement stock direct)" ">=" 0.999
'

test_expect_success BOLT22 'lbrmap writes the same text from either form' '
	bolted=$(bolt_fixture "$original" 22) &&
	head -n 3000 "$bolted/lbr32.txt" >bolted.txt && write-perf-data -o bolted.data bolted.txt &&
	lbrmap --bat "$bolted/app.bolt" bolted.txt >expect &&
	lbrmap --bat "$bolted/app.bolt" bolted.data >actual &&
	test_grep 0x expect && cmp expect actual
'

test_expect_success 'records may be compressed in either form, and cut anywhere by it' '
	for form in "-z 1" "-z 2" "-p -z 1 -r 0" "-f -p -z 2 -r 33"; do
		write-perf-data $form -o written trace && perftext-dump written >actual &&
		test_cmp trace.records actual || return 1
	done
'

test_expect_success 'a recording may come through a pipe, gzip or zstd' '
	cat trace.data | perf2fdata >actual && test_cmp trace.fdata actual &&
	gzip -1 <trace.data >trace.gz && perf2fdata trace.gz >actual && test_cmp trace.fdata actual &&
	write-perf-data -p trace | zstd | perf2fdata >actual && test_cmp trace.fdata actual &&
	test_refuses "trace.gz: cannot keep a copy in .nowhere.*TMPDIR" \
		env TMPDIR=nowhere perf2fdata trace.gz
'

test_expect_success 'setup: a round of 100 MB whose mappings come last' '
	{ cat trace && for _ in $(seq 45); do grep -v PERF_RECORD trace; done; } >long &&
	perftext-dump --copy long | cksum >long.sum &&
	write-perf-data -r 0 -o long.data long && test "$(wc -c <long.data)" -gt 100000000
'

test_expect_success 'a round too large for memory is put in order, from a file or a pipe' '
	TMPDIR=nowhere perftext-dump --copy long.data | cksum >actual && test_cmp long.sum actual &&
	write-perf-data -p -r 0 long | perftext-dump --copy | cksum >actual && test_cmp long.sum actual
'

test_expect_success NO_SANITIZER 'memory does not grow with such a round' '
	perftext-dump --count long >expect &&
	(ulimit -d 50000 && perftext-dump --count long.data) >actual && test_cmp expect actual
'
rm -f long long.data

for options in '-e cpu-clock:u' '-e cpu-clock:u -z' '-e cpu-clock:u -g --buildid-mmap' \
	'-e cpu-clock:u,task-clock:u -d --sample-cpu --switch-events' \
	'-e cpu-clock:u,task-clock/call-graph=dwarf,stack-size=64/u'; do
	test_expect_success PERF "a real recording with $options gives the bytes of its text" '
		record real $options && reads_as_perf_does real pid,event,ip &&
		perf2fdata --binary app text >expect && test_grep "^no_lbr cpu-clock:u" expect &&
		perf2fdata --binary app real >actual && test_cmp expect actual
	'
done

test_expect_success PERF 'so does one in pipe mode, and one of a group that its leader samples' '
	record - -e cpu-clock:u,task-clock:u >piped && reads_as_perf_does piped pid,event,ip &&
	record - -e cpu-clock:u -z >piped && reads_as_perf_does piped pid,event,ip &&
	perf record -N -i -e "{cpu-clock,task-clock}:uS" -o group ./app 20000 >one &&
	reads_as_perf_does group pid,event,ip
'

test_expect_success PERF 'so does what perf inject has rewritten' '
	record - -e cpu-clock:u | perf inject -b >injected && reads_as_perf_does injected pid,event,ip &&
	test_grep "^build-id .*/app>" records &&
	record real -e cpu-clock:u && perf inject -b -i real -o injected &&
	reads_as_perf_does injected pid,event,ip
'

test_expect_success 'the formats of tracepoints, which follow their record, are passed over' '
	write-perf-data -p -o piped trace &&
	{ head -c 16 piped && perl -e "print pack(q(LSSL), 66, 0, 12, 200_000), q(x) x 200_000" &&
		tail -c +17 piped; } >written &&
	perftext-dump written >actual && test_cmp trace.records actual
'

test_expect_success BOLT22,PERF 'perf2bolt makes the same profile of a real recording' '
	record real -e cpu-clock:u &&
	/usr/lib/llvm-22/bin/perf2bolt app -ba -p real -o stock >log 2>&1 &&
	perf2fdata --binary app real >direct &&
	test_number "$(agreement stock direct)" ">=" 0.99
'

test_expect_success PERF 'the build-ids at the end of a file are read first, even through a pipe' '
	record real -e cpu-clock:u &&
	id=$(readelf -n app | sed -n "s/.*Build ID: //p") &&
	cat real | perftext-dump | sed "/^build-id/!q" >ids &&
	test_grep "^build-id id=$id path=<$PWD/app>" ids
'

test_expect_success 'lost records are reported' '
	write-perf-data -l 1234 -o lossy trace && perf2fdata lossy >actual 2>err &&
	test_cmp trace.fdata actual && test_grep "1234" err && test_grep lost err
'

test_expect_success PERF 'a file cut anywhere is called truncated, and the output is untouched' '
	size=$(wc -c <real) && echo before >out &&
	for kept in 8 50 104 200 $((size / 2)) $((size - 1)); do
		head -c "$kept" real >cut &&
		test_refuses "cut: the recording is truncated" perf2fdata --binary app -o out cut || return 1
	done &&
	test "$(cat out)" = before
'

test_expect_success 'so is a pipe that ends inside a record' '
	write-perf-data -p -o piped trace && head -c -11 piped >cut &&
	test_refuses "cut: the recording is truncated in the record at byte" perf2fdata cut
'

test_expect_success 'a file whose writer never finished says so' '
	cp trace.data unfinished && poke unfinished 48 0000000000000000 &&
	test_refuses "unfinished: the recording is unfinished.*SIGINT" perf2fdata unfinished
'

test_expect_success 'damage is refused, never skipped' '
	start=$(od -An -tu8 -j40 -N8 trace.data) &&
	cp trace.data bad && poke bad $((start + 6)) 0000 &&
	test_refuses "bad: the recording is damaged near byte $((start))" perf2fdata bad &&
	cp trace.data bad && poke bad $((start + 40)) ffffffffffffff7f &&
	test_refuses "bad: a sample record is damaged" perf2fdata bad &&
	write-perf-data -z 1 -o bad trace && poke bad $((start + 8)) 00 &&
	test_refuses "bad: the recording is damaged near byte" perf2fdata bad &&
	write-perf-data -f -o bad trace && poke bad $(($(od -An -tu8 -j40 -N8 bad) + 8)) 07 &&
	test_refuses "bad: a record has the id 7" perf2fdata bad
'

test_expect_success 'what only perf can read is refused with the command that reads it' '
	write-perf-data -a -o traced trace &&
	test_refuses "traced: this is a hardware trace.*perf inject --itrace" perf2fdata traced &&
	printf 2ELIFREP >swapped && test_refuses "big-endian.*perf script" perf2fdata swapped &&
	cp trace.data threads && poke threads 75 01 &&
	test_refuses "perf record --threads.*perf script" perf2fdata threads
'

test_done
