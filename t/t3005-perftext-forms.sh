#!/bin/sh
# Each form of text that perf script prints, and the writer.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

for form in entries fields chains memory records prose; do
	test_expect_success "$form are read alike with and without vectors" '
		perftext-dump "$TOP/t/perftext/$form.txt" >actual &&
		test_cmp "$TOP/t/perftext/$form.expect" actual &&
		OCOLOS_PORTABLE=1 perftext-dump "$TOP/t/perftext/$form.txt" >actual &&
		test_cmp "$TOP/t/perftext/$form.expect" actual
	'
done

test_expect_success 'call chains with no other field' '
	printf "\n\t%16s\n\t%16s\n\n" 401b08 401c55 401b09 401c55 | perftext-dump >actual &&
	printf "sample frame=%s\n" 401b08 401b09 >expect &&
	test_cmp expect actual
'

test_expect_success 'brstacksym and brstackinsn are refused with the cure' '
	for entry in "parse+0x2c/emit+0x0" "[unknown]/[unknown]" "a::operator/(int)+0x2(/app)/[unknown]([unknown])"; do
		echo " 4242            401b08$entry/P/-/-/7 " >text &&
		test_refuses "text:1: .*brstacksym.*-F pid,ip,brstack" perftext-dump text || return 1
	done &&
	printf " 4242            401b08\n\tparse+44:\n\t0000000000401a2c\tinsn: 74 05\n" >text &&
	test_refuses "text:3: .*brstackinsn.*-F pid,ip,brstack" perftext-dump text
'

# random_samples SEED: addresses of every length, written as the writer does.
random_samples() {
	awk -v seed="$1" '
		function address(    text, digits) {
			text = substr("123456789abcdef", 1 + int(rand() * 15), 1)
			for (digits = int(rand() * 16); digits > 0; digits--)
				text = text substr("0123456789abcdef", 1 + int(rand() * 16), 1)
			return text
		}
		BEGIN {
			srand(seed)
			for (line = 0; line < 2000; line++) {
				printf "%7d  %16s", int(rand() * rand() * 4194304), address()
				for (depth = line % 500 ? int(rand() * 40) : 1000; depth > 0; depth--)
					printf " 0x%s/0x%s/%s/-/-/0 ", rand() < 0.01 ? 0 : address(),
						address(), substr("PM-", 1 + int(rand() * 3), 1)
				print ""
			}
		}'
}

test_expect_success 'random samples are copied byte for byte, whatever the vectors and threads' '
	random_samples 1 >random &&
	perftext-dump --copy random >actual &&
	cmp random actual &&
	OCOLOS_PORTABLE=1 perftext-dump --copy random >actual &&
	cmp random actual &&
	cpu=$(taskset -pc $$ | sed "s/.*[ ,-]//") &&
	taskset -c "$cpu" perftext-dump --copy random >actual &&
	cmp random actual
'

test_expect_success 'vectors and portable code skip the same spoilt lines' '
	awk "BEGIN { srand(2); bytes = \" /-09:@FGNPWXZ_\`afgx(\" }
		{ at = int(rand() * length(\$0)); byte = substr(bytes, int(rand() * 22), 1)
		  print substr(\$0, 1, at) byte substr(\$0, at + 2) }" random >spoilt &&
	OCOLOS_PORTABLE=1 perftext-dump spoilt >expect &&
	perftext-dump spoilt >actual &&
	cmp expect actual &&
	test_grep "^damaged [0-9]{4} " actual
'

test_expect_success 'mappings and execs survive the writer' '
	grep -E "^(mapping|exec)" "$TOP/t/perftext/records.expect" >expect &&
	perftext-dump --copy "$TOP/t/perftext/records.txt" | perftext-dump >actual &&
	test_cmp expect actual
'

test_expect_success 'the writer reports a full disk' '
	test_refuses "No space left on device; free some space" perftext-dump --copy random >/dev/full
'

# Prints the pid and ip of each sample that `perf script OPTION...` shows.
pids_and_ips() {
	perf script -i perf.data "$@" 2>/dev/null | perftext-dump >dump &&
		test_grep ! "^damaged" dump &&
		sed -n "s/^sample \(pid=[0-9]* ip=[0-9a-f]*\).*/\1/p" dump
}

test_expect_success PERF 'real perf gives the same samples under any fields' '
	perf record -qN -e cpu-clock:u -c 200000 -g --user-callchains --sample-cpu -o perf.data \
		awk "BEGIN { for (i = 0; i < 300000; i++) sum += i }" &&
	perf script -i perf.data -G -F pid,ip | awk "{ print \"pid=\" \$1, \"ip=\" \$2 }" >expect &&
	test -s expect &&
	for fields in "-F pid,ip,brstack" "-F pid,tid,period,ip" "-F comm,pid,cpu,ip,sym" "" \
		"-F +pid,+misc --ns --header --show-mmap-events --show-task-events"; do
		pids_and_ips -G $fields >actual &&
		test_cmp expect actual || return 1
	done &&
	pids_and_ips --show-mmap-events &&
	test "$(grep -c "^sample pid=[0-9]* frame=" dump)" -eq "$(wc -l <expect)" &&
	test_grep "^mapping pid=[0-9]* .*awk>" dump
'

test_expect_success PERF 'real perf gives the same samples with the fields of a memory access' '
	perf record -qN -e page-faults:u -c 1 -d -W -g --user-callchains --data-page-size \
		--code-page-size -o perf.data awk "BEGIN { }" &&
	perf script -i perf.data -G -F pid,ip | awk "{ print \"pid=\" \$1, \"ip=\" \$2 }" >expect &&
	test -s expect &&
	for fields in +addr +addr,+data_src,+weight pid,ip,weight pid,addr,data_src,ip \
		+addr,+data_src,+weight,+data_page_size,+code_page_size; do
		pids_and_ips -G -F $fields >actual &&
		test_cmp expect actual &&
		pids_and_ips -F $fields &&
		test "$(grep -c "^sample pid=[0-9]* frame=" dump)" -eq "$(wc -l <expect)" &&
		test "$(wc -l <dump)" -eq "$(wc -l <expect)" || return 1
	done
'

test_done
