#!/bin/sh
# BOLT may let the code after an xbegin run on into the wrong block, so each copy is checked.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures-generation.sh"
. "$TOP/t/loop-lib.sh"

# One sample of a call that elides the lock, as a processor with transactions would record it.
elided_sample() {
	objdump --disassemble=take_lock --no-show-raw-insn elided | awk -v away=0x7f0000000000 '
		{ here = "0x" substr($1, 1, length($1) - 1) }
		$2 == "<take_lock>:" { path = away "/0x" $1 "/P/-/-/0" }
		$2 == "xbegin" { begun = 1 }
		$2 == "je" && begun { path = here "/0x" $3 "/P/-/-/0 " path }
		$2 == "xend" { ended = 1 }
		$2 == "ret" && ended { print 1, substr(away, 3), here "/" away "/P/-/-/0", path }'
}

# lay_out RELEASE [OPTION...]: from ./profile, with the plan of its generation in ./plan.
lay_out() (
	release=$1
	shift
	# shellcheck disable=SC2046
	"/usr/lib/llvm-$release/bin/llvm-bolt" elided -o elided.bolt -data profile "$@" \
		$(ocolos-swap --try-transactions --bolt-flags elided | grep -v ^-reorder-blocks) >log &&
		test_grep ! 'invalid|stale' log && make-generation elided elided.bolt >plan
)

test_expect_success 'such functions are skipped unless they are to be tried' '
	gcc -O2 -fno-pie -no-pie -fno-reorder-blocks -Wl,--emit-relocs "$TOP/t/fixtures/elided.c" \
		"$TOP/experiments/workloads/probe.c" -o elided &&
	ocolos-swap --bolt-flags elided >flags && test_grep "^-skip-funcs=take_lock$" flags &&
	ocolos-swap --try-transactions --bolt-flags elided >flags && test_grep ! take_lock flags
'

test_expect_success 'a profile tells of the way through a transaction' '
	yes "$(elided_sample)" | head -n 100 >samples && perf2fdata --binary elided -o profile samples &&
	xbegin=0x$(objdump -d elided | sed -n "s/^ *\([0-9a-f]*\):.*xbegin.*/\1/p") &&
	offset=$((xbegin - $(address_of elided take_lock))) &&
	test_grep "$(printf "^1 take_lock %x 1 take_lock %x 0 100$" $offset $((offset + 6)))" profile
'

for release in 19 22; do
	test_expect_success BOLT$release "BOLT $release keeps to that way, and the function moves" '
		lay_out $release -reorder-blocks=ext-tsp && test_grep "^entry take_lock " plan
	'

	test_expect_success BOLT$release "BOLT $release: a copy that runs on elsewhere is left" '
		lay_out $release -reorder-blocks=reverse && test_grep "^left transaction take_lock$" plan
	'
done

test_expect_success BOLT22 'so is one that goes on elsewhere after an abort' '
	lay_out 22 -reorder-blocks=ext-tsp &&
	perl -0777 -pi -e "substr(\$_, rindex(\$_, qq(\xc7\xf8\0\0\0\0)) + 2, 1) = qq(\3)" elided.bolt &&
	make-generation elided elided.bolt >plan && test_grep "^left transaction take_lock$" plan
'

test_expect_success ATTACH,BOLT 'the loop moves such a function' '
	start_target ./elided && loop_until "generation 1" --dir right --verbose 2>commands &&
	test "$(grep -c -e " -data " commands)" -eq 1 &&
	ocolos-swap --pid "$target" --status >status && test_grep "^moved take_lock$" status &&
	test -x right/elided.bolt && target_works
'

test_expect_success ATTACH,BOLT 'and has BOLT skip it after a wrong copy, so that the file can be started' '
	start_target ./elided &&
	loop_until "generation 1" --dir wrong --bolt-option -reorder-blocks=reverse &&
	ocolos-swap --pid "$target" --status >status && test_grep "^left transaction take_lock$" status &&
	test "$(address_of wrong/elided.bolt take_lock)" = "$(address_of elided take_lock)" && target_works
'

test_done
