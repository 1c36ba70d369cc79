#!/bin/sh
# The measuring tools that other tests trust: trace, edges, agreement and perf2bolt-text.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

test_expect_success 'setup' '
	fixed=$(program_fixture paths nopie) &&
	pie=$(program_fixture paths)
'

test_expect_success 'trace finds exactly the branches that lackey does' '
	lackey-edges "$fixed/app" 40 | sort >expect &&
	trace -o trace.txt "$fixed/app" 40 &&
	edges "$fixed/app" trace.txt | sort >actual &&
	test_number "$(wc -l <actual)" ">" 100 &&
	test_cmp expect actual
'

test_expect_success 'the count is that of the branches that start in the executable' '
	edges "$pie/app" "$pie/deep.txt" | awk "\$1 != \"0\" { n += \$3 } END { print n }" >expect &&
	trace -c -o actual "$pie/app" &&
	test_cmp expect actual
'

test_expect_success 'the depth of the samples changes no branch' '
	test "$(agreement -e "$pie/app" "$pie/deep.txt" "$pie/lbr32.txt")" = 1.00000
'

test_expect_success 'agreement is the weighted Jaccard index, whatever the mispredictions' '
	printf "1 f 0 1 g 0 1 6\n1 f 4 1 g 0 0 2\n" >a.fdata &&
	printf "boltedcollection\n1 f 0 1 g 0 0 1\n1 f 0 1 g 0 0 2\n1 f 8 1 g 0 0 1\n" >b.fdata &&
	test "$(agreement a.fdata b.fdata)" = 0.33333 &&
	test "$(agreement -n a.fdata b.fdata)" = 0.60000 &&
	test_refuses "no records" agreement a.fdata /dev/null
'

for release in 16 19 22; do
	test_expect_success "BOLT$release" "BOLT $release saves branches with the profile of a trace" '
		bolted=$(bolt_fixture "$pie" "$release") &&
		trace -c -o before "$pie/app" &&
		trace -c -o after "$bolted/app.bolt" &&
		test_number "$(cat after)" "<" "$(cat before)"
	'
done

test_done
