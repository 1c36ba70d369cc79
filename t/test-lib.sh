# shellcheck shell=sh
# The test harness.  A script sources this file, calls test_expect_success for each behaviour and
# ends with test_done.  It runs in an empty directory of its own and prints TAP.
#
#   sh t/tNNNN-name.sh        run one script          TEST_VERBOSE=1   show every test's output
#   TEST_ONLY='setup|fork'    run matching titles     TEST_KEEP=1      keep the directory
#   sh t/tNNNN-name.sh --stress[=N]    run it N times (20), several at once, until one fails
#
# TOP is the checkout.  The tools and the programs of t/helper and t/unit are on PATH.

TOP=$(cd "$(dirname "$0")/.." && pwd)
: "${TEST_BIN:=$TOP/bin}" "${TEST_BUILD:=$TOP/build}" "${TEST_FIXTURES:=$TOP/build/fixtures}"
PATH=$TEST_BIN:$TEST_BUILD/t/helper:$TEST_BUILD/t/unit:$PATH
PATH=$PATH:/usr/sbin:$TOP/build/unpacked/usr/bin:$TOP/build/unpacked/usr/sbin
LC_ALL=C
# A sanitizer's report must not pass for a tool's own failure status.
ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export TOP TEST_BIN TEST_BUILD PATH LC_ALL ASAN_OPTIONS UBSAN_OPTIONS

test_stress() {
	seq "$1" | xargs -P "${TEST_STRESS_JOBS:-$((2 * $(nproc)))}" -I RUN sh -c '
		output=$(sh "$1" 2>&1) && echo "run $2: ok" && exit
		printf "run %s: FAILED\n%s\n" "$2" "$output"
		exit 255' sh "$0" RUN
}

case ${1:-} in
--stress) test_stress 20; exit ;;
--stress=*) test_stress "${1#*=}"; exit ;;
esac

test_root=$(mktemp -d "${TMPDIR:-/tmp}/ocolos-test.XXXXXX") || exit 1
chmod 755 "$test_root"
TEST_DIR=$test_root/work
mkdir "$TEST_DIR" && cd "$TEST_DIR" || exit 1
test_count=0 test_failures=0 test_cleanup=:

test_start_time() {
	sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | cut -d' ' -f20
}

test_exit() {
	# A signal may have cut a test short.
	eval "$test_cleanup" >/dev/null 2>&1
	if [ -f "$test_root/spawned" ]; then
		# The start time tells our process from a later one with the same pid.
		while read -r test_pid test_started; do
			[ "$(test_start_time "$test_pid")" != "$test_started" ] ||
				kill -KILL "$test_pid" 2>/dev/null
		done <"$test_root/spawned"
	fi
	cd / || return
	if [ -n "${TEST_KEEP:-}" ]; then echo "# kept $TEST_DIR"; else rm -rf "$test_root"; fi
}
trap test_exit EXIT
trap 'exit 1' HUP INT TERM

# test_lazy_prereq NAME REASON SCRIPT: a tool or permission that tests need; SCRIPT probes for it
# on first use.  Without it tests are skipped with REASON, and in CI they fail.
test_lazy_prereq() {
	eval "test_reason_$1=\$2 test_probe_$1=\$3"
}

# test_optional_prereq NAME REASON SCRIPT: the same for what no package can supply, such as a
# kernel feature.  Its absence is a skip in CI too.
test_optional_prereq() {
	test_lazy_prereq "$@"
	eval "test_optional_$1=yes"
}

test_have_prereq() {
	eval "test_known=\${test_known_$1:-} test_probe=\${test_probe_$1:?unknown prerequisite}"
	if [ -z "$test_known" ]; then
		test_known=no
		# shellcheck disable=SC2154
		(cd "$test_root" && eval "$test_probe") >/dev/null 2>&1 && test_known=yes
		eval "test_known_$1=$test_known"
	fi
	[ "$test_known" = yes ]
}

test_report_failure() {
	test_failures=$((test_failures + 1))
	echo "not ok $test_count - $1"
	{ echo "$0: not ok $test_count - $1" && tail -n 40 "$test_root/log"; } | sed 's/^/# /' >&2
}

