#!/bin/sh
# The generation file, as other tools see it.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/fixtures-generation.sh"

instructions() {
	objdump -d --no-show-raw-insn -j .text -j .text.cold "$1" |
		sed -n 's/ *<.*//; s/# 0x/# /; s/ 0x\([0-9a-f]*\)$/ \1/; /^ *[0-9a-f]*:/p'
}

# The ranges that .eh_frame describes.
unwound() {
	readelf -wf "$1" | sed -n 's/.* FDE .*pc=//p' | sort
}

build_id() {
	readelf -n "$1" 2>/dev/null | sed -n 's/.*Build ID: //p'
}

# BOLT 22 can link its output for any address, which gives the right answer for a generation.
# -split-eh copies types that no action names, and those are left as they are.
for kind in pie nopie; do
	test_expect_success BOLT22 "$kind: the tables equal those that BOLT links for that address" '
		app=$(swap_fixture victim gcc $kind)/app &&
		bolt_safe 22 "$app" app.bolt -split-eh=0 &&
		bolt_safe 22 "$app" oracle -split-eh=0 -custom-allocation-vma=0x2000000 &&
		start=$(($(section_field oracle .text address) - 4096)) &&
		make-generation "$app" app.bolt 0 $start app.gen >plan &&
		test $(($(section_field app.bolt .text address))) -lt $start &&
		tables=$(readelf -SW app.gen | grep -oE "\.rodata[.a-z]*") &&
		for section in $tables .gcc_except_table; do
			section_bytes oracle $section >expect &&
			section_bytes app.gen $section >actual &&
			test -s expect &&
			cmp expect actual || return 1
		done
	'

	test_expect_success BOLT22 "$kind: so does the code, but for the addresses of functions" '
		instructions oracle >expect &&
		instructions app.gen >actual &&
		test "$(wc -l <actual)" -eq "$(wc -l <expect)" &&
		diff expect actual | grep "^>" >changed &&
		nm "$app" | sed -n "s/^0*\([0-9a-f]*\) T .*/\1/p" >entries &&
		test_grep ! "call|j[a-z]+ " changed &&
		test_expect_code 1 grep -vFf entries changed &&
		test_grep "$(address_of "$app" victim_rotate | cut -c3-)" changed
	'

	test_expect_success BOLT22 "$kind: the unwind tables describe the new code alone" '
		unwound oracle | grep "^0*200" >expect &&
		unwound app.gen >actual &&
		test_cmp expect actual &&
		test "$(unwound oracle | wc -l)" -gt "$(wc -l <actual)" &&
		test "$(section_bytes app.gen .eh_frame | tail -c 4 | od -An -tu4)" -eq 0 &&
		test $(($(section_field app.gen .eh_frame_hdr size))) -eq $((12 + 8 * $(wc -l <actual)))
	'
done

test_expect_success BOLT22 'readelf finds nothing wrong, and no code is writable' '
	readelf -hlSsdW app.gen >headers 2>err &&
	test_cmp /dev/null err &&
	test_grep "Type: +DYN" headers &&
	test_grep "GNU_STACK .* RW " headers &&
	test_grep ! " RWE " headers
'

test_expect_success BOLT22 'symbols name the moved functions and their cold parts' '
	for name in victim_direct victim_direct.cold.0 victim_catch.cold; do
		test "$(address_of app.gen $name)" = "$(address_of oracle $name)" || return 1
	done
'

test_expect_success BOLT22 'no symbol names what BOLT moved and the generation leaves' '
	cat >left.c <<-\EOF &&
	int rand(void);
	int transacts(void) { return __builtin_ia32_xbegin() == -1u ? rand() : 2; }
	int main(int argc, char **argv) { return argc > 5 ? *argv[5] : 0; }
	EOF
	gcc -O2 -mrtm left.c -Wl,--emit-relocs -no-pie -o left &&
	bolt_plain 22 left left.bolt -enable-bat -reorder-blocks=reverse &&
	test "$(address_of left.bolt transacts)" != "$(address_of left transacts)" &&
	make-generation left left.bolt 0 0x2000000 left.gen >left.plan &&
	test_grep "^left transaction transacts$" left.plan && address_of left.gen main &&
	test_expect_code 1 address_of left.gen transacts
