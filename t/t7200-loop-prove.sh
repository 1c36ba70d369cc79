#!/bin/sh
# ocolos-loop --prove, --dry-run, --json and --metrics-file.
# shellcheck disable=SC2034,SC2154
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/loop-lib.sh"
. "$TOP/t/prove-lib.sh"

test_lazy_prereq PROMTOOL 'promtool is missing; run make deps' 'command -v promtool'

# field EVENT KEY: its values in ./rounds, each line of which must be an event in JSON.
field() {
	perl -MJSON::PP -nle '
		BEGIN { ($event, $key) = splice @ARGV, 0, 2; binmode STDOUT, ":utf8" }
		$_ = decode_json $_;
		$_->{event} && $_->{time} =~ /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z$/ or die "no event";
		print $_->{$key} if $_->{event} eq $event' "$1" "$2" rounds
}

prove() {
	rm -rf proved && one_round --dir proved --prove --prove-time 2 "$@"
}

test_expect_success 'the interval holds the truth however often it is looked at, and narrows' '
	for truth in 0.8 1 1.3; do
		interval-coverage $truth 0.1 >result && read -r missed width <result &&
		test_number "$missed" "<=" 0.05 && test_number "$missed" ">" 0.01 &&
		test_number "$width" "<" 1.1 || return 1
	done
'

test_expect_success ATTACH,BOLT,BREAKPOINTS 'it finds a progress point, names it, and proves a gain' '
	start_known_gain 96 12 && prove &&
	test_grep "^round 1: .*: swapped to generation 1" rounds &&
	test_grep "^gain [0-9]+\.[0-9]{2} \([0-9.]+ to [0-9.]+\), by calls of (serve|running_layout) " rounds &&
	test "$(active_generation)" -eq 1
'

test_expect_success ATTACH,BOLT,BREAKPOINTS 'calls are counted once in either layout' '
	start_known_gain 96 12 && prove --progress serve --json &&
	test "$(field proof counted)" = "calls of serve" &&
	gain=$(field proof gain) && test_number "$gain" ">" 5 && test_number "$gain" "<" 12 &&
	test_number "$(field proof low)" "<=" "$gain" && test_number "$(field proof high)" ">=" "$gain" &&
	test "$(grep -c "\.gen[0-9]*\.so" "/proc/$target/maps")" -eq \
		"$(grep -c "\.gen1\.so" "/proc/$target/maps")"
'

test_expect_success ATTACH,BOLT 'a layout that is proved worse is undone' '
	start_known_gain 8 64 && prove --metric "$WORK" &&
	test_grep "^gain 0\.[0-4].* by metric .*: undone$" rounds &&
	runs_original && test -e proved/rejected.fdata
'

test_expect_success ATTACH,BOLT,BREAKPOINTS 'where nothing can be counted, it claims nothing' '
	start_known_gain 8 &&
	prove --progress step && test_grep "^no proof: step is called so often" rounds &&
	prove --progress move_work && test_grep "^no proof: calls of move_work: .* stands still" rounds &&
	test_grep ! "^gain" rounds && ! runs_original &&
	test_refuses "there is no function .absent." prove --progress absent --no-libraries &&
	test_expect_code 1 prove --progress absent 2>err &&
	head -n 1 err | grep "warning: .* no function .absent." &&
	start_target && prove && test_grep "^no proof: no function of the profile" rounds
'

test_expect_success ATTACH,BOLT,PROMTOOL 'names stay text in JSON and in the metrics' '
	name=$(printf "a\"b\\\\c {d}\377") && start_named "$name" 64 8 &&
	prove --metric "$WORK" --json --metrics-file metrics.prom &&
	test "$(field swap object)" = "a\"b\\c {d}\\xff" &&
	test "$(field proof verdict)" = better &&
	promtool check metrics <metrics.prom &&
	grep -xF "ocolos_swaps_total{object=\"a\\\"b\\\\c {d}\\\\xff\"} 1" metrics.prom &&
	test_grep "^ocolos_rounds_total 1$" metrics.prom &&
	test_grep "^ocolos_gain_low_ratio [1-9]" metrics.prom
