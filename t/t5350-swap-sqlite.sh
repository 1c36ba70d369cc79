#!/bin/sh
# SQLite under load: the cycle of swaps, and profiles of the swapped process.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"
. "$TOP/t/swap-lib.sh"

is_stopped() {
	! grep -q running "/proc/$pid"/task/*/syscall && grep -q 'State:.T' "/proc/$pid/status"
}

# Appends to ./seen the file that each thread is in, if that is the program or a generation.
look_at_threads() {
	kill -STOP "$pid" && wait_until is_stopped &&
		pcs=$(awk '{ print $NF }' "/proc/$pid"/task/*/syscall) && kill -CONT "$pid" || return
	for pc in $pcs; do
		grep 'r-xp.*/app' "/proc/$pid/maps" | while IFS='- ' read -r start end rest; do
			test $((0x$start <= pc && pc < 0x$end)) = 0 || echo "${rest##*/}"
		done
	done >>seen
}

# The user time of each thread but the first, which only waits.
worker_ticks() {
	for task in "/proc/$pid"/task/*; do
		test "${task##*/}" = "$pid" || sed 's/.*) //' "$task/stat" | cut -d' ' -f12
	done
}

have_run_since() {
	worker_ticks | paste "$1" - | awk '$2 - $1 < 10 { exit 1 }'
}

# sqlite_runs FILE: the threads are found in FILE, and never in another generation.  The frame that
# a thread was running during the swap keeps its code until it returns, which is within a statement.
sqlite_runs() {
	worker_ticks >ticks && wait_until have_run_since ticks && : >seen || return
	until [ "$(grep -cx "$1" seen)" -ge 4 ] || [ "$(wc -l <seen)" -ge 400 ]; do
		look_at_threads || return
	done
	sort seen | uniq -c
	[ "$(grep -cx "$1" seen)" -ge 4 ] && ! grep -qvx -e "$1" -e app seen
}

cycle() {
	start_sqlite "$@" && sqlite_runs app && dump_text >original &&
		swap "$app/c1" && test "$(reported entries_patched)" -gt 300 &&
		sqlite_runs app.gen1.so &&
		swap "$app/c2" && sqlite_runs app.gen2.so &&
		swap --rollback && sqlite_runs app && dump_text | cmp original - &&
		swap "$app/c1" && sqlite_runs app.gen1.so && finish_sqlite
}

for kind in pie nopie static; do
	test_expect_success "ATTACH,BOLT19,BOLT22$(variant_unless "$kind" pie)" "gcc, $kind, BOLT 22 and then 19" \
		"cycle gcc $kind 22 19"
	test_expect_success ATTACH,BOLT19,BOLT22,CLANG,VARIANT "clang, $kind, BOLT 19 and then 22" \
		"cycle clang $kind 19 22"
done

test_expect_success ATTACH,BOLT19,BOLT22,STRACE 'a swap killed among its writes leaves a valid mixture' '
	start_sqlite gcc pie 22 19 && dump_text >original && swap "$app/c1" && step=0 &&
	until swap --status && test "$(reported active)" = mixed; do
		step=$((step + 60)) && test_expect_code 137 swap_killed_at pwrite64 "$step" "$app/c2" ||
		return 1
	done &&
	swap "$app/c2" && sqlite_runs "$(newest)" &&
	swap --rollback && dump_text | cmp original - && finish_sqlite
'

test_done
