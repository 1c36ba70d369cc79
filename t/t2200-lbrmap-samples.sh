#!/bin/sh
# What becomes of single samples, and properties that hold for all.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# path: the text's branches, one a line, oldest first.
path() {
	perl -ne 'print "$_\n" for reverse m{(0x\w+/0x\w+)/}g'
}

# edit PERL: runs PERL on each sample of the original's trace, with its entries in @e.
edit() {
	perl -lpe 'next if /PERF_RECORD/; ($pid, $ip, @e) = split; '"$1"'; $_ = "$pid $ip @e"' \
		"$original/lbr32.txt"
}

forth() {
	lbrmap --bat "$bolted/app.bolt" "$@"
}

test_expect_success BOLT22 'setup' '
	original=$(program_fixture paths) && bolted=$(bolt_fixture "$original" 22) &&
	forth "$original/lbr32.txt" >clean 2>summary &&
	count=$(grep -vc PERF_RECORD "$original/lbr32.txt") &&
	test_grep "^lbrmap: $count samples: [1-9][0-9]* translated, [0-9]+ passed through, 0 split, " summary &&
	head -n 1 clean >first && test_grep "PERF_RECORD_MMAP2 .* $bolted/app.bolt$" first
'

for seed in 1 2 3; do
	test_expect_success BOLT22 "to BOLTed and back is the same path, and the true one (seed $seed)" '
		trace -d 100000 -o old.txt "$original/app" 30 $seed >output &&
		trace -d 100000 -o new.txt "$bolted/app.bolt" 30 $seed >output &&
		forth old.txt >there && forth --to orig there >back &&
		path <old.txt >expect && path <back >actual && test_cmp expect actual &&
		test "$(agreement -e "$bolted/app.bolt" new.txt there)" = 1.00000
	'
done

test_expect_success BOLT22 'samples already in the wanted layout pass through' '
	forth "$bolted/lbr32.txt" 2>err | path >actual && path <"$bolted/lbr32.txt" >expect &&
	test_cmp expect actual && test_grep " 0 translated" err
'

test_expect_success BOLT22 'splitting the input between any samples changes no count' '
	cat "$original/lbr32.txt" "$bolted/lbr32.txt" >whole && perf2fdata whole >expect &&
	grep PERF_RECORD whole >header &&
	for seed in 1 2 3; do
		rm -f part.* &&
		perl -ne "BEGIN { srand $seed } open STDOUT, q(>), q(part.) . (100 + \$n++)
			if \$. == 1 || rand() < 0.001; print" whole &&
		perf2fdata part.* >actual && test_cmp expect actual &&
		for part in part.*; do
			cat header "$part" | perf2fdata -o "$part.fdata" || return 1
		done &&
		fdatamerge part.*.fdata >actual && test_cmp expect actual || return 1
	done
'

test_expect_success BOLT22 'a mispredict flag survives where its branch does' '
	edit "s{/P/}{/M/} for @e" >missed && forth missed >out &&
	forth --to orig "$bolted/lbr32.txt" | path | sort -u >taken &&
	test_grep "/M/" out && test_grep "[0-9a-f]/-/-/-/" out && test_grep ! "/P/" out &&
	perf2fdata out >profile &&
	awk "\$2 == \"main\" && \$5 == \"one_round/1\" { calls++; if (\$7 != \$8) exit 1 } END { exit !calls }" profile &&
	awk "\$7 > \$8 { exit 1 }" profile
'

test_expect_success BOLT22 'an interrupt in the middle of a sample changes nothing' '
	edit "splice @e, 9, 0, qw(0xffffffff81000a40/0x109123/P/-/-/0 0x109123/0xffffffff81000000/P/-/-/0)" |
		forth >actual &&
	test_cmp clean actual
'

test_expect_success BOLT22 'a newest entry that is reported twice counts once' '
	edit "(\$from, \$to) = map hex, split q(/), \$e[0]; unshift @e, \$e[0] if \$to > \$from && \$to < 0x200000" |
		forth >actual &&
	test_cmp clean actual
'

test_expect_success BOLT22 'lost entries split a sample, and no range is invented' '
	edit "splice @e, 11, 3" | forth >out 2>err &&
	test_grep "^lbrmap: [1-9][0-9]* split where the branches do not fit" err &&
	forth out >again 2>err && test_grep " 0 split" err &&
	edit "splice @e, 11, 3" >holed && forth --to orig holed >mended &&
	perf2bolt-text "$original/app" holed stock.fdata >log 2>&1 &&
	test_grep "mismatching disassembled function contents: [1-9]" log &&
	perf2bolt-text "$original/app" mended stock.fdata >log 2>&1 &&
	test_grep "mismatching disassembled function contents: 0 " log
'

test_expect_success BOLT22 'ip-only samples are looked up, and the summary says how to do better' '
	edit "@e = ()" >ips && forth ips >out 2>err &&
	test_grep "no branch stacks.*-j any,u.*lbrsample" err &&
	perf2fdata ips >expect && test_grep "^no_lbr" expect &&
	perf2fdata out >actual &&
	test_number "$(agreement expect actual)" ">=" 0.95
'

test_expect_success BOLT22 'it streams' '
	mkfifo pipe && exec 8<>pipe && test_when_finished "exec 8>&-" &&
	spawn sh -c "exec lbrmap --bat \"\$0\" pipe >streamed 8>&-" "$bolted/app.bolt" &&
	head -n 8 "$original/lbr32.txt" >&8 &&
	wait_until grep -q /P/ streamed
'

test_expect_success BOLT22 'Ctrl-C lets a filter finish what the sampler wrote' '
	perf2fdata "$original/lbr32.txt" >expect &&
	perl -e "\$SIG{INT} = q(DEFAULT);
		my \$pid = open my \$pipe, q(|-), qw(perf2fdata -o actual) or die;
		my @lines = <>;
		print \$pipe @lines; \$pipe->flush;
		kill INT => \$pid;
		close \$pipe or die" "$original/lbr32.txt" &&
	test_cmp expect actual
'

test_done