# test_expect_success [PREREQ,...] TITLE BODY: BODY is a chain of commands joined by &&.
test_expect_success() {
	test_needs=
	if [ $# -eq 3 ]; then
		test_needs=$(echo "$1" | tr , ' ')
		shift
	fi
	test_count=$((test_count + 1))
	if [ -n "${TEST_ONLY:-}" ] && ! echo "$1" | grep -qE "$TEST_ONLY"; then
		echo "ok $test_count - $1 # SKIP not in TEST_ONLY"
		return
	fi
	if ! test_chain_is_whole "$2" >/dev/null 2>&1 </dev/null; then
		echo 'a broken && chain: the test would pass over a failure' >"$test_root/log"
		test_report_failure "$1"
		return
	fi
	for test_need in $test_needs; do
		test_have_prereq "$test_need" && continue
		eval "test_reason=\$test_reason_$test_need test_optional=\${test_optional_$test_need:-}"
		# shellcheck disable=SC2154
		if [ -n "${CI:-}" ] && [ -z "$test_optional" ]; then
			echo "$test_reason" >"$test_root/log"
			test_report_failure "$1"
		else
			echo "ok $test_count - $1 # SKIP $test_reason"
			echo "# $0: skipped '$1': $test_reason" >&2
		fi
		return
	done
	test_run "$2" >"$test_root/log" 2>&1 </dev/null
	test_status=$?
	eval "$test_cleanup" >>"$test_root/log" 2>&1
	test_cleanup=:
	cd "$TEST_DIR" || exit 1
	if [ "$test_status" -eq 0 ]; then
		[ -z "${TEST_VERBOSE:-}" ] || sed 's/^/# /' "$test_root/log"
		echo "ok $test_count - $1"
	else
		test_report_failure "$1"
	fi
}

# A function of its own, so that a body may leave a loop with `|| return 1`.
test_run() {
	eval "$1"
}

# In a whole chain, a failure put in front is the last thing to run.
test_chain_is_whole() (
	test_run "(exit 117) && $1"
	[ $? -eq 117 ]
)

# test_declares PREREQ: for a helper that needs PREREQ, to check that the current test lists it.
test_declares() {
	case " $test_needs " in *" $1 "*) return ;; esac
	echo "this test must declare the prerequisite $1" >&2
	return 1
}

test_done() {
	echo "1..$test_count"
	[ "$test_failures" -eq 0 ]
	exit
}

# test_when_finished SCRIPT: run SCRIPT after the current test, whatever its result.
test_when_finished() {
	test_cleanup="$*; $test_cleanup"
}

# test_expect_code STATUS COMMAND...
test_expect_code() {
	test_wanted=$1
	shift
	"$@"
	test_got=$?
	[ "$test_got" -eq "$test_wanted" ] && return
	echo "exit status $test_got, not $test_wanted: $*" >&2
	return 1
}

# test_refuses PATTERN COMMAND...: COMMAND exits with 1 and its message, left in ./err, matches.
test_refuses() {
	test_pattern=$1
	shift
	if test_expect_code 1 "$@" 2>err; then
		test_grep "$test_pattern" err
	else
		cat err >&2
		return 1
	fi
}

# test_cmp EXPECTED ACTUAL
test_cmp() {
	diff -u "$1" "$2"
}

# test_grep [!] PATTERN FILE: an extended regular expression matches, or does not.
test_grep() {
	if [ "$1" = ! ]; then
		[ -f "$3" ] && ! grep -E -e "$2" "$3" >&2
		return
	fi
	grep -qE -e "$1" "$2" && return
	echo "no match for '$1' in $2:" >&2
	head -n 20 "$2" >&2
	return 1
}

# test_number A OPERATOR B: compare decimal fractions, as in `test_number "$share" '>=' 0.99`.
test_number() {
	echo "checking that $1 $2 $3" >&2
	echo "$1" | grep -qE '^-?[0-9]+(\.[0-9]+)?$' && awk "BEGIN { exit !($1 $2 $3) }"
}

# spawn COMMAND...: start it in the background, with its pid in $spawned; it ends with the script.
spawn() {
	"$@" &
	spawned=$!
	echo "$spawned $(test_start_time "$spawned")" >>"$test_root/spawned"
}

