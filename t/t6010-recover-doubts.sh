#!/bin/sh
# Assembly that elfrecover must bound exactly, or leave where it is.
# shellcheck disable=SC2086
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/recover-lib.sh"

# entries TABLE NEXT: how many relocations lie from the one symbol up to the other.
entries() {
	readelf -rW app.recovered | perl -sne '
		$count++ if /^(\w+) .*_PC32/ && hex $1 >= hex $from && hex $1 < hex $to;
		END { print $count + 0 }' -- -from="$(address_of app "$1")" -to="$(address_of app "$2")"
}

# Each function of the fixture that must stay, with the reason.
reasons() {
	nm -n app | sed -n 's/^0*\([0-9a-f]*\) T \(stays_.*\|moves_.*\)/0x\1 \2/p' >functions &&
		awk 'NR == FNR { name[$1] = $2; next } $1 in name { print name[$1] ": " $4 }' \
			functions FS='\t' report
}

cat >expect <<-EOF
	stays_table_with_hole: a jump table with no proved end
	stays_fixed_entry: an indirect jump that is not understood
	stays_foreign_case: a jump table with no proved end
	stays_entered_by_table: a jump table with no proved end
	stays_computed_jump: an indirect jump that is not understood
	stays_hidden_code: code that no known jump leads to
	stays_holds_data: data among its code
	stays_undecodable: code that cannot be decoded
	stays_jumps_into_other: a jump between it and the middle of another function
	stays_jumped_into: a jump between it and the middle of another function
	stays_called_in_middle: a jump between it and the middle of another function
	stays_gives_label_away: an address in its middle is used as a value
	stays_runs_on: code that runs on into other code
	stays_no_unwind_entry: no unwind entry of its own
	stays_entered_from_gap: a jump between it and the middle of another function
	stays_restartable: an address in its middle is used as a value
EOF

for position in '-fpie -pie' '-fno-pie -no-pie'; do
	test_expect_success "what is not understood stays, and the report says why: $position" '
		gcc $position -o app "$SOURCES/by-hand.S" && strip -o stock app &&
		elfrecover --report -o app.recovered stock >report &&
		reasons >actual && test_cmp expect actual
	'

	test_expect_success "a table ends where its checks say, on every path: $position" '
		test "$(entries checked_table shared_table)" -eq 3 &&
		test "$(entries shared_table enclosed_table)" -eq 4 &&
		test "$(entries enclosed_table spilled_table)" -eq 3 &&
		test "$(entries spilled_table table_with_hole)" -eq 2 &&
		test "$(reported report "jump tables")" = "2 checked, 2 enclosed, 12 entries"
	'
done

test_expect_success 'a number that may lead into an entry is noted, and gets no relocation' '
	inside=$(printf %08x $((0x$(address_of app moves_perhaps_entered) + 2))) &&
	test "$(note_words app.recovered | tail -n 2 | xargs)" = "$inside 00000000" &&
	readelf -SW app.recovered >sections && test_grep ! "\.rela\.data" sections
'

test_expect_success 'a mask that equals an address gets none either' '
	mask=$(printf %016x $((0x$(address_of app moves_perhaps_entered) + 4))) &&
	readelf -rW app.recovered >relocations && test_grep "R_X86_64_32 " relocations &&
	test_grep ! "^$mask" relocations
'

test_expect_success BOLT22 'llvm-bolt, with the flags of ocolos-swap, moves none of them' '
	gcc -rdynamic -o app "$SOURCES/by-hand.S" && strip -o stock app &&
	elfrecover -o app.recovered stock &&
	/usr/lib/llvm-22/bin/llvm-bolt app.recovered -o app.bolt \
		$(ocolos-swap --bolt-flags app.recovered) &&
	nm app | grep " stays_" >before && nm app.bolt | grep " stays_" >after &&
	test_cmp before after &&
	test "$(address_of app moves_checked)" != "$(address_of app.bolt moves_checked)"
'

test_done
