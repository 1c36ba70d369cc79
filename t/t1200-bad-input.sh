#!/bin/sh
# Each bad input gets its cause and its cure, a failure status, and an untouched output file.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# keeps_output PATTERN COMMAND...: the command, which writes to dir/out, is refused.
keeps_output() {
	rm -rf dir && mkdir dir && echo precious >dir/out &&
		test_refuses "$@" &&
		test "$(cat dir/out)" = precious && test "$(ls -A dir)" = out
}

all_refuse() {
	test_refuses "$1" batdump --symbols "$2" && pair_is_refused "$@"
}

pair_is_refused() {
	pattern=$1 file=$2
	shift 2
	keeps_output "$pattern" batrev "$@" --embed dir/out "$file" &&
		test_refuses "$pattern" lbrmap "$@" --bat "$file" "$samples" &&
		keeps_output "$pattern" perf2fdata "$@" --binary "$file" -o dir/out "$samples"
}

id_of() {
	readelf -n "$1" 2>/dev/null | sed -n 's/.*Build ID: //p'
}

test_expect_success BOLT22 'setup' '
	original=$(program_fixture paths) && app=$original/app samples=$original/lbr32.txt &&
	bolted=$(bolt_fixture "$original" 22)/app.bolt
'

test_expect_success BOLT22 'a file that is missing, empty or not ELF' '
	all_refuse "cannot open .absent.: No such file" absent &&
	: >empty && all_refuse "empty: not an ELF file; " empty &&
	all_refuse "not an ELF file; " "$samples" &&
	mkfifo fifo && all_refuse "fifo: not a regular file; " fifo
'

test_expect_success BOLT22 'a file that is cut short' '
	for size in 20 200 20000 $(($(wc -c <"$bolted") - 1)); do
		head -c $size "$bolted" >cut && all_refuse "cut: .*cut short.*; " cut || return 1
	done
'

test_expect_success BOLT22 'a file for another machine' '
	cp "$bolted" arm && printf "\267" | dd of=arm bs=1 seek=18 conv=notrunc &&
	all_refuse "arm: built for another machine; " arm
'

test_expect_success BOLT22 'a stripped original' '
	strip -o stripped "$app" &&
	pair_is_refused "stripped: stripped of its symbol table; use the unstripped" "$bolted" \
		--orig stripped &&
	keeps_output "stripped of its symbol table" perf2fdata --binary stripped -o dir/out "$samples"
'

test_expect_success BOLT22 'no BAT' '
	/usr/lib/llvm-22/bin/llvm-bolt "$app" -o nobat >log 2>&1 &&
	all_refuse "nobat: no BAT .*again with --enable-bat" nobat &&
	test_refuses "no BAT .*name the output of llvm-bolt" lbrmap --bat "$app" "$samples"
'

test_expect_success BOLT22 'a wrong original, with both build-ids' '
	other=$(program_fixture objects)/app &&
	pair_is_refused "$(id_of "$bolted").*was not made from.*$(id_of "$other").*; name" "$bolted" \
		--orig "$other" &&
	pair_is_refused "was not made from" "$bolted" --orig "$other" --ignore-build-id &&
	pair_is_refused "already BOLTed; " "$bolted" --orig "$bolted"
'

test_expect_success BOLT22 '--ignore-build-id takes the same code under another id' '
	cp "$app" relabelled && patch_section relabelled .note.gnu.build-id 16 0123 &&
	test_refuses "was not made from" batrev --orig relabelled "$bolted" &&
	lbrmap --bat "$bolted" "$samples" | perf2fdata >expect &&
	lbrmap --ignore-build-id --orig relabelled --bat "$bolted" "$samples" |
		perf2fdata --ignore-build-id >actual &&
	test_cmp expect actual
'

test_expect_success BOLT22 'with no build-ids, the code is compared' '
	bare=$(program_fixture paths -Wl,--build-id=none) && bare_bolted=$(bolt_fixture "$bare" 22) &&
	test -z "$(id_of "$bare/app")" &&
	lbrmap --bat "$bare_bolted/app.bolt" "$bare/deep.txt" | perf2fdata >actual &&
	test_number "$(agreement "$bare_bolted/stock.fdata" actual)" ">=" 0.99 &&
	gcc -Os -Wl,--build-id=none -o rebuilt "$TOP"/t/fixtures/paths/*.c "$TOP"/t/fixtures/paths/*/*.c &&
	pair_is_refused "was not made from rebuilt: their code differs" "$bare_bolted/app.bolt" \
		--orig rebuilt
'

