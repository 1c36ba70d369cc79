# shellcheck shell=sh
# Targets for ocolos-swap, and ways to question them.  Source this after test-lib.sh.

OCOLOS_STORE=$TEST_DIR/store
export OCOLOS_STORE

# swap_fixture victim|hazards|waits|host gcc|clang pie|nopie|static|static-pie [COMPILER-OPTION...]
# Prints a directory that holds `app`.
swap_fixture() {
	fixture "swap-$(echo "$*" | tr -c 'a-zA-Z0-9\n' -)" \
		"t/swap-lib.sh t/fixtures/where.h $(cd "$TOP" && echo t/fixtures/"$1".c*)" build_target "$@"
}

build_target() {
	case $1-$2 in
	victim-gcc) compile="g++ $TOP/t/fixtures/victim.cc" ;;
	victim-clang) compile="clang++ $TOP/t/fixtures/victim.cc" ;;
	sqlite-*) compile="$2 $TOP/experiments/workloads/sqlite.c" ;;
	*) compile="$2 -D_GNU_SOURCE $TOP/t/fixtures/$1.c" ;;
	esac
	case $3 in
	pie) position='-fpie -pie' ;;
	nopie) position='-fno-pie -no-pie' ;;
	static) position='-fno-pie -static' ;;
	static-pie) position='-fpie -static-pie' ;;
	esac
	shift 3
	# shellcheck disable=SC2086
	$compile -O2 -pthread -Wl,--build-id,--emit-relocs $position "$@" -o app
}

# bolt_with ELF RELEASE PROFILE OUTPUT [OPTION...]: the options amend those of --bolt-flags.
bolt_with() (
	elf=$1 release=$2 profile=$3 output=$4
	shift 4
	flags=$(ocolos-swap --bolt-flags "$elf") || exit
	for option; do
		flags=$(echo "$flags" | grep -v -e "^${option%%=*}\\b")
	done
	# shellcheck disable=SC2086
	"/usr/lib/llvm-$release/bin/llvm-bolt" "$elf" -o "$output" -data "$profile" $flags "$@" \
		>"$output.log" 2>&1 || ! cat "$output.log" >&2
)

# bolt_evenly ELF RELEASE PATTERN OUTPUT [OPTION...]: move the functions whose names match.
bolt_evenly() (
	elf=$1 release=$2 pattern=$3
	shift 3
	nm "$elf" | awk -v pattern="$pattern" 'BEGIN { print "no_lbr" }
		$2 ~ /[TW]/ && $3 ~ pattern { print 1, $3, 0, 100 }' >"$1.fdata" &&
		bolt_with "$elf" "$release" "$1.fdata" "$@"
)

# bolt_all ELF OUTPUT [OPTION...]: move every function, with its blocks backwards.
bolt_all() (
	elf=$1 output=$2
	shift 2
	nm "$elf" | awk 'BEGIN { print "no_lbr" }
		$2 ~ /^[TtW]$/ { print 1, $3 ($2 == "t" ? "/1" : ""), 0, 100 }' >"$output.fdata" &&
		bolt_with "$elf" 22 "$output.fdata" "$output" -reorder-blocks=reverse "$@"
)

# layouts_fixture DIRECTORY RELEASE [PATTERN]
# Prints a directory with two layouts of `app`: c1, and c2, whose blocks run backwards.
layouts_fixture() {
	fixture "${1##*/}-layouts-$2" 't/swap-lib.sh ocolos-swap' \
		build_layouts "$1/app" "$2" "${3:-victim|area|hazard}"
}

build_layouts() {
	bolt_evenly "$@" c1 && bolt_evenly "$@" c2 -reorder-blocks=reverse
}

# start_target COMMAND...: start a target that answers questions, with its pid in $pid.
start_target() {
	rm -f questions answers && mkfifo questions answers || return
	spawn sh -c 'exec "$@" <questions >answers' sh "$@"
	pid=${spawned:?}
	exec 7>questions 8<answers
	test_when_finished "kill -KILL $pid 2>/dev/null; exec 7>&- 8<&-"
	listen && test "${answer%% *}" = ready
}

# The next line from the target, in $answer.
listen() {
	answer=$(timeout "${TEST_PATIENCE:-120}" head -n 1 <&8) && echo "target: $answer" &&
		test -n "$answer"
}

# ask QUESTION
ask() {
	(echo "$1" >&7) && listen
}

# The target must pass its own checks and exit with 0.
finish_target() {
	exec 7>&-
	listen && test "${answer%% *}" = ok && wait "$pid"
}

# swap ARGUMENT...: run ocolos-swap on the target, with the report in ./report.
swap() {
	ocolos-swap --pid "$pid" --timeout "${TEST_PATIENCE:-120}" "$@" >report 7>&- 8<&-
}

