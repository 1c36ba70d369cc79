#!/bin/sh
# Code that a generation must relocate with care, or leave alone.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures-generation.sh"

# BOLT is not told to skip anything.
options='-enable-bat -jump-tables=move -no-huge-pages -reorder-blocks=reverse -split-functions'

# build RELEASE [COMPILER-OPTION...]
build() (
	release=$1
	shift
	# shellcheck disable=SC2086
	gcc -O2 -fno-pie -no-pie -fcf-protection=none -Wl,--emit-relocs "$@" \
		"$TOP/t/fixtures/traps.c" -o traps &&
		bolt_plain "$release" traps traps.bolt $options &&
		make-generation traps traps.bolt 0 0x70000000 traps.gen >plan
)

# The generation's results, in ./actual, are the original's.
runs_alike() {
	./traps >original &&
		./traps ./traps.gen "$(address_of traps.gen run_all)" >actual &&
		sed 's/ new$/ old/' actual | test_cmp original -
}

ran() {
	test_grep "^$1 .* $2\$" actual && test "$(grep "^$1 " actual | grep -cv " $2\$")" -eq 0
}

# spoil_switches MNEMONIC BYTE MASK: ./spoilt is ./traps.bolt with bits flipped in the first such
# instruction of the new switches().  BYTE counts from the opcode's last byte.
spoil_switches() (
	objdump -dF traps.bolt | perl -e '
		my ($mnemonic, $byte, $mask) = @ARGV;
		my $bias;
		while (<STDIN>) {
			if (my ($address, $name, $offset) = /^(\w+) <(.*)> \(File Offset: (\w+)\):$/) {
				$bias = $name =~ /^switches(\.cold.*)?$/ ? hex($offset) - hex($address) : undef;
			}
			next unless defined $bias && /^ *(\w+):\t(0f )?.*\t(?:$mnemonic) /;
			open my $file, "<:raw", "traps.bolt" or die;
			my $bytes = do { local $/; <$file> };
			vec($bytes, hex($1) + $bias + !!$2 + $byte, 8) ^= $mask;
			print $bytes;
			exit;
		}
		exit 1' "$@" >spoilt
)

