# shellcheck shell=sh
# What the tests of elfrecover share.  Source this after test-lib.sh.

PATH=$TOP/t/helper:$PATH
# shellcheck disable=SC2034
SOURCES=$TOP/t/fixtures/recover
unset DEBUGINFOD_URLS

test_lazy_prereq MOLD 'mold is not installed' 'command -v mold'

# reported FILE LABEL: what follows the label in a report.
reported() {
	sed -n "s/^$2: *//p" "$1"
}

# total FILE NAME: one of the totals that compare-recovered printed.
total() {
	tail -n 1 "$1" | sed -n "s/.*\\b$2 \\([^ ]*\\).*/\\1/p"
}

# note_words ELF: the recovery note's descriptor, 32 bits a line, in hexadecimal.
note_words() {
	note-descriptor "$1" .note.ocolos.recovery | od -An -v -w4 -tx4 | tr -d ' '
}