test_expect_success BOLT22 'a PIE with no mapping to be had' '
	grep -v PERF_RECORD "$samples" | sed "s/^ *[0-9]* /4194000 /" >unmapped &&
	test_refuses "position independent.*--show-mmap-events" lbrmap --bat "$bolted" unmapped >out &&
	keeps_output "position independent.*--maps" perf2fdata --binary "$app" -o dir/out unmapped &&
	keeps_output "name it with --binary" perf2fdata -o dir/out unmapped
'

test_expect_success BOLT22 'no sample inside the binary' '
	test_refuses "no sample lies inside the program: .*$(id_of "$other").*$(id_of "$bolted")" \
		lbrmap --bat "$bolted" "${other%/*}/lbr32.txt" >out &&
	keeps_output "no sample lies inside" perf2fdata -o dir/out out &&
	{ grep PERF_RECORD "$samples" && echo "$(awk "{ print \$1; exit }" "$samples") 7f00 0x7f10/0x7f00/P/-/-/0"; } \
		>elsewhere &&
	keeps_output "no sample lies inside .*app .of 1.; record" perf2fdata -o dir/out elsewhere &&
	keeps_output "standard input holds no samples.*; check" perf2fdata -o dir/out </dev/null &&
	echo "not a profile" >prose &&
	keeps_output "prose holds no samples and is not fdata; " perf2fdata -o dir/out prose
'

test_expect_success BOLT22 'an empty file among profiles is named' '
	echo "1 main 0 1 main 8 0 5" >good.fdata && : >empty.fdata &&
	keeps_output "empty.fdata holds no samples" fdatamerge -o dir/out empty.fdata &&
	fdatamerge good.fdata empty.fdata >actual 2>err && test_cmp good.fdata actual &&
	test_grep "warning: empty.fdata holds no samples" err &&
	fdatamerge good.fdata good.fdata good.fdata empty.fdata >actual 2>err &&
	test_grep " 15$" actual && test_grep "warning: empty.fdata holds no samples" err
'

test_expect_success BOLT22 'one input of another program among good ones' '
	perf2fdata --binary "$app" "$samples" "${other%/*}/lbr32.txt" >actual 2>err &&
	test_grep "1 inputs have no sample inside the program, the first being ${other%/*}" err &&
	perf2fdata "$samples" >expect && test_cmp expect actual &&
	keeps_output "come from both .*; choose one with --binary" \
		perf2fdata -o dir/out "$samples" "${other%/*}/lbr32.txt"
'

test_expect_success BOLT22,BOLT19 'samples of one BOLTing, read against another that took its path' '
	reversed=$(bolt_fixture "$original" 19 -reorder-blocks=reverse) &&
	sed "s|r-xp /.*app.bolt|r-xp $bolted|" "$reversed/lbr32.txt" >swapped &&
	keeps_output "branches do not fit the code.*; use the very files" perf2fdata -o dir/out swapped
'

test_expect_success BOLT22 'a BOLTed file that ran under the name of its original, on another host' '
	sed "s|r-xp /.*app.bolt|r-xp /nowhere/app|" "${bolted%/*}/lbr32.txt" >renamed &&
	keeps_output "/nowhere/app, which was another file.*--symfs" \
		perf2fdata --binary "$app" -o dir/out renamed
'

test_expect_success BOLT22 'a generation that is gone' '
	sed "2s|r-xp .*|r-xp /nowhere/app.gen1.so|" "${bolted%/*}/lbr32.txt" >lost &&
	keeps_output "/nowhere/app.gen1.so, which cannot be read; .*--symfs" perf2fdata -o dir/out lost
'

test_expect_success BOLT22 'branch samples with ip-only ones' '
	sed "s/ 0x[0-9a-f]*\/.*//" "$samples" >ips &&
	keeps_output "no_lbr" perf2fdata -o dir/out "$samples" ips &&
	keeps_output "no_lbr" perf2fdata --pre-aggregated -o dir/out "$samples" ips
'

test_expect_success BOLT22 'a full disk' '
	test_refuses "No space left.*; free some space" perf2fdata -o /dev/full "$samples" &&
	test_refuses "No space left" lbrmap --bat "$bolted" "$samples" >/dev/full &&
	test_refuses "No space left" batdump "$bolted" >/dev/full &&
	keeps_output "File too large; free" prlimit --fsize=1000 perf2fdata -o dir/out "$samples" &&
	keeps_output "File too large; free" prlimit --fsize=1000 batrev --embed dir/out "$bolted"
'

test_expect_success BOLT22 'an output that is replaced keeps its mode and its links' '
	echo old >target && chmod 640 target && ln -s target link &&
	perf2fdata -o link "$samples" &&
	test -L link && test "$(stat -c %a target)" = 640 && test_grep "^1 main " target
'

test_done