for release in 19 22; do
	test_expect_success BOLT$release "BOLT $release: set up a constant that equals a new address" '
		build $release &&
		lookalike=$(address_of traps.bolt taken) &&
		build $release -DLOOKALIKE=$lookalike &&
		test "$(address_of traps.bolt taken)" = "$lookalike" &&
		runs_alike
	'

	test_expect_success BOLT$release "BOLT $release: the constant stays, the address goes back" '
		test_grep "^uses_constant $lookalike new" actual &&
		test_grep "^takes_address $(address_of traps taken) new" actual
	'

	test_expect_success BOLT$release "BOLT $release: a function with both is left" '
		test_grep "^left unclear-operand uses_both$" plan &&
		ran uses_both old &&
		ran run_all new
	'

	test_expect_success BOLT$release "BOLT $release: a switch moves, labels that become values do not" '
		ran switches new &&
		test_grep "^left computed-goto label_table$" plan &&
		test_grep "^left computed-goto label_value$" plan &&
		ran label_table old &&
		ran label_value old
	'

	test_expect_success BOLT$release "BOLT $release: code that depends on its neighbour is left" '
		test_grep "^left runs-past-its-end runs_on$" plan &&
		test_grep "^left tied-to-left-code jumps_into_left$" plan &&
		nm traps.gen >symbols &&
		test_grep ! "runs_on|jumps_into_left|label_|uses_both" symbols
	'

	test_expect_success BOLT$release "BOLT $release: code that BOLT tears apart is left, or skipped" '
		test_grep "^left transaction transacts$" plan &&
		test_grep "^left skipped-prefix skips_lock$" plan &&
		test_grep ! flow-differs plan &&
		ocolos-swap --bolt-flags traps >flags &&
		test_grep "^-skip-funcs=transacts$" flags &&
		test_grep "^-skip-funcs=skips_lock$" flags
	'

	test_expect_success BOLT$release "BOLT $release: a wrong condition or instruction is noticed" '
		for spoil in "j(a|be) 0 1" "j(a|be) 0 4" "xor 1 8"; do
			spoil_switches $spoil &&
			make-generation traps spoilt 0 0x70000000 spoilt.gen >spoilt.plan &&
			test_grep "^left flow-differs switches" spoilt.plan || return 1
		done
	'

	test_expect_success BOLT$release "BOLT $release: entries that cannot take a jump" '
		cat >expect <<-END &&
		left entry-across-pages across_pages
		left short-entry unpadded
		left target-in-entry blocks_at_once
		left target-in-entry calls_at_once
		left target-in-entry case_in_entry
		left target-in-entry entered_by_other
		END
		grep -E "^left [a-z-]*entry" plan | grep -v data_follows | sort | test_cmp expect - &&
		test_grep ! "^entry data_follows " plan
	'

	test_expect_success BOLT$release "BOLT $release: entries that can" '
		for name in padded calls_for_five loops_to_start enters_other; do
			test_grep "^entry $name $(address_of traps $name) " plan || return 1
		done &&
		at=$(printf %#x $(($(address_of traps guarded) + 4))) &&
		to=$(printf %#x $(($(address_of traps.gen guarded) - 0x70000000))) &&
		test_grep "^entry guarded $at $to$" plan
	'

	test_expect_success BOLT$release "BOLT $release: a table held in a register pins its frames" '
		test "$(grep ^pinned plan)" = "pinned case_in_entry"
	'

	test_expect_success BOLT$release "BOLT $release: a slot may change if nothing else has its value" '
		test "$(grep ^virtual plan)" = "virtual only_virtual"
	'

	test_expect_success BOLT$release "BOLT $release: a constant that equals a new table stays" '
		table=$(objdump -d traps.bolt | sed -n "/^0.*<switches.*>:/,/^$/p" |
			sed -n "s/.*jmp  *\*\(0x[0-9a-f]*\)(,.*/\1/p" | tail -n 1) &&
		build $release -DLOOKALIKE=$table &&
		objdump -d traps.bolt | sed -n "/^0.*<switches.*>:/,/^$/p" | grep -F "*$table(" &&
		runs_alike &&
		test_grep "^uses_constant $table new" actual &&
		ran uses_both new &&
		ran switches new
	'
done

test_expect_success BOLT22 'position-independent code in a non-PIE' '
	build 22 -fPIC &&
	runs_alike &&
	ran switches new &&
	ran takes_address new &&
	ran label_table old &&
	ran label_value old
'

# return_addresses FILE: those of switches(), in any of its parts.
return_addresses() {
	objdump -d --no-show-raw-insn "$1" | perl -ne '
		$inside = $1 =~ /^switches(\.cold.*)?$/ if /^\w+ <(.*)>:$/;
		printf "%#x\n", hex($1) + 5 if $inside && /^ *(\w+):\tcall /'
}

test_expect_success BOLT22 'batdump --address leads back to the same calls' '
	return_addresses traps | sort >expect &&
	test -s expect &&
	batdump --address $(return_addresses traps.gen) traps.gen | sort | test_cmp expect - &&
	test_refuses "no function of traps.gen holds 0x10;" batdump --address 0x10 traps.gen >actual &&
	test "$(cat actual)" = 0x0 &&
	test_refuses "is no generation" batdump --address 0x10 traps.bolt
'

test_expect_success BOLT22 'a table that BOLT rewrote in place is copied' '
	(options=-enable-bat && build 22 -DNO_RELATIVE_TABLE) &&
	section_field traps.gen .rodata.copied size &&
	runs_alike &&
	ran switches new
'

test_expect_success BOLT22 'unoptimised code' '
	build 22 -O0 &&
	runs_alike &&
	ran switches new &&
	ran label_table old &&
	ran label_value old
'

test_done
