#!/bin/sh
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# mapped NAME KIND: "ORIGINAL BOLTED" from the function map in ./funcs, without 0x.
mapped() {
	awk -v name="$1" -v kind="$2" '$6 == name && $5 == kind { print $1, $3 }' funcs | sed 's/0x//g'
}

# pairs_with NAME [BOLTED-SYMBOL KIND]: the map agrees with the two symbol tables.
pairs_with() {
	test "$(mapped "$1" "${3:-hot}")" = \
		"$(address_of "$app" "${1%/*}") $(address_of "$bolted" "${2:-${1%/*}}")"
}

for release in 16 19 22; do
	test_expect_success BOLT$release,BOLT22 "the function map of BOLT $release" '
		app=$(program_fixture paths)/app &&
		bolted=$(bolt_fixture "${app%/*}" $release)/app.bolt &&
		batrev --funcs "$bolted" >funcs &&
		pairs_with main &&
		pairs_with main main.cold.0 cold &&
		pairs_with with_cold_part.cold/1 &&
		address_of "$app" step >old && address_of "$bolted" step >new &&
		paste -d" " old new | sort >expect &&
		{ mapped step/1 hot && mapped step/2 hot; } >actual &&
		test_cmp expect actual
	'

	test_expect_success BOLT$release,BOLT22 "the reverse BAT of BOLT $release lists the same branches" '
		batdump "$bolted" | grep "(branch)" | awk "{ print \$3, \$1 }" | sort >expect &&
		batrev "$bolted" >reverse &&
		grep "(branch)" reverse | awk "{ print \$1, \$3 }" | sort >actual &&
		test -s expect && test_cmp expect actual &&
		test_grep " cold: 0x$(address_of "$bolted" main.cold.0)$" reverse
	'
done

test_expect_success BOLT22 'deleted blocks lead nowhere' '
	size=$(awk "\$6 == \"twin_one/1\" { print \$4 }" funcs) &&
	batdump --symbols "$bolted" | sed -n "/<twin_one>/,/^$/p" >forward &&
	test_grep "^$size -> " forward &&
	sed -n "/<twin_one.1>/,/^$/p" reverse >backward &&
	test_grep "^0x0 -> 0x0$" backward &&
	test_grep ! "-> $size$" backward
'

test_expect_success BOLT22 '--translate moves what BOLT moved, and nothing else' '
	main=$(address_of "$app" main) idle=$(address_of "$app" never_run) &&
	cat >expect <<-EOF &&
	0x$main -> 0x$(address_of "$bolted" main) main + 0x0
	0x$idle -> 0x$idle never_run/1 + 0x0
	EOF
	batrev --translate "0x$main" "0x$idle" "$bolted" >actual &&
	test_cmp expect actual &&
	test_grep ! never_run funcs &&
	test_refuses "no function holds 0x1;" batrev --translate 1 "$bolted"
'

test_expect_success BOLT22 'a function that ICF folded leads to its twin' '
	bolted=$(bolt_fixture "${app%/*}" 22 $BOLT_LAYOUT -icf)/app.bolt &&
	batrev --funcs "$bolted" >funcs &&
	pairs_with twin_one/1 && pairs_with twin_two/1 twin_one folded &&
	batrev "$bolted" >reverse &&
	test_grep "^Folded into: 0x$(address_of "$app" twin_one) <twin_one/1>$" reverse
'

test_expect_success BOLT22 "cdsplit's f.cold is told from GCC's" '
	app=$(program_fixture objects)/app &&
	bolted=$(bolt_fixture "${app%/*}" 22 $BOLT_LAYOUT -lite=0 -split-strategy=cdsplit)/app.bolt &&
	test "$(address_of "$bolted" main.cold | wc -l)" -eq 2 &&
	batrev --funcs "$bolted" >funcs &&
	{ mapped main cold && mapped main.cold/1 hot; } | cut -d" " -f2 >parts &&
	test "$(address_of "$bolted" main.cold | grep -cFf parts)" -eq 2
'

test_expect_success BOLT22 'the original is found beside the file, whatever its path holds' '
	mkdir "odd \$dir" moved &&
	cp "$(program_fixture paths)/app" "odd \$dir/my app" &&
	/usr/lib/llvm-22/bin/llvm-bolt "odd \$dir/my app" -o moved/out --enable-bat >log 2>&1 &&
	batrev --funcs moved/out >expect &&
	mv "odd \$dir/my app" moved/ &&
	batrev --funcs moved/out >actual && test_cmp expect actual &&
	mv "moved/my app" moved/server &&
	test_refuses "cannot find the original of moved/out; name it with --orig" batrev moved/out &&
	mv moved/out moved/server.bolt &&
	batrev --funcs moved/server.bolt >actual && test_cmp expect actual
'

test_done
