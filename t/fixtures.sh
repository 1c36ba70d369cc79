# shellcheck shell=sh
# Programs to test with, their complete traces and their BOLTed forms.  Source this after
# test-lib.sh.  Each builder prints a cached directory, which must be left unchanged.
#
#   original=$(program_fixture paths clang nopie) &&
#   bolted=$(bolt_fixture "$original" 22) &&
#   lbrmap --bat "$bolted/app.bolt" --orig "$original/app" "$original/deep.txt" >actual &&
#   test_number "$(agreement -e "$bolted/app.bolt" "$bolted/deep.txt" actual)" '>=' 0.995
#
# It also puts trace, agreement and perf2bolt-text, from t/helper, on PATH.

PATH=$TOP/t/helper:$PATH
TRACE_INPUTS='t/fixtures.sh t/helper/trace t/helper/valgrind t/helper/perf2bolt-text'
BOLT_IN_PLACE='-reorder-blocks=ext-tsp -split-functions -split-all-cold'
BOLT_LAYOUT="$BOLT_IN_PLACE -split-eh -reorder-functions=hfsort"

# program_fixture paths|objects|sqlite [gcc|clang] [pie|nopie|static] [ld|lld] [relocs|norelocs]
#	[COMPILER-OPTION...]
# The first of each choice is the default.  paths is C and objects is C++.  The directory holds:
#   app          the program; `arguments` is what it was traced with, and `output` what it printed
#   deep.txt     its complete trace, in samples of 1000 branches
#   lbr32.txt    the same in samples of 32
program_fixture() {
	fixture "$1" "$TRACE_INPUTS t/fixtures/paths t/fixtures/objects.cc experiments/workloads" \
		build_program "$@"
}

# bolt_fixture PROGRAM-DIRECTORY RELEASE [BOLT-OPTION...]
# The options replace $BOLT_LAYOUT, or $BOLT_IN_PLACE for a program without relocations;
# --enable-bat is always given.  BOLT 16 breaks GCC's .cold parts that catch exceptions, so
# build objects with -fno-reorder-blocks-and-partition for it.  The directory holds:
#   app.bolt     the BOLTed program, with its own output, deep.txt and lbr32.txt
#   stock.fdata  the profile that it was made with: the original's deep.txt through perf2bolt
#   bolt.log     what llvm-bolt said
bolt_fixture() (
	original=$1
	shift
	fixture "${original##*/}-bolt" "$TRACE_INPUTS" build_bolted "$original" "$@"
)

# profile_fixture PROGRAM-DIRECTORY: holds stock.fdata, its deep.txt through stock perf2bolt.
profile_fixture() {
	fixture "${1##*/}-profile" t/helper/perf2bolt-text \
		perf2bolt-text "$1/app" "$1/deep.txt" stock.fdata
}

build_program() {
	program=$1 cc=gcc cxx=g++ position='-fpie -pie' relocs=-Wl,--emit-relocs options=
	shift
	for choice; do
		case $choice in
		gcc | pie | ld | relocs) ;;
		clang) cc=clang cxx=clang++ ;;
		nopie) position='-fno-pie -no-pie' ;;
		static) position='-fno-pie -static' ;;
		lld) options="$options -fuse-ld=lld" ;;
		norelocs) relocs= ;;
		*) options="$options $choice" ;;
		esac
	done
	: >arguments
	case $program in
	paths) set -- "$cc" "$TOP"/t/fixtures/paths/*.c "$TOP"/t/fixtures/paths/*/part.c ;;
	objects) set -- "$cxx" "$TOP/t/fixtures/objects.cc" ;;
	sqlite)
		set -- "$cc" "$TOP/experiments/workloads/sqlite.c" -l:libsqlite3.a -pthread -lm
		echo '-m mixed -n 10' >arguments
		;;
	*) echo "no fixture program is named '$program'" >&2 && return 1 ;;
	esac
	# shellcheck disable=SC2086
	"$@" -O2 -Wl,--build-id $position $relocs $options -o app && trace_program ./app
}

build_bolted() {
	original=$1 release=$2
	shift 2
	# shellcheck disable=SC2086
	if [ $# -eq 0 ]; then
		set -- $BOLT_IN_PLACE
		! readelf -SW "$original/app" | grep -q '\.rela\.text' || set -- $BOLT_LAYOUT
	fi
	# The newest perf2bolt serves every release: those before 20 misplace a PIE from lld.
	profile=$(profile_fixture "$original") &&
		cp "$profile/stock.fdata" "$original/arguments" . || return
	if ! "/usr/lib/llvm-$release/bin/llvm-bolt" "$original/app" -o app.bolt -data stock.fdata \
		--enable-bat "$@" >bolt.log 2>&1; then
		cat bolt.log >&2
		return 1
	fi
	trace_program ./app.bolt && cmp "$original/output" output
}

# shellcheck disable=SC2046
trace_program() {
	trace -i -d 1000 -o deep.txt "$1" $(cat arguments) >output &&
		trace -i -d 32 -o lbr32.txt "$1" $(cat arguments) >output
}
