#!/bin/sh
# What a root loop lets the target's user, and the programs that parse that user's files, do.
# shellcheck disable=SC2034,SC2046,SC2086,SC2154
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"
QUICKLY=$AMPLY

test_optional_prereq NAMESPACES 'may not make namespaces' 'unshare --mount --pid --fork true'
test_optional_prereq USER_NAMESPACE 'may not make a user namespace' \
	'setpriv --reuid=65534 unshare --map-root-user true'
test_lazy_prereq SYSTEMD 'systemd-analyze is not installed' 'command -v systemd-analyze'

AS_NOBODY='setpriv --reuid=65534 --regid=65534 --clear-groups'

# It reports in its log, the only place where it can write.
write_telling_bolt() {
	write_bolt telling-bolt <<-\END
		grep -E '^(Uid|Groups|CapEff|NoNewPrivs)' /proc/self/status
		cat state >/dev/null && echo 'it can read our directory'
		exec "$bolt" "$@"
	END
}

test_expect_success ATTACH,BOLT 'BOLT has no capabilities, and cannot gain any' '
	write_telling_bolt &&
	start_target &&
	loop_until swapped --dir own --bolt ./telling-bolt &&
	test_grep "^CapEff:.0*$" own/llvm-bolt.log &&
	test_grep "^NoNewPrivs:.1" own/llvm-bolt.log
'

test_expect_success ATTACH,BOLT,ROOT "another user's file is copied, and parsed by a stranger" '
	write_telling_bolt &&
	copy_workers &&
	chown -R 65534 bin &&
	cd bin &&
	start_service $AS_NOBODY ./workers &&
	start_loop --children --dir "$TEST_DIR/theirs" --bolt ../telling-bolt --drift 1 &&
	wait_until has_rounds 1 "4 of 4" &&
	stop_loop &&
	target_works &&
	cd .. &&
	test_grep "^Uid:(.65521){4}" theirs/llvm-bolt.log &&
	test_grep "^Groups:[^0-9]*$" theirs/llvm-bolt.log &&
	test_grep ! "it can read" theirs/llvm-bolt.log &&
	test -z "$(find theirs ! -user root)" &&
	is_swapped $(family_of "$target")
'

test_expect_success ATTACH,BOLT,ROOT "a layout made from one user's file is not given to another's" '
	copy_workers &&
	chown 65534 bin/workers &&
	start_service bin/workers &&
	start_loop --children --dir owners &&
	wait_until has_rounds 1 swapped &&
	stop_loop &&
	kill "$target" &&
	copy_workers &&
	start_service bin/workers &&
	loop --children --dir owners --rounds 1 --min-branches 4000000000 &&
	is_original $(family_of "$target")
'

test_expect_success ATTACH,BOLT,NAMESPACES "a container's program is served, not the host's of that path" '
	copy_workers &&
	mkdir inside &&
	cp bin/upgraded inside/workers &&
	write_script enter <<-\END &&
		mount --bind bin inside && mount -o remount,bind,ro inside &&
			mount -t tmpfs -o mode=755 none "$OCOLOS_STORE" && exec inside/workers "$@"
	END
	mkdir -p "$OCOLOS_STORE" &&
	start_service unshare --mount --pid --fork --kill-child ./enter &&
	test_when_finished "kill -KILL $target" &&
	start_loop --children --dir contained &&
	wait_until has_rounds 1 "workers: .* swapped.* 4 of 4" &&
	wait_until has_rounds 1 "workers: .* steady" &&
	stop_loop &&
	test_grep ! failed rounds &&
	test "$(readelf -n contained/builds/workers-*/workers.orig | grep "Build ID")" = \
		"$(readelf -n bin/workers | grep "Build ID")" &&
	target_works
'

test_expect_success ATTACH,BOLT,ROOT,USER_NAMESPACE 'a service in a user namespace is served' '
	copy_workers &&
	chown -R 65534 bin &&
	cd bin &&
	start_service $AS_NOBODY unshare --map-root-user --mount ./workers &&
	start_loop --children --dir "$TEST_DIR/rootless" --drift 1 &&
	wait_until has_rounds 1 "steady|failed" &&
	test_grep "4 of 4" rounds &&
	target_works
'

test_expect_success ATTACH,BOLT,NAMESPACES "as a container's first process, it serves and reaps" '
	copy_workers &&
	write_script entry <<-\END &&
		(sleep 0 &)
		exec bin/workers count
	END
	spawn unshare --pid --fork --kill-child --mount-proc ocolos-loop $QUICKLY --dir first -- ./entry >rounds &&
	container=$spawned &&
	test_when_finished "kill -KILL $container 2>/dev/null; cat rounds" &&
	wait_until has_rounds 1 "swapped.* 2 of 2" &&
	first=$(children_of "$container" | xargs) &&
	test "$(children_of "$first" | wc -w)" -eq 2 &&
	kill "$first" &&
	test_expect_code 143 wait "$container"
'

test_expect_success SYSTEMD 'the unit is sound' '
	sed "s|@BINDIR@|$TEST_BIN|" "$TOP/systemd/ocolos-loop@.service.in" >ocolos-loop@.service &&
	systemd-analyze verify --man=no "$PWD/ocolos-loop@journal.service" 2>err &&
	test_grep ! ocolos-loop err
'

test_expect_success ATTACH,BOLT,ROOT "the unit's capabilities are enough for another user's service" '
	bounds=$(sed -n "s/^CapabilityBoundingSet=//p" "$TOP/systemd/ocolos-loop@.service.in" |
		xargs | sed "s/CAP_/+/g; s/ /,/g" | tr A-Z a-z) &&
	copy_workers &&
	chown -R 65534 bin &&
	cd bin &&
	start_service $AS_NOBODY ./workers &&
	spawn setpriv --no-new-privs --bounding-set "-all,$bounds" ocolos-loop --pid "$target" \
		--children $QUICKLY --dir "$TEST_DIR/bounded" >rounds 2>messages &&
	looper=$spawned &&
	test_when_finished "kill $looper; cat $PWD/rounds $PWD/messages" &&
	wait_until has_rounds 1 "steady|failed" &&
	stop_loop &&
	test_grep "4 of 4" rounds &&
	test_grep ! "failed|warning" rounds &&
	test_grep ! warning messages &&
	target_works
'

test_done
