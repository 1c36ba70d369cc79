#!/bin/sh
# What all the tools have in common.
. "$(dirname "$0")/test-lib.sh"

for tool in "$TEST_BIN"/*; do
	tool=${tool##*/}
	test_expect_success "$tool answers --help and --version, and refuses other options" '
		$tool --help >out 2>err && test_grep "^usage: " out && test_cmp /dev/null err &&
		$tool --version >out && test_grep "^$tool \(ocolos-tools\) [0-9]+\.[0-9]+\.[0-9]+$" out &&
		test_expect_code 2 $tool --no-such-option >out 2>err &&
		test_grep "^usage: " err && test_cmp /dev/null out &&
		test_refuses "No space left" $tool --help >/dev/full
	'

	test_expect_success "the manual of $tool has every option and section" '
		page=$TOP/man/$(echo $tool | sed s/perf2fdata/fdatamerge/).1 &&
		for option in $($tool --help | grep -oE -e "--[a-z][a-z-]+" | sort -u); do
			case $option in --help | --version | --enable-bat | --pa) continue ;; esac
			mandoc -Tascii -Owidth=1000 "$page" | sed "s/.$(printf "\b")//g" >text &&
			test_grep "$option" text || return 1
		done &&
		test_grep "^.Sh EXAMPLES" "$page" &&
		test_grep "^.Sh DIAGNOSTICS" "$page" &&
		test_grep "^.Sh EXIT STATUS" "$page"
	'
done

test_done
