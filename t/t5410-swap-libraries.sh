#!/bin/sh
# Libraries that come and go, and processes that fork and exec.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

swap_both() {
	swap "$app/app.bolt" && swap "$app/plugin.so.bolt" &&
		answers where "app.gen1.so plugin.so.gen1.so"
}

# succeeds_or_says PATTERN ARGUMENT...
succeeds_or_says() {
	pattern=$1
	shift
	swap "$@" 2>err || { test $? = 1 && test_grep "$pattern" err; }
}

# swap_held_before_pause ARGUMENT...: with its generation loaded already, the first thread that the
# worker starts is the pause's.  It is stopped there, when all else has been prepared.
swap_held_before_pause() {
	rm -f calls &&
		spawn env ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0" strace -f -o calls \
			-e trace=clone3 -e inject=clone3:error=ENOSYS:signal=STOP:when=1 \
			ocolos-swap --pid "$pid" "$@" >report 2>err 7>&- 8<&- &&
		wait_until grep -qs 'stopped by SIGSTOP' calls
}

let_swap_go() {
	kill -CONT "$(sed -n 's/ .*stopped by SIGSTOP.*//p' calls)" && wait "$spawned"
}

test_expect_success ATTACH,BOLT22 'a library is swapped apart from the program' '
	start_host pie && swap --check "$app/plugin.so.bolt" && answers where "app plugin.so" &&
	swap "$app/plugin.so.bolt" && test "$(reported object)" = "$app/plugin.so" &&
	answers where "app plugin.so.gen1.so" && swap --status && test "$(reported active)" = 0 &&
	test "$(reported library)" = "1 $app/plugin.so" && test_grep "^moved plugin_work$" report &&
	finish_target
'

test_expect_success ATTACH,BOLT22 '--object rolls back one object, and --rollback alone all' '
	start_host nopie && swap_both &&
	refuses "no object called .plug." swap --rollback --object plug &&
	swap --rollback --object plugin.so && answers where "app.gen1.so plugin.so" && swap_both &&
	swap --rollback --object "$app/app" && answers where "app plugin.so.gen1.so" && swap_both &&
	swap --rollback && test "$(reported attempts)" = 1 && answers where "app plugin.so" &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a frame that is parked in a library moves' '
	start_host pie && answers park parked && swap "$app/plugin.so.bolt" &&
	test "$(reported frames_moved)" = 1 && answers "" plugin.so.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'a library that the process does not have is refused' '
	app=$(host_fixture pie) && start_target "$app/app" "$app/other.so" &&
	refuses "has not loaded the library" swap "$app/plugin.so.bolt" && finish_target
'

test_expect_success ATTACH,BOLT22 'a library that is loaded again starts afresh, here or elsewhere' '
	start_host pie && swap "$app/plugin.so.bolt" && answers reload "app plugin.so" &&
	swap --status && test_grep ! "^generation .* active" report &&
	swap "$app/plugin.so.bolt" && answers where "app $(newest)" &&
	answers elsewhere "app plugin.so" && swap --status && test_grep "^unowned$" report &&
	swap --rollback && swap "$app/plugin.so.bolt" && answers where "app $(newest)" &&
	swap --rollback && answers where "app plugin.so" && finish_target
'

for change in reload elsewhere; do
	test_expect_success ATTACH,BOLT22,STRACE "$change between the preparation and the pause" '
		start_host pie && swap "$app/plugin.so.bolt" &&
		swap_held_before_pause --rollback && answers $change "app plugin.so" &&
		dump_code plugin.so >before && let_swap_go && dump_code plugin.so | cmp before - &&
		swap "$app/plugin.so.bolt" && swap --rollback &&
		swap_held_before_pause "$app/plugin.so.bolt" && answers elsewhere "app plugin.so" &&
		test_expect_code 1 let_swap_go && test_grep "has unloaded" err &&
		answers where "app plugin.so" && finish_target
	'
done

test_expect_success ATTACH,BOLT22 'two libraries that take turns at one address come to no harm' '
	start_host pie && swap "$app/plugin.so.bolt" && answers churn started &&
	for round in $(seq 20); do
		succeeds_or_says "has unloaded|has not loaded" "$app/plugin.so.bolt" &&
		swap --status && swap --rollback || return 1
	done &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a child inherits the generations, and is swapped by itself' '
	start_host pie && swap_both && ask fork && wait "$pid" && pid=$answer &&
	test_when_finished "kill $pid 2>/dev/null" &&
	swap --status && test "$(reported active)" = 1 &&
	swap "$app/app.bolt" && test "$(reported generation) $(reported attempts)" = "1 0" &&
	swap --rollback && answers where "app plugin.so" && swap_both
'

test_expect_success ATTACH,BOLT22 'threads and children that begin during swaps are whole' '
	start_host pie && answers spawn started &&
	for round in $(seq 10); do swap_both && swap --rollback || return 1; done &&
	finish_target
'

test_expect_success ATTACH,BOLT22,STRACE 'a process that starts afresh during a swap is left alone' '
	start_host nopie && swap "$app/app.bolt" && swap --rollback &&
	swap_held_before_pause "$app/app.bolt" && answers exec ready && dump_text >before &&
	test_expect_code 1 let_swap_go && test_grep "started another program" err &&
	dump_text | cmp before - && swap "$app/app.bolt" && answers where "$(newest) plugin.so" &&
	finish_target
'

test_done