'

test_expect_success BOLT22 'the file carries the plan and BAT' '
	make-generation "$app" app.bolt >expect &&
	test_cmp expect plan &&
	section_bytes app.bolt .note.bolt_bat >expect &&
	section_bytes app.gen .note.bolt_bat >actual &&
	cmp expect actual
'

test_expect_success BOLT22 'the function map is loaded, and the source depends on no address' '
	readelf -lW app.gen >segments && test_grep "^ +00 .* \.note\.ocolos\.generation" segments &&
	make-generation "$app" app.bolt 0 0x4000000 elsewhere.gen >/dev/null &&
	make-generation -H "$app" app.bolt 0 0x4000000 huge.gen >/dev/null &&
	for file in app elsewhere huge; do
		section_bytes $file.gen .note.ocolos.source >$file.source || return 1
	done &&
	cmp app.source elsewhere.source && ! cmp -s app.source huge.source
'

test_expect_success BOLT22 'the build-id follows from the contents' '
	make-generation "$app" app.bolt 0 $start same.gen &&
	make-generation "$app" app.bolt 0 $((start + 4096)) other.gen &&
	cmp app.gen same.gen &&
	for file in "$app" app.bolt app.gen other.gen; do build_id "$file"; done | sort -u >ids &&
	test "$(grep -cE "^[0-9a-f]{40}$" ids)" -eq 4
'

test_expect_success BOLT22 'the size is known beforehand, with huge pages too' '
	size=$(sed -n "s/^size //p" plan) &&
	test $(($(section_field app.gen .dynamic address) + 4096 - start)) -eq "$size" &&
	make-generation -H "$app" app.bolt 0 0x4000000 huge.gen >huge.plan &&
	test_grep "^size $((0x201000))$" huge.plan &&
	readelf -lW huge.gen >segments &&
	test_grep "LOAD +0x0+ 0x0*4000000 0x0*4000000 0x200000 0x200000 R E" segments &&
	test_refuses "not on a page boundary" make-generation -H "$app" app.bolt 0 0x4001000 bad.gen
'

test_expect_success BOLT22 'a non-PIE reaches up to 2 GiB' '
	highest=$(awk "/^reach/ { print \$3 }" plan) &&
	test $((highest)) -lt $((1 << 31)) &&
	test $((highest + size)) -ge $((1 << 31)) &&
	make-generation "$app" app.bolt 0 $highest far.gen &&
	test_refuses "out of the executable.s reach" \
		make-generation "$app" app.bolt 0 $((highest + 4096)) bad.gen
'

test_expect_success BOLT19 'at either end of the reach of a PIE, calls still find the PLT' '
	app=$(swap_fixture victim gcc pie)/app &&
	bias=0x555555554000 &&
	bolt_safe 19 "$app" app.bolt &&
	make-generation "$app" app.bolt $bias $((bias - 0x100000)) app.gen >plan &&
	stub=$(objdump -d -j .plt -j .plt.sec "$app" | sed -n "s/ <qsort@plt>:$//p") &&
	set -- $(sed -n "s/^reach //p" plan) &&
	test $(($2 - $1)) -gt $((0xfff00000)) &&
	for address; do
		make-generation "$app" app.bolt $bias $address far.gen >/dev/null &&
		instructions far.gen >actual &&
		test_grep "call +$(printf %x $((bias + 0x$stub)))$" actual || return 1
	done &&
	test_refuses reach make-generation "$app" app.bolt $bias $(($1 - 4096)) bad.gen &&
	test_refuses reach make-generation "$app" app.bolt $bias $(($2 + 4096)) bad.gen
'

test_done
