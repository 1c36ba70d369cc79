#!/bin/sh
# lbrsample on services of many processes.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/sample-lib.sh"

# The unified hierarchy, and one of version 1 that limits nothing.
hierarchy() {
	case $1 in
	2) awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts ;;
	1) awk '$3 == "cgroup" && $4 ~ /name=systemd/ { print $2; exit }' /proc/mounts ;;
	esac | grep .
}
for version in 1 2; do
	test_optional_prereq "CGROUP$version" "cannot make a control group of version $version" \
		"probe=\$(hierarchy $version)/ocolos-probe-\$\$ && mkdir \"\$probe\" && rmdir \"\$probe\""
done
test_optional_prereq NAMESPACES 'cannot make namespaces, or choose a pid in one' '
	unshare -pf --mount-proc sh -c "echo 99 >/proc/sys/kernel/ns_last_pid"'

build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# start_service COMMAND...: sets $one and $two to the workers' pids.
# shellcheck disable=SC2034 # The tests use them.
start_service() {
	start_target "$@" && two=${answer##* } && one=${answer#ready } && one=${one% *}
}

# has_samples_of PID...
has_samples_of() {
	for wanted; do
		grep -sq "^ *$wanted .*/-/" samples || return
	done
}

sampled_pids() {
	awk '/\/-\// { print $1 }' samples | sort -u
}

has_sampled_pids() {
	test -f samples && test "$(sampled_pids | wc -l)" -ge "$1"
}

# only_sampled PID...: no other process has samples.  A parent that only waits may have some too.
only_sampled() {
	printf '%s\n' "$@" | sort >members && sampled_pids | comm -13 members - >outsiders &&
		test_cmp /dev/null outsiders
}

# translates FUNCTION...: the samples give a profile of ./app with branches in each.
translates() {
	perf2fdata --binary app samples >profile || return
	for function; do
		test_grep "^1 $function/1 " profile || return
	done
}

test_expect_success 'setup: a service, in a file that only this test runs' '
	app=$(sampled_fixture sampled-service) && cp "$app/app" app &&
	pie=$(sampled_fixture sampled-service -fpie -pie)
'

test_expect_success ATTACH '--pid is one process, and an idle one is told of --children' '
	start_service ./app pool && sample --duration 0.1 && test_cmp /dev/null samples &&
	test_grep "add --children" summary && finish_target
'

test_expect_success ATTACH '--children takes in the workers, as forks, and ends with them' '
	start_service ./app pool && start_sampling --children &&
	wait_until has_samples_of "$one" "$two" && finish_target && wait "$sampler" &&
	test_grep "FORK\($one:$one\):\($pid:$pid\)" samples && test_grep "EXIT\($two:$two\)" samples &&
	test_grep "MMAP2 $pid/$pid: .* <[0-9a-f]{40}>\]: r-xp .*/libc\.so" samples &&
	translates first second
'

test_expect_success ATTACH,PERF_EVENTS 'workers that live for three milliseconds are sampled' '
	start_service ./app brief && start_sampling --children && wait_until has_sampled_pids 20 &&
	stop_sampling && test_grep ! "by interrupts|cannot be sampled" summary && finish_target &&
	translates first
'

# A quarter of the second worker's time is in user code, so it has a fifth of all that is.
test_expect_success ATTACH,PERF_EVENTS 'samples follow user time, not CPU time' '
	start_service taskset -c "$(sed -n "s/^Cpus_allowed_list:.*[^0-9]//p" /proc/self/status)" \
		./app kernel &&
	sample --children --depth 16 --branches 16000 &&
	share=$((100 * $(grep -c "^ *$two " samples) / $(count_samples))) &&
	test_number "$share" ">=" 12 && test_number "$share" "<=" 32 && finish_target
'

test_expect_success ATTACH 'the descendants of a command are followed through exec and orphaning' '
	rm -f samples go workers input && mkfifo go input && exec 7<>input &&
	spawn sh -c "exec \"\$@\" >samples 2>summary 7>&-" sh lbrsample --overhead 30 --depth 64 \
		--children -- sh -c "./app pool <input >workers & read -r line <go" &&
	sampler=$spawned && test_when_finished "exec 7>&-" && wait_until has_sampled_pids 2 &&
	echo >go && wait_for_more 100 && exec 7>&- && wait "$sampler" &&
	test_grep "^ok\$" workers && translates first second
'

test_expect_success ATTACH '--exe waits for the service, and follows a restart and an upgrade' '
	cp app served && start_sampling_service --exe served &&
	wait_until grep -sq "no process yet" summary &&
	start_service ./served pool && wait_until has_samples_of "$one" "$two" && finish_target &&
	start_service ./served pool && cp "$pie/app" new && mv new served &&
	wait_for_more 100 && wait_until has_samples_of "$one" "$two" && finish_target &&
	start_service ./served pool && wait_until has_samples_of "$one" "$two" && stop_sampling &&
	test_grep "<$(build_id served)>.*/served\$" samples &&
	finish_target
'

test_expect_success ATTACH '--exe finds the workers of a file that has been replaced, and no others' '
	cp app served && cp app other && mkfifo others && exec 6<>others &&
	test_when_finished "exec 6>&-" && spawn sh -c "exec ./other pool <others 6>&-" &&
	start_service ./served pool 6>&- && cp app new && mv new served &&
	start_sampling_service --exe served 6>&- && wait_until has_samples_of "$one" "$two" &&
	wait_for_more 50 && stop_sampling && only_sampled "$pid" "$one" "$two" && finish_target
'

test_expect_success ATTACH 'a program that was started through the loader is found, and named first' '
	cp "$pie/app" loaded && start_service /lib64/ld-linux-x86-64.so.2 ./loaded pool &&
	sample_service --exe loaded --branches 2000 &&
	head -n 1 samples | grep "MMAP2.*/loaded\$" && finish_target
'

test_expect_success ATTACH,NAMESPACES 'a container has its own file at our path' '
	cp app shadowed && start_service unshare -m \
		sh -c "mount --bind $pie/app shadowed && exec ./shadowed pool" &&
	sample --children --branches 2000 &&
	test_grep "<$(build_id "$pie/app")>.*/shadowed\$" samples &&
	test_refuses "had no process" lbrsample --exe shadowed --duration 0.1 && finish_target
'

# The sampler's own threads take ids too, so it stands still while one is chosen.
test_expect_success ATTACH,NAMESPACES,NO_SANITIZER 'a pid that is used again is another process' '
	cp app served && rm -f samples input && mkfifo input && cat >script <<-\END &&
	set -e
	exec 7<>input
	start() {
		kill -STOP $sampler
		while grep -h "^State:" /proc/$sampler/task/*/status | grep -qv T; do :; done
		echo 999 >/proc/sys/kernel/ns_last_pid
		./served copied <input 7>&- &
		echo 2000 >/proc/sys/kernel/ns_last_pid
		kill -CONT $sampler
	}
	await() {
		until sed -n "/<$1>/,\$p" samples | grep -q "^ *1000 .*/-/"; do sleep 0.02; done
	}
	: >samples
	lbrsample --overhead 30 --depth 64 --exe served >samples &
	sampler=$!
	start
	await "$1"
	kill -KILL 1000
	wait 1000 || cp "$3" new
	mv new served
	start
	await "$2"
	END
	timeout -s KILL "${TEST_PATIENCE:-120}" unshare -pf --kill-child --mount-proc \
		sh script "$(build_id app)" "$(build_id "$pie/app")" "$pie/app" &&
	sed "/<$(build_id "$pie/app")>/q" samples >first && test_grep "EXIT\(1000:1000\)" first
'

# start_in_group DIRECTORY
start_in_group() {
	start_service sh -c 'echo $$ >"$0/cgroup.procs" && exec ./app pool' "$1"
}

for version in 1 2; do
	test_expect_success "ATTACH,CGROUP$version" "a group and a unit of version $version" '
		unit=ocolos-test-$$ && group=$(hierarchy "$version")/$unit.service &&
		mkdir -p "$group/workers" &&
		test_when_finished "exec 7>&-; wait_until rmdir $group/workers $group" &&
		start_in_group "$group" && sample_service --unit "$unit" --branches 50000 &&
		has_samples_of "$one" "$two" && old="$pid $one $two" && only_sampled $old &&
		start_sampling_service --cgroup "$group" &&
		wait_until has_samples_of "$one" "$two" && finish_target &&
		start_in_group "$group/workers" && wait_until has_samples_of "$one" "$two" &&
		stop_sampling && only_sampled $old "$pid" "$one" "$two" && finish_target
	'
done

test_expect_success 'a service that is not there' '
	test_refuses "cannot find .absent" lbrsample --exe absent &&
	test_refuses "is no control group" lbrsample --cgroup . &&
	test_refuses "unit ocolos-absent-$$.service had no process" \
		lbrsample --unit "ocolos-absent-$$" --duration 0.01 -o none && ! test -e none
'

for kind in app pie; do
	test_expect_success ATTACH "text that was copied to anonymous memory is named as its file: $kind" '
		eval "cp \"\$$kind/app\" app" && start_service ./app copied &&
		test_grep "r-xp 0+ 00:00 0 *\$" "/proc/$pid/maps" && sample --branches 5000 &&
		test_grep ! //anon samples && translates first && finish_target
	'
done

test_done
