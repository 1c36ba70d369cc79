#!/bin/sh
# Profiles from samples, judged by stock perf2bolt and llvm-bolt.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# accepts RELEASE PROFILE: llvm-bolt attaches the profile and finds no function stale.
accepts() {
	"/usr/lib/llvm-$1/bin/llvm-bolt" "$original/app" -data "$2" -o /dev/null -v=2 >log 2>&1 &&
		test_grep '^BOLT-INFO: [1-9][0-9]* out of .* non-empty execution profile' log &&
		test_grep ! 'match only|stale|invalid profile' log
}

for program in paths objects 'objects clang nopie' sqlite; do
	test_expect_success BOLT22,CLANG "$program: the records are those of perf2bolt, from either layout" '
		original=$(program_fixture $program) && bolted=$(bolt_fixture "$original" 22) &&
		perf2fdata --binary "$original/app" "$original/deep.txt" >plain &&
		test_number "$(agreement "$bolted/stock.fdata" plain)" ">=" 0.999 &&
		perf2fdata "$bolted/deep.txt" >translated &&
		test_number "$(agreement "$bolted/stock.fdata" translated)" ">=" 0.995
	'

	test_expect_success BOLT22,CLANG "$program: no function is stale, whatever falls through" '
		cat "$original/lbr32.txt" "$bolted/lbr32.txt" | lbrmap --bat "$bolted/app.bolt" |
			perf2fdata >mixed &&
		boundaries "$original/app" | fdatamerge mixed - >all &&
		accepts 22 all
	'
done

test_expect_success BOLT16,BOLT19,BOLT22 'older releases take the profile too, and would notice a wrong one' '
	original=$(program_fixture paths) && bolted=$(bolt_fixture "$original" 22) &&
	perf2fdata "$bolted/lbr32.txt" >profile &&
	accepts 16 profile && accepts 19 profile &&
	echo "1 main 1 1 main 2 0 1" | cat profile - >wrong &&
	! accepts 22 wrong && test_grep "match only" log
'

test_expect_success BOLT22 'statics of one name keep their own profiles when BOLT reorders them' '
	test "$(address_of "$original/app" step | sort -c 2>&1 | wc -l)" -ne \
		"$(address_of "$bolted/app.bolt" step | sort -c 2>&1 | wc -l)" &&
	grep "^1 step/" "$bolted/stock.fdata" >expect &&
	perf2fdata "$bolted/deep.txt" | grep "^1 step/" >actual &&
	test_number "$(agreement expect actual)" ">=" 0.995
'

test_expect_success BOLT22 'a switch lands on the emptied block that its table names' '
	cat >switch.s <<-\EOF &&
		.globl main
		.type main, @function
	main:	.cfi_startproc
		xor %eax, %eax
	1:	mov %eax, %ecx
		and $1, %ecx
		jmp *first(,%rcx,8)
	.Lhop:	jmp .Ljoin
	.Lagain:
		xor %ecx, %ecx
		jmp *second(,%rcx,8)
	.Lnever: ud2
	.Ljoin:	inc %eax
		cmp $100, %eax
		jne 1b
		xor %eax, %eax
		ret
		.cfi_endproc
		.size main, . - main
		.section .rodata
	first:	.quad .Lhop, .Lagain
	second:	.quad .Ljoin, .Lnever
		.section .note.GNU-stack
	EOF
	original=$PWD && gcc -no-pie -Wl,--emit-relocs -o app switch.s &&
	trace -d 100000 -o old.txt ./app && perf2fdata old.txt | grep "^1 main" >expect &&
	/usr/lib/llvm-22/bin/llvm-bolt app -o app.bolt --enable-bat >log 2>&1 &&
	batdump --symbols app.bolt | sed -n "/<main>/,/^$/p" >table &&
	trace -d 100000 -o new.txt ./app.bolt && perf2fdata new.txt >profile &&
	grep "^1 main" profile >actual && test_cmp expect actual && accepts 22 profile
'

for release in 19 22; do
	test_expect_success BOLT$release,BOLT22 "perf2bolt $release makes the same profile of --pre-aggregated" '
		original=$(program_fixture paths) &&
		perf2fdata --pre-aggregated -o aggregated "$bolted/deep.txt" &&
		/usr/lib/llvm-$release/bin/perf2bolt "$original/app" --pa -p aggregated -o stock >log 2>&1 &&
		perf2fdata "$bolted/deep.txt" >ours &&
		test_number "$(agreement stock ours)" ">=" 0.99
	'
done

test_expect_success BOLT22 'samples and fdata add up, each with its weight' '
	perf2fdata --weight 3.5 ours >expect &&
	fdatamerge --weight 2 "$bolted/deep.txt" ours --weight 0.5 - <"$bolted/deep.txt" >actual &&
	test_cmp expect actual &&
	test_expect_code 2 fdatamerge ours --weight 2 &&
	test_expect_code 2 fdatamerge --pre-aggregated --weight 2 "$bolted/deep.txt" &&
	test_refuses "give samples only" fdatamerge --pre-aggregated ours
'

test_expect_success BOLT22,PERF 'a real recording of a BOLTed PIE, exactly as typed' '
	original=$(program_fixture objects) && cp "$(bolt_fixture "$original" 22)/app.bolt" . &&
	perf record -N -e cpu-clock:u -F 5000 ./app.bolt 300000 >output 2>log &&
	perf script | lbrmap --bat app.bolt 2>err | perf2fdata >plain &&
	test_grep "^no_lbr" plain && accepts 22 plain &&
	perf script -F pid,ip,brstack --show-mmap-events | lbrmap --bat app.bolt | perf2fdata >mapped &&
	test_number "$(agreement mapped plain)" ">=" 0.9
'

for position in pie nopie; do
	test_expect_success BOLT22,PERF "call chains give the ip of their first frame ($position)" '
		cp "$(bolt_fixture "$(program_fixture paths $position)" 22)/app.bolt" . &&
		perf record -N -g --user-callchains -e cpu-clock:u -F 5000 ./app.bolt 200000 >output 2>log &&
		perf script -G -F pid,ip --show-mmap-events | perf2fdata >expect &&
		perf script --show-mmap-events | perf2fdata >actual &&
		test_grep "^no_lbr cpu-clock" actual &&
		test "$(agreement expect actual)" = 1.00000 &&
		perf script | lbrmap --bat app.bolt | perf2fdata >actual &&
		test_number "$(agreement expect actual)" ">=" 0.9
	'
done

test_done
