#!/bin/sh
# Bash completion, against what the tools themselves say and accept.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

# candidates TOOL WORD...: what Bash would offer for the last word.
candidates() {
	bash -c '
		. "$TOP/completion/ocolos-tools.bash"
		function=$(complete -p "$1" | sed "s/.*-F \([^ ]*\).*/\1/")
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
		"$function" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" &&
			printf "%s\n" "${COMPREPLY[@]}"' bash "$@"
}

for tool in "$TEST_BIN"/*; do
	tool=${tool##*/}
	test_expect_success "$tool: every option of its usage is offered, and none that it rejects" '
		candidates "$tool" -- | sort -u >offered &&
		"$tool" --help | sed "/^$/q" | grep -oE -e "--[a-z][a-z-]*" | sort -u >usage &&
		test -z "$(comm -23 usage offered | tee /dev/stderr)" &&
		for option in $(cat offered) --no-such-option; do
			"$tool" "$option" --help --help 2>&1 | grep "unrecognized option" || :
		done >rejected &&
		test "$(wc -l <rejected)" -eq 1
	'
done

test_expect_success 'a prefix narrows the options' '
	test "$(candidates ocolos-swap --ro)" = --rollback
'

test_expect_success 'values are completed by their kind, also after an equals sign' '
	candidates ocolos-loop --pid "" | grep -x $$ &&
	test "$(candidates lbrmap --to "" | xargs)" = "bolted orig" &&
	test "$(candidates lbrmap --to = o)" = orig &&
	test "$(candidates lbrmap --to = | xargs)" = "bolted orig" &&
	test -z "$(candidates lbrmap --bat "")"
'

test_done