'

test_expect_success ATTACH,BOLT 'a terminal is shown each phase and its time' '
	start_known_gain 8 &&
	script -qec "ocolos-loop --pid $target $QUICKLY --rounds 1 --duration 1 --dir shown" screen &&
	test_grep "sampling: 0 of 1 s" screen && test_grep "laying out known-gain: 0 s" screen
'

test_expect_success ATTACH,BOLT,NO_SANITIZER 'a long phase is not silent elsewhere' '
	start_target && kill -USR2 "$target" && start_loop --dir long --duration 1000 &&
	wait_until grep -q "^ocolos-loop: sampling: [0-9]* of 1000 s" messages
'

dry_run() {
	mkdir -p scratch && TMPDIR=$PWD/scratch loop --dry-run --duration 1 "$@"
}

test_expect_success ATTACH,BOLT '--dry-run says where the time goes, and changes nothing' '
	rm -rf "$OCOLOS_STORE" && start_known_gain 8 && cp "/proc/$target/maps" before &&
	dry_run && test_grep "^ *[0-9.]+%  known-gain: 100.0% of it can move" rounds &&
	test_grep "%  kernel$" rounds && test_grep "^unlikely to help: .* fits in" rounds &&
	dry_run --json && test_number "$(field forecast movable)" ">" 0.5 &&
	cmp before "/proc/$target/maps" && runs_original &&
	rmdir scratch && test ! -e "$OCOLOS_STORE" && test ! -e "$XDG_STATE_HOME"
'

test_expect_success ATTACH,BOLT '--dry-run says why code stays' '
	cat >pinned.c <<-\EOF &&
		#include <dlfcn.h>
		volatile int wanted;
		int main(void) {
			for (;;)
				if (wanted && dlsym(RTLD_NEXT, "puts"))
					return 1;
		}
	EOF
	gcc -D_GNU_SOURCE -O1 -o pinned pinned.c && spawn ./pinned && target=$spawned &&
	test_when_finished "kill $target" && wait_until grep -q libc "/proc/$target/maps" &&
	dry_run && test_grep "100.0% of it stays with main: " rounds &&
	test_grep "^unlikely to help: 0% " rounds
'

test_expect_success ATTACH,BOLT '--dry-run names each obstacle, and goes on' '
	start_known_gain 8 && mkdir -m 777 open &&
	test_refuses "2 obstacles" dry_run --bolt ./absent --store "$PWD/open/store" &&
	test_grep "^obstacle: .*absent" rounds && test_grep "^obstacle: .*/open" rounds &&
	test_grep "can move" rounds
'

test_expect_success ATTACH,BOLT,ROOT '--dry-run names missing rights and a seccomp filter' '
	mkdir -m 755 public && install -d -o 65534 public/own && cd public &&
	cp "$TEST_BIN"/* "$(swap_fixture hazards gcc pie)/app" . &&
	set -- $AS_NOBODY env TMPDIR="$PWD/own" ./ocolos-loop --dry-run --duration 1 --store "$PWD/own" &&
	mkfifo input && exec 7<>input && test_when_finished "exec 7>&-" &&

	start_target && test_expect_code 1 "$@" --pid "$target" >rounds &&
	test_grep "^obstacle: no permission.* or as root" rounds &&

	spawn sh -c "exec $AS_NOBODY ./app busy deny-write-exec <input >ready" && target=$spawned &&
	test_when_finished "kill $target" && wait_until grep -qs ready ready &&
	test_expect_code 1 "$@" --pid "$target" >rounds &&
	test_grep "^obstacle: .*seccomp.*--ignore-seccomp" rounds && test_grep "%  kernel$" rounds &&
	"$@" --pid "$target" --ignore-seccomp
'

test_done
