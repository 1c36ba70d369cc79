#!/bin/sh
# lbrmap against complete traces: the BOLTed program's own is the exact answer.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# translates TRACE LEAST: in both directions, with no sample split.
translates() {
	lbrmap --bat "$bolted/app.bolt" "$original/$1" >forth 2>err &&
		test_grep ' 0 split' err &&
		test_number "$(agreement -e "$bolted/app.bolt" "$bolted/$1" forth)" '>=' "$2" &&
		lbrmap --bat "$bolted/app.bolt" --to orig "$bolted/$1" >back 2>err &&
		test_grep ' 0 split' err &&
		test_number "$(agreement -e "$original/app" "$original/$1" back)" '>=' "$2"
}

while IFS='|' read -r program release options; do
	test_expect_success "BOLT$release,BOLT22,CLANG,LLD" "$program, BOLT $release $options" '
		original=$(program_fixture $program) &&
		bolted=$(bolt_fixture "$original" "$release" ${options:+$BOLT_LAYOUT} $options) &&
		translates deep.txt 0.995 &&
		translates lbr32.txt 0.975
	'
done <<-EOF
	paths|16
	paths|19
	paths|22
	objects -fno-reorder-blocks-and-partition|16
	objects|19
	objects|22
	sqlite|22
	paths nopie|19
	paths clang lld|22
	objects clang nopie|16
	paths static|22
	paths norelocs|22
	objects nopie norelocs|19
	paths -Wl,-z,max-page-size=65536,-z,noseparate-code|22
	paths|22|-icf
	objects|22|-lite=0 -split-strategy=cdsplit
	paths|19|-tail-duplication=aggressive -peepholes=all
	paths -fcf-protection -Wl,-z,now|22|-use-old-text -align-text=64 -no-huge-pages -plt=all
EOF

test_expect_success BOLT22 'where BOLT inlined, samples are split and no range is invented' '
	original=$(program_fixture paths) &&
	bolted=$(bolt_fixture "$original" 22 $BOLT_LAYOUT -inline-all -icp=all) &&
	for from in "$original" "$bolted"; do
		for to in bolted orig; do
			lbrmap --bat "$bolted/app.bolt" --to $to "$from/deep.txt" >out 2>>log &&
			lbrmap --bat "$bolted/app.bolt" --to $to out >again 2>err &&
			test_grep " 0 split" err || return 1
		done
	done &&
	test_grep "^lbrmap: [1-9][0-9]* split where BOLT changed more than the order" log
'

test_expect_success BOLT19,BOLT22 'old and new code in one sample, and a third layout' '
	partial=$(bolt_fixture "$original" 19 -reorder-blocks=reverse \
		"-skip-funcs=one_round.*,dense_switch.*,twin_one.*") &&
	bolted=$(bolt_fixture "$original" 22) &&
	lbrmap --bat "$bolted/app.bolt" "$partial/deep.txt" >out 2>err &&
	test_grep " 0 split" err &&
	test_number "$(agreement -e "$bolted/app.bolt" "$bolted/deep.txt" out)" ">=" 0.995
'

test_done
