#!/bin/sh
# lbrsample against complete traces.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# compare_with_trace PROGRAM-DIRECTORY ROUNDS BRANCHES
compare_with_trace() {
	"$TOP/experiments/sampling-accuracy" "$3" "$1/app" "$2" >result && cat result &&
		test_number "$(sed -n 's/^branches //p' result)" '>=' "$3" &&
		test_grep '^false_branches 0$' result &&
		test_number "$(sed -n 's/^agreement //p' result)" '>=' 0.9
}

test_expect_success ATTACH 'a C program' '
	compare_with_trace "$(program_fixture paths)" 60000 200000
'

test_expect_success ATTACH,CLANG,VARIANT 'the same from Clang, at a fixed address' '
	compare_with_trace "$(program_fixture paths clang nopie)" 60000 200000
'

test_expect_success ATTACH 'a C++ program that throws' '
	compare_with_trace "$(program_fixture objects)" 60000 400000
'

test_done
