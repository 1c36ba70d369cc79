#!/bin/sh
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

stock() {
	/usr/lib/llvm-16/bin/llvm-bat-dump "$@" | grep -vE '^(BOLT-INFO|Translating)'
}

test_expect_success BOLT16,BOLT22 'the tables are those of llvm-bat-dump' '
	for program in paths "objects -fno-reorder-blocks-and-partition"; do
		bolted=$(bolt_fixture "$(program_fixture $program)" 16)/app.bolt &&
		stock --dump-all "$bolted" >expect &&
		test_grep "cold mappings" expect &&
		batdump "$bolted" >actual &&
		test_cmp expect actual || return 1
	done
'

test_expect_success BOLT16,BOLT22 'addresses translate as in llvm-bat-dump' '
	bolted=$(bolt_fixture "$(program_fixture paths)" 16)/app.bolt &&
	start=0x$(address_of "$bolted" dense_switch) &&
	set -- $(seq $((start)) $((start + 100)) | sed "s/^/--translate=/") &&
	stock "$@" "$bolted" >expect &&
	batdump "$@" "$bolted" >actual &&
	test_cmp expect actual
'

for release in 19 22; do
	test_expect_success BOLT$release,BOLT22 "BOLT $release has hashes, and cold parts with parents" '
		bolted=$(bolt_fixture "$(program_fixture paths)" $release)/app.bolt &&
		hot=$(address_of "$bolted" main) cold=$(address_of "$bolted" main.cold.0) &&
		batdump --symbols "$bolted" >actual &&
		test_grep "^Function Address: 0x$hot, hash: 0x[0-9a-f]+ <main>$" actual &&
		test_grep "^Function Address: 0x$cold <main.cold.0>$" actual &&
		test_grep "^0x0 -> 0x0 hash: 0x[0-9a-f]+$" actual &&
		test_grep "^0x[0-9a-f]+ -> 0x[0-9a-f]+ \(branch\)$" actual &&
		test_grep "^NumBlocks: [1-9]" actual &&
		test_grep "^0x$cold -> $hot <main>$" actual &&
		sed -n "s/^Function Address: \(0x[0-9a-f]*\).*/\1/p" actual >addresses &&
		sort -c addresses &&
		batdump --translate "0x$cold" "$bolted" >actual &&
		test_grep "^0x$cold -> main \+ 0x[1-9a-f]" actual
	'
done

for release in 19 22; do
	test_expect_success BOLT$release,BOLT22 "BOLT $release numbers parents its own way above cold parts" '
		bolted=$(bolt_fixture "$(program_fixture objects)" $release $BOLT_LAYOUT -lite=0 \
			-split-strategy=random2 -hot-functions-at-end)/app.bolt &&
		batdump --symbols "$bolted" >actual &&
		perl -ne "\$name{\$1} = \$2 if /^Function Address: (\w+) <(.*)>/;
			print qq(\$name{\$1} \$2\n) if /^(0x\w+) -> [0-9a-f]+ <(.*)>/" actual >pairs &&
		test "$(wc -l <pairs)" -gt 5 &&
		awk "\$1 != \$2 \".cold.0\" { print; exit 1 }" pairs
	'
done

test_expect_success BOLT22 'secondary entry points are listed' '
	bolted=$(bolt_fixture "$(program_fixture objects)" 22)/app.bolt &&
	batdump "$bolted" >actual &&
	grep -A1 -E "^[1-9][0-9]* secondary entry points:$" actual >entries &&
	test_grep "^0x[0-9a-f]+$" entries
'

test_expect_success BOLT22 'an address in no function fails, after the others are printed' '
	test_refuses "no function holds 0x10;" \
		batdump --translate 16 --translate "0x$(address_of "$bolted" main)" "$bolted" >actual &&
	test_grep "main \+ 0x0$" actual &&
	test_expect_code 2 batdump --translate main "$bolted"
'

test_expect_success BOLT22 'another encoding is refused by name' '
	cp "$bolted" other &&
	patch_section other .note.bolt_bat 4 "$(perl -e "print unpack q(H*), pack q(V), 9")" &&
	test_refuses "BOLT 18 or of a release after 22; make the file again" batdump other
'

test_done
