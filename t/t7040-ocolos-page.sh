#!/bin/sh
# The walk through the loop in ocolos(7) works as printed.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"

test_expect_success ATTACH,BOLT22 'the commands of ocolos(7) take a process through two generations' '
	strip -o app "$(phases)" &&
	start_target ./app &&
	sed -n "/^\.Ss 1/,\$p" "$TOP/man/ocolos.7" | sed "s/\\\\e/\\\\/g" |
		awk "sub(/^\\\$ /, \"\") || continued { print; continued = /[\\\\|]\$/ }" |
		sed "s/--duration 30/--overhead 20 --branches 20000/" >commands &&
	pid=$target sh -ex commands >output &&
	test "$(sed -n "s/^generation \([0-9]*\)$/\1/p" output | xargs)" = "1 2 0" &&
	test_grep "^overlap 0\.[5-9]|^overlap 1" output &&
	target_works
'

test_done
