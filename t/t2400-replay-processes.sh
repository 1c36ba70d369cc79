#!/bin/sh
# Whose samples they are: children, threads and other programs, with and without task records.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"
. "$TOP/t/record-lib.sh"

test_expect_success PERF 'setup' '
	build_recorded app && build_recorded fixed -no-pie && build_recorded other -no-pie -DEDITED
'

test_expect_success PERF 'the children of two instances each find their own parent' '
	record sh -c "./app 60 fork & ./app 60 fork; wait" && converts text && mv actual expect &&
	print_data >untasked && converts untasked && test_cmp expect actual
'

test_expect_success PERF 'so do threads, of which perf prints only the tid' '
	record sh -c "./app 60 thread & ./app 60 thread; wait" && converts text && mv actual expect &&
	print_data -F tid,event,ip >tids && converts tids && test_cmp expect actual
'

test_expect_success PERF 'the child of a fixed-address program counts where it has no rival' '
	record ./fixed 60 fork && converts text && mv actual expect &&
	print_data >untasked && gives_expected untasked
'

test_expect_success PERF 'beside a rival, children are left out, and the missing option is named' '
	record sh -c "./other 60 fork; ./fixed 60 fork; ./fixed 60 & echo \$! >pid; wait" &&
	print_data >untasked && converts --binary fixed untasked &&
	test "$(total actual)" -lt $(($(samples_of $(cat pid)) + 20)) &&
	test_grep "[0-9]{3} of those outside had no mapping; .*--show-task-events" err &&
	test_grep ! show-mmap-events err
'

test_expect_success PERF 'unless perf names their files' '
	converts --binary fixed text && mv actual expect &&
	print_data -F pid,event,ip,dso >named && converts --binary fixed named && test_cmp expect actual
'

test_expect_success PERF 'the child of a rival is not read by link-time addresses' '
	record ./other 60 fork && print_data >untasked &&
	test_refuses "--show-task-events|no sample lies inside" perf2fdata --binary fixed untasked
'

# child_of TRACE PID: its mappings as those of PID, and its samples as those of PID + 1.
child_of() {
	sed "s|.*MMAP2 [0-9/]*:|PERF_RECORD_MMAP2 $2/$2:|; /PERF_RECORD/!s/^ *[0-9]* /$(($2 + 1)) /" "$1"
}

test_expect_success 'branches show whose child it is' '
	ours=$(program_fixture paths nopie) && theirs=$(program_fixture objects nopie) &&
	child_of "$ours/lbr32.txt" 4194000 >ours && child_of "$theirs/lbr32.txt" 4194010 >theirs &&
	{ grep -h PERF_RECORD ours theirs && grep -hv PERF_RECORD theirs ours; } >both &&
	perf2fdata ours >expect && perf2fdata --binary "$ours/app" both >actual &&
	test_number "$(agreement expect actual)" ">=" 0.999
'

test_expect_success 'a child that maps a file of its own keeps those of its parent' '
	original=$(program_fixture paths) && child_of "$original/lbr32.txt" 4194000 >child &&
	perf2fdata child >expect &&
	sed "1a PERF_RECORD_MMAP2 4194001/4194001: [0x7f0000000000(0x1000) @ 0 00:00 0 0]: r-xp /lib/plugin.so" \
		child | perf2fdata >actual &&
	test_cmp expect actual
'

test_expect_success BOLT22 'a thread without records sees what its process maps later' '
	bolted=$(bolt_fixture "$original" 22) && child_of "$bolted/lbr32.txt" 4194000 >thread &&
	printf "4194001 %s\n" "$(sed -n "1s/.*\[0x\([0-9a-f]*\)(.*/\1/p" thread)" >first &&
	{ sed 1q thread && cat first && sed 1d thread; } | perf2fdata >actual &&
	perf2fdata thread >expect && test_cmp expect actual
'

test_expect_success PERF 'processes that fork and exec keep to their own programs' '
	record sh -c "for i in 1 2 3 4 5 6; do
		for program in ./fixed ./app; do env \$program 10 & echo \$! >>\$program.pids; done
		./other 10 fork & wait
	done" &&
	for program in fixed app; do
		converts --binary $program text && counts_only $(cat $program.pids) &&
		mv actual expect && converts --binary $program data && test_cmp expect actual || return 1
	done
'

test_expect_success PERF '--pid keeps one process' '
	pid=$(sed 1q app.pids) &&
	converts --binary app --pid "$pid" text && counts_only "$pid" &&
	test_refuses "none of the [0-9]+ samples is of process 4194000" perf2fdata --binary app --pid 4194000 text
'

test_done
