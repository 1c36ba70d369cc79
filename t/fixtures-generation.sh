# shellcheck shell=sh
# What the tests of generations share.  Source this after test-lib.sh.

# bolt_plain RELEASE PROGRAM OUTPUT [OPTION...]: runs llvm-bolt with these options alone.  The
# profile samples each function's entry, so that all of them move and most are split.
bolt_plain() (
	release=$1 program=$2 output=$3
	shift 3
	{
		echo no_lbr
		nm "$program" | awk '$2 ~ /^[TW]$/ { print 1, $3, 0, 100 }'
	} >"$output.fdata" &&
		"/usr/lib/llvm-$release/bin/llvm-bolt" "$program" -o "$output" \
			-data "$output.fdata" "$@" >"$output.log" 2>&1 && return
	cat "$output.log" >&2
	return 1
)

# bolt_safe RELEASE PROGRAM OUTPUT [OPTION...]: the same, after the options of --bolt-flags.
bolt_safe() (
	release=$1 program=$2 output=$3
	shift 3
	flags=$(ocolos-swap --bolt-flags "$program") || exit
	# shellcheck disable=SC2086
	bolt_plain "$release" "$program" "$output" $flags "$@"
)

# address_of FILE SYMBOL
address_of() {
	nm "$1" | awk -v name="$2" '$3 == name { sub(/^0*/, "", $1); print "0x" $1; n++ }
		END { exit n != 1 }'
}

# section_field FILE SECTION address|offset|size
section_field() {
	readelf -SW "$1" | sed 's/^.*\] *//' | awk -v name="$2" -v field="$3" '$1 == name {
		print "0x" (field == "address" ? $3 : field == "offset" ? $4 : $5); n++
	} END { exit n != 1 }'
}

# section_bytes FILE SECTION
section_bytes() (
	offset=$(section_field "$1" "$2" offset) && size=$(section_field "$1" "$2" size) &&
		tail -c +$((offset + 1)) "$1" | head -c $((size))
)

# bolt_all RELEASE ORIGINAL OUTPUT [OPTION...]: every function that --bolt-flags allows moves, with
# its blocks reversed.  The options are for --bolt-flags.
bolt_all() (
	release=$1 program=$2 output=$3
	shift 3
	flags=$(ocolos-swap "$@" --bolt-flags "$program") || exit
	# shellcheck disable=SC2046
	bolt_plain "$release" "$program" "$output" -lite=0 -reorder-blocks=reverse \
		$(echo "$flags" | grep -v -e ^-lite -e ^-reorder-blocks)
)

# as_shipped FILE: strips it, and leaves what elfrecover makes of that in FILE.orig.
as_shipped() {
	strip "$1" && elfrecover -o "$1.orig" "$1"
}

# answers QUESTION ANSWER: needs swap-lib.sh.
answers() {
	ask "$1" && test "${answer:?}" = "$2"
}
