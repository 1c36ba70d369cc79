#!/bin/sh
# ocolos-loop on a service of many processes, through forks, restarts and upgrades.
# shellcheck disable=SC2034,SC2046,SC2086
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"
QUICKLY=$AMPLY

test_optional_prereq CGROUP 'may not make a control group' '
	for top in /sys/fs/cgroup/unified /sys/fs/cgroup; do
		[ -e "$top/cgroup.procs" ] && mkdir "$top/probe-$$" && rmdir "$top/probe-$$" &&
			echo "$top" >"$TEST_DIR/cgroups" && exit
	done
	false'

# With these, no round can make a layout.
NO_NEW_LAYOUT='--min-branches 4000000000'

has_children() {
	[ "$(children_of "$target" | wc -w)" -eq "$1" ]
}

family_is_swapped() {
	is_swapped $(family_of "$target")
}

swaps_of() {
	grep -c "ocolos-swap --pid $1 .*--orig" messages || :
}

test_expect_success ATTACH,BOLT 'an idle process with busy children is told of --children' '
	copy_workers &&
	start_service bin/workers &&
	loop --dir alone --rounds 1 &&
	test_grep "add --children" rounds &&
	test_grep ! "too few" rounds &&
	is_original $(family_of "$target")
'

test_expect_success ATTACH,BOLT 'one run of BOLT serves every process, and children inherit it' '
	copy_workers &&
	start_service bin/workers &&
	start_loop --children --dir family --drift 1 --verbose &&
	wait_until has_rounds 1 "workers: .* swapped to generation 1, .*, 4 of 4 processes" &&
	family_is_swapped &&
	test "$(grep -c "llvm-bolt .* -data" messages)" -eq 1 &&

	kill -HUP "$target" &&
	wait_until has_children 4 &&
	so_far=$(rounds_matching steady) &&
	wait_until has_rounds $((so_far + 2)) steady &&
	family_is_swapped &&
	newest=$(children_of "$target" | awk "{ print \$NF }") &&
	test "$(swaps_of "$newest")" -eq 0 &&
	test "$(swaps_of "$target")" -eq "$(rounds_matching swapped)" &&

	test_refuses "already has an ocolos-loop" ocolos-loop --pid "$target" --children --rollback &&
	stop_loop &&
	mkdir empty &&
	(cd empty && ocolos-loop --pid "$target" --children --rollback) >rolled &&
	rmdir empty &&
	test "$(grep -c "rolled back" rolled)" -eq 5 &&
	is_original $(family_of "$target") &&
	target_works
'

test_expect_success ATTACH,BOLT 'processes that live for milliseconds are sampled, and harm no swap' '
	copy_workers &&
	start_service bin/workers &&
	kill -USR2 "$target" &&
	start_loop --children --dir brief --always-swap &&
	wait_until has_rounds 2 swapped &&
	stop_loop &&
	test_grep ! failed rounds &&
	is_swapped "$target"
'

test_expect_success ATTACH,BOLT 'a known build gets its layout after a re-exec or restart, in mid-sample' '
	copy_workers &&
	start_service bin/workers &&
	start_loop_on --exe bin/workers --dir known &&
	wait_until has_rounds 1 swapped &&
	stop_loop &&

	start_loop_on --exe bin/workers --dir known --duration 3600 --overhead 0.1 --verbose &&
	wait_until grep -q "lbrsample --duration" messages &&
	kill -USR1 "$target" &&
	wait_until has_children 5 &&
	wait_until family_is_swapped &&

	kill "$target" &&
	start_service bin/workers &&
	wait_until family_is_swapped &&
	test ! -s rounds &&
	test_grep ! "llvm-bolt .* -data|elfrecover" messages &&
	test_grep "runs the saved layout of .workers." messages
'

test_expect_success ATTACH,BOLT 'an exec is followed even while BOLT runs, and does not end a loop on one process' '
	write_bolt endless-bolt <<-\END &&
		: >"$TEST_DIR/bolting" && exec sleep 600
	END
	copy_workers &&
	start_service bin/workers &&
	start_loop --children --dir busy &&
	wait_until has_rounds 1 swapped &&
	stop_loop &&
	export TEST_DIR &&
	start_loop --children --dir busy --always-swap --bolt ./endless-bolt &&
	wait_until test -e bolting &&
	kill -USR1 "$target" &&
	wait_until has_children 5 &&
	wait_until family_is_swapped &&
	stop_loop &&

	start_loop --dir single --interval 600 --duration 0.1 &&
	wait_until has_rounds 1 round &&
	kill -USR1 "$target" &&
	wait_until has_children 7 &&
	test_refuses "already has an ocolos-loop" loop --dir other &&
	kill "$target" &&
	wait "$looper" &&
	test_grep "the target has ended" messages
