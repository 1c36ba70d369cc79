#!/bin/sh
# The statistics that every experiment reports.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

PATH=$TOP/experiments:$PATH

test_expect_success 'quartiles are interpolated between values in numeric order' '
	printf "%s\n" "1 a 100" "2 a 9" "3 a 20" "4 a 1" "1 b 7" | quartiles >actual &&
	printf "%s\n" "a 14.5 7 40 4" "b 7 7 7 1" >expect &&
	test_cmp expect actual
'

test_expect_success 'ratios are taken within a round' '
	printf "%s\n" "1 a 1" "1 b 2" "2 b 30" "2 a 10" "3 a 100" "3 b 100" | quartiles -r a >actual &&
	printf "%s\n" "a 1 1 1 3" "b 2 1.5 2.5 3" >expect &&
	test_cmp expect actual
'

test_expect_success 'a missing or repeated measurement is refused' '
	printf "1 a 1\n2 b 2\n" | test_refuses "round 2 has no a" quartiles -r a &&
	printf "1 a\n" | test_refuses "not a measurement" quartiles &&
	printf "1 a 1\n1 a 2\n" | test_refuses "twice" quartiles &&
	test_refuses "no measurements" quartiles /dev/null
'

test_done