# wait_until COMMAND...: retry until it succeeds, for TEST_PATIENCE seconds at the most.
wait_until() {
	test_deadline=$(($(date +%s) + ${TEST_PATIENCE:-120}))
	until "$@"; do
		if [ "$(date +%s)" -ge "$test_deadline" ]; then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.02
	done
}

# fixture NAME INPUTS COMMAND...: print a directory in which COMMAND has run once.  All scripts
# share it, so treat it as read-only.  INPUTS names what the result depends on: files and folders of
# the checkout, the one that defines COMMAND among them, and our own programs.  It is made again
# when one of those, COMMAND's arguments or the system's toolchain changes.
fixture() (
	name=$1 inputs=$2
	shift 2
	digest=$(fixture_digest "$inputs") || exit
	directory=$TEST_FIXTURES/$name-$(echo "$digest $*" | cksum | cut -d' ' -f1)
	mkdir -p "$TEST_FIXTURES" && exec 9>"$directory.lock" && flock 9 || exit
	if [ ! -e "$directory.done" ]; then
		rm -rf "$directory" && mkdir "$directory" && (cd "$directory" && "$@") >&2 9>&- &&
			: >"$directory.done" || exit
	fi
	echo "$directory"
)

fixture_digest() (
	cd "$TOP" || exit
	for input in $1; do
		[ -e "$input" ] || input=$(command -v "$input") ||
			{ echo "one of the fixture's inputs is missing: $1" >&2 && exit 1; }
		find -L "$input" -type f -exec cksum {} + | cut -d' ' -f1,2 | sort
	done
	# shellcheck disable=SC2046
	stat -Lc '%s %Y' $(for tool in gcc g++ clang as ld ld.lld ld.gold mold valgrind; do
		command -v "$tool"
	done) /usr/lib/llvm-*/bin/llvm-bolt /usr/lib/*/libc.a /usr/lib/*/libsqlite3.a 2>/dev/null || :
)

for test_release in 16 19 22; do
	test_lazy_prereq "BOLT$test_release" "bolt-$test_release is not installed" \
		"test -x /usr/lib/llvm-$test_release/bin/llvm-bolt"
done
test_lazy_prereq CLANG 'clang is not installed' 'command -v clang && command -v clang++'
test_lazy_prereq LLD 'lld is not installed' 'command -v ld.lld'
test_lazy_prereq PERF 'perf is missing or may not record' \
	'perf record -N -e cpu-clock:u -o probe.data true'
test_optional_prereq ATTACH 'may not trace a process that is not a child' '
	spawn sleep 60 && (: <"/proc/$spawned/mem"); attached=$?; kill "$spawned"; exit "$attached"'
test_lazy_prereq STRACE 'strace is not installed' 'command -v strace'
test_optional_prereq PERF_EVENTS 'perf_event_open(2) gives no timer here' 'may-use-perf-events timer'
test_optional_prereq BREAKPOINTS 'perf_event_open(2) gives no breakpoint here' \
	'may-use-perf-events breakpoint'
test_optional_prereq ROOT 'needs root' 'test "$(id -u)" -eq 0'
test_optional_prereq NO_SANITIZER 'cannot run under the sanitizers' 'test -z "${TEST_SANITIZE:-}"'
test_optional_prereq VARIANT 'a slow variant of a test that the sanitizers do run' \
	'test -z "${TEST_SANITIZE:-}"'

# variant_unless A B: what to add to a list of prerequisites, in a loop over variants.
variant_unless() {
	[ "$1" = "$2" ] || echo ,VARIANT
}

# address_of ELF SYMBOL: its addresses, in hexadecimal without 0x, in the order of the table.
address_of() {
	nm -p "$1" | sed -n "s/^0*\([0-9a-f]*\) . $2\$/\1/p" | grep .
}

# patch_section ELF SECTION OFFSET HEX: overwrite bytes of a section in place.
patch_section() {
	readelf -SW "$1" | perl -e '
		my ($path, $name, $offset, $hex) = @ARGV;
		my ($start) = map { /\s\Q$name\E\s+\w+\s+\w+\s+(\w+)/ ? hex $1 : () } <STDIN> or die;
		open my $file, "+<:raw", $path or die;
		seek $file, $start + $offset, 0;
		print $file pack "H*", $hex' "$@"
}