# swap_killed_at CALL N ARGUMENT...: the same, but the worker is killed at its Nth such system call.
swap_killed_at() (
	call=$1 step=$2
	shift 2
	# LeakSanitizer does not work under a tracer.
	ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -f -o /dev/null -e trace="$call" \
		-e inject="$call:signal=KILL:when=$step" \
		ocolos-swap --pid "$pid" --timeout "${TEST_PATIENCE:-120}" "$@" >report 7>&- 8<&-
)

# reported KEY
reported() {
	sed -n "s/^$1 //p" report
}

# victim_runs FILE: each probe of the victim ran from FILE, but for the computed goto.
victim_runs() {
	ask where && test "$answer" = "direct=$1 pointer=$1 virtual=$1 switch=$1 catch=$1 \
callback=$1 signal=$1 loop=$1 setjmp=$1 goto=app"
}

# dump_code NAME: each executable mapping of the file with that name.
dump_code() {
	awk -v name="/$1$" '$2 ~ /x/ && $6 ~ name { sub("-", " ", $1); print $1 }' "/proc/$pid/maps" |
		while read -r start end; do
			dd if="/proc/$pid/mem" bs=4096 skip=$((0x$start / 4096)) \
				count=$(((0x$end - 0x$start) / 4096)) status=none
		done
}

dump_text() {
	dump_code app
}

# All that a swap would change: the text, the mappings of files, and the store.
fingerprint() {
	dump_text | cksum && grep ' /' "/proc/$pid/maps" && find "$OCOLOS_STORE" -type f 2>/dev/null
	grep TracerPid "/proc/$pid/status"
}

# refuses PATTERN COMMAND...: COMMAND fails with that message and leaves the target as it was.
refuses() {
	fingerprint >before && test_refuses "$@" && fingerprint >after && test_cmp before after
}

# start_hazards TRAIT...: start t/fixtures/hazards.c, with its layouts in $layouts.
start_hazards() {
	app=$(swap_fixture hazards gcc pie) && layouts=$(layouts_fixture "$app" 22) &&
		start_target "$app/app" "$@"
}

# start_victim KIND [OPTION...]: the same for t/fixtures/victim.cc.
start_victim() {
	app=$(swap_fixture victim gcc "$1") && layouts=$(layouts_fixture "$app" 22) && shift &&
		start_target "$app/app" "$@"
}

# answers QUESTION ANSWER
answers() {
	ask "$1" && test "$answer" = "$2"
}

# host_fixture pie|nopie [LINKER-OPTION...]: prints a directory with t/fixtures/host.c as `app`, its
# library plugin.so, a layout of each (NAME.bolt), and other.so, which is another build of that.
host_fixture() {
	fixture "swap-host-$(echo "$*" | tr -c 'a-zA-Z0-9\n' -)" \
		't/swap-lib.sh t/fixtures/where.h t/fixtures/host.c t/fixtures/plugin.cc ocolos-swap' \
		build_host "$@"
}

build_host() {
	build_target host gcc "$@" && shift &&
		set -- -O2 -shared -fPIC -fno-devirtualize-speculatively -fno-gnu-unique \
			-fvisibility=hidden -Wl,--build-id,--emit-relocs "$@" "$TOP/t/fixtures/plugin.cc" &&
		g++ "$@" -o plugin.so && g++ "$@" -DFACTOR=5 -o other.so &&
		bolt_all app app.bolt && bolt_all plugin.so plugin.so.bolt
}

# start_host pie|nopie [LINKER-OPTION...]
start_host() {
	app=$(host_fixture "$@") && start_target "$app/app" "$app/plugin.so" "$app/other.so"
}

# hazards_run FILE
hazards_run() {
	answers where "$1"
}

# The file name of the generation that the last swap made.
newest() {
	reported file | sed 's|.*/||'
}

# Put this before a command.
# shellcheck disable=SC2034
AS_NOBODY='setpriv --reuid=65534 --regid=65534 --clear-groups'

# Copies what a test needs to where another user can reach it: ./public.
publish() {
	rm -rf public && mkdir -m 755 public &&
		install -m 755 "$(command -v ocolos-swap)" "$app/app" "$layouts/c1" public/
}

# The library is the same in each build, so one profile serves them all.  It needs fixtures.sh.
build_sqlite() {
	traced=$(program_fixture sqlite) &&
		profile=$(profile_fixture "$traced") &&
		build_target sqlite "$1" "$2" -l:libsqlite3.a -lm &&
		bolt_with app "$3" "$profile/stock.fdata" c1 &&
		bolt_with app "$4" "$profile/stock.fdata" c2 -reorder-blocks=reverse
}

# start_sqlite COMPILER KIND C1-RELEASE C2-RELEASE
start_sqlite() {
	app=$(fixture "swap-sqlite-$1-$2-$3-$4" \
		"t/swap-lib.sh ocolos-swap experiments/workloads $TRACE_INPUTS" build_sqlite "$@") && : >output &&
		spawn "$app/app" -t 2 -m mixed >output && pid=$spawned &&
		test_when_finished "kill -KILL $pid 2>/dev/null" && wait_until grep -q ready output
}

finish_sqlite() {
	kill "$pid" && wait "$pid" && test_grep "^ok" output
}