'

test_expect_success ATTACH,BOLT 'an upgraded build starts afresh, and old workers keep their layout' '
	copy_workers &&
	start_service bin/workers &&
	start_loop_on --exe bin/workers --dir upgrade --drift 1 &&
	wait_until has_rounds 1 swapped &&
	old=$(children_of "$target" | cut -d" " -f1) &&
	mv bin/upgraded bin/workers &&
	kill -USR1 "$target" &&
	wait_until has_rounds 2 swapped &&
	wait_until family_is_swapped &&
	test "$(ls upgrade/builds/*/workers.bolt | wc -l)" -eq 2 &&
	test_grep "workers \(deleted\)" "/proc/$old/maps" &&
	test_grep ! failed rounds &&
	target_works
'

test_expect_success ATTACH,BOLT 'the disk limit removes unused builds, and refuses what cannot fit' '
	copy_workers &&
	start_service bin/workers &&
	start_loop --children --dir capped $NO_NEW_LAYOUT &&
	wait_until has_rounds 1 "workers: " &&
	stop_loop &&
	mkdir capped/builds/older-1.0 capped/builds/newer-2.0 &&
	head -c 3M /dev/urandom | tee capped/builds/older-1.0/file >capped/builds/newer-2.0/file &&
	touch -d yesterday capped/builds/older-1.0 &&
	loop --children --dir capped --rounds 1 $NO_NEW_LAYOUT --disk-limit 5 &&
	test "$(ls capped/builds | cut -d- -f1 | xargs)" = "newer workers" &&

	kill "$target" &&
	head -c 1M /dev/zero >>bin/upgraded &&
	start_service bin/upgraded &&
	start_loop --children --dir capped --disk-limit 1 &&
	wait_until has_rounds 1 "upgraded: failed: .*raise --disk-limit" &&
	wait_until has_rounds 1 "upgraded: refused earlier" &&
	is_original "$target"
'

test_expect_success ATTACH,BOLT,CGROUP 'a control group and a unit are services too' '
	group=$(cat cgroups)/ocolos-test-$$.service &&
	mkdir "$group" &&
	test_when_finished "wait_until rmdir $group" &&
	copy_workers &&
	start_loop_on --cgroup "$group" --dir group &&
	wait_until grep -q "has no process yet" messages &&
	start_service sh -c "echo \$\$ >$group/cgroup.procs && exec \"\$@\"" sh bin/workers &&
	wait_until has_rounds 1 "swapped.* 4 of 4" &&
	stop_loop &&
	ocolos-loop --unit "ocolos-test-$$" --rollback &&
	is_original $(family_of "$target") &&
	ocolos-loop --unit "ocolos-test-$$" $QUICKLY --dir group --rounds 1 $NO_NEW_LAYOUT &&
	family_is_swapped
'

test_expect_success ATTACH,BOLT 'a command is served, and gets its signals' '
	copy_workers &&
	rm -f count &&
	start_loop_on --dir command -- bin/workers count 1 &&
	wait_until has_rounds 1 swapped &&
	target=$(children_of "$looper" | cut -d" " -f1) &&
	family_is_swapped &&
	kill -HUP "$looper" &&
	wait_until has_children 3 &&
	kill "$looper" &&
	test_expect_code 143 wait "$looper"
'

test_expect_success ATTACH "a command's input, output and status are its own, whatever befalls the loop" '
	echo in | test_expect_code 7 ocolos-loop --bolt absent -- sh -c "sleep 0.2; cat; exit 7" >out &&
	test "$(cat out)" = in &&
	ocolos-loop -- true 2>err &&
	test_cmp /dev/null err &&
	test_expect_code 127 ocolos-loop -- ./absent
'

test_expect_success ATTACH,BOLT 'events and figures name each build and process' '
	copy_workers &&
	start_service bin/workers &&
	start_loop --children --dir events --json --metrics-file loop.prom &&
	wait_until has_rounds 1 "\"event\": ?\"round\".*swapped" &&
	stop_loop &&
	test_grep "\"event\": ?\"swap\".*\"pid\": ?$target," rounds &&
	tail -n 1 rounds | grep "\"end\"" &&
	test_grep ! "^[^{]" rounds &&
	test_grep "swaps_total.object=\"workers\". [4-9]" loop.prom
'

test_done
