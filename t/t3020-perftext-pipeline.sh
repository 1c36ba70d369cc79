#!/bin/sh
# However perf prints a recording, the filters make the same profile of it.
# shellcheck disable=SC2154 # the first test sets them
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"
# shellcheck source=t/fixtures.sh
. "$TOP/t/fixtures.sh"

# reprint HEAD ENTRY: ./plain in another form.  HEAD has @pid and @ip, ENTRY has @from, @to and
# @event; \n and \t have their usual meaning.
reprint() {
	awk -v head="$1" -v entry="$2" '
		function fill(text, name, value) {
			gsub("@" name, value, text)
			return text
		}
		/PERF_RECORD/ { print; next }
		{
			printf "%s", fill(fill(head, "pid", sprintf("%7d", $1)), "ip", sprintf("%16s", $2))
			for (i = 3; i <= NF; i++) {
				split($i, part, "/")
				printf "%s", fill(fill(fill(entry, "from", part[1]), "to", part[2]), "event", part[3])
			}
			print ""
		}' plain
}

# same_profiles FILE: it gives what ./plain does, directly and by way of the BOLTed layout.
same_profiles() {
	perf2fdata "$1" >actual 2>err &&
		test_cmp direct.fdata actual &&
		lbrmap --bat "$bolted/app.bolt" --orig "$original/app" "$1" 2>>err | perf2fdata >actual &&
		test_cmp mapped.fdata actual
}

# same_form HEAD ENTRY
same_form() {
	reprint "$1" "$2" >text && same_profiles text && test_grep ! damaged err
}

test_expect_success BOLT22 'setup' '
	original=$(program_fixture paths) &&
	bolted=$(bolt_fixture "$original" 22) &&
	awk "/PERF_RECORD/ || NR % 7 == 0 && ++kept <= 150" "$original/lbr32.txt" >plain &&
	perf2fdata plain >direct.fdata &&
	lbrmap --bat "$bolted/app.bolt" --orig "$original/app" plain | perf2fdata >mapped.fdata &&
	test "$(wc -l <direct.fdata)" -gt 20
'

test_expect_success BOLT22 'entries of 6, 7 and 8 fields' '
	for details in 7 7/ 7/- 7//- 12/COND/SPEC_CORRECT_PATH; do
		same_form "@pid  @ip" " @from/@to/@event/-/-/$details " || return 1
	done
'

test_expect_success BOLT22 'entries that touch the ip, and not-taken entries between them' '
	same_form "@pid  @ip" "@from/@to/@event/-/-/0 " &&
	same_form "@pid  @ip" " @from/@to/@event/-/-/0//-  0x1000/0x1002/PN/-/-/0/COND/- "
'

test_expect_success BOLT22 'default fields, with files inside the entries' '
	head="       io pool 3 @pid [003]  8123.004512:     100003 cycles:u:  @ip [unknown] (/srv/my app)" &&
	same_form "$head" " @from(/srv/my app)/@to(/srv/my app)/@event/-/-/7/ " &&
	same_form "$head" " @from (/srv/my app+0x1a2c)/@to ([unknown])/@event/-/-/7//- "
'

test_expect_success BOLT22 'no ip, and call chains' '
	same_form "@pid " " @from/@to/@event/-/-/0 " &&
	same_form "@pid \n\t@ip\n\t          401c55\n" " @from/@to/@event/-/-/0 "
'

test_expect_success BOLT22 'a header, empty slots, CRLF, a byte-order mark and gzip' '
	{
		printf "\357\273\277# ========\n# perf version : 6.1.0\n# ========\n#\n" &&
		sed "/PERF_RECORD/!s|\$| 0x0/0x0/P/-/-/0 |" plain
	} | sed "s/\$/\r/" | gzip >text &&
	same_profiles text &&
	test_grep ! damaged err
'

test_expect_success BOLT22 'a sample that a warning cuts adds nothing, and is reported' '
	{
		head -n 50 plain &&
		sed -n 50p plain | sed "s|/-/-/|&1Warning:\nProcessed 9 events and lost 3 chunks!\n\n|9" &&
		tail -n +51 plain &&
		tail -n 1 plain | head -c 200
	} >text &&
	same_profiles text &&
	test_grep "perf2fdata: .*2 .*damaged.*text:51" err &&
	test_grep "lbrmap: .*2 .*damaged.*text:51" err
'

test_done
