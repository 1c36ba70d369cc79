#!/bin/sh
# Swaps in the situations that make them hard.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/load-lib.sh"

test_optional_prereq IO_URING 'the kernel offers no io_uring' \
	'"$(swap_fixture hazards gcc pie)/app" io-uring </dev/null'
test_optional_prereq USERFAULTS 'may not use userfaultfd' \
	'"$(swap_fixture hazards gcc pie)/app" in-kernel </dev/null'
test_optional_prereq HUGE_TMPFS 'the kernel has no huge pages for tmpfs' \
	'grep -v "\[deny\]" /sys/kernel/mm/transparent_hugepage/shmem_enabled'

in_state() {
	test "$(sed 's/.*) \(.\).*/\1/' "/proc/$pid"/task/*/stat | sort -u)" = "$1"
}

test_expect_success ATTACH,BOLT22 'an idle program is swapped, and its sleep goes on' '
	start_hazards && wait_until in_state S &&
	swap "$layouts/c1" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'a busy thread keeps its registers, flags, red zone and errno' '
	start_hazards busy && loads_repeatedly 8 && finish_target
'

test_expect_success ATTACH,BOLT22 'a thread whose first frame has moved can be borrowed again' '
	start_hazards && bolt_evenly "$app/app" 22 "^_start$|^main$|hazard" outermost &&
	swap outermost && test "$(reported frames_moved)" -ge 1 &&
	swap --status && test_grep "^moved _start$" report &&
	swap_anew outermost && hazards_run app.gen2.so && finish_target
'

test_expect_success ATTACH,BOLT22 'a thread can be borrowed inside malloc' '
	export MALLOC_ARENA_MAX=1 && test_when_finished "unset MALLOC_ARENA_MAX" &&
	start_hazards busy allocate allocate no-main &&
	loads_repeatedly 10 && finish_target
'

test_expect_success ATTACH,BOLT22 'and inside an allocator that is part of a stripped program' '
	app=$(swap_fixture hazards gcc pie -DOWN_ALLOCATOR) && probe=$(address_of "$app/app" hazard_probe) &&
	strip -o app "$app/app" && elfrecover -o app.orig app && layouts=$PWD &&
	build_layouts "$PWD/app.orig" 22 "^sub_$probe$" && start_target ./app busy allocate no-main &&
	loads_repeatedly 10 && finish_target
'

for trait in in-callback loader-lock; do
	test_expect_success ATTACH,BOLT22 "the dynamic linker's lock is no obstacle: $trait" '
		start_hazards $trait && loads_repeatedly 2 && finish_target
	'
done

test_expect_success ATTACH,BOLT22 'an entry that a signal handler will return into is left alone' '
	start_hazards fault-in-entry sleep-in-entry && wait_until in_state S &&
	swap "$layouts/c1" && test "$(reported entries_left)" = 2 &&
	swap --status && test_grep "^left unpatched hazard_load$" report &&
	test_grep "^left target-in-entry hazard_call$" report &&
	ask release && hazards_run app.gen1.so &&
	swap "$layouts/c1" && swap --status && test_grep "^moved hazard_load$" report &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'no signal is lost or doubled' '
	start_hazards signals &&
	for round in $(seq 10); do swap_anew "$layouts/c1" && swap --rollback || return 1; done &&
	finish_target
'

# The second swap must not use the stub.  Its time may end while it looks at the stalled thread.
test_expect_success ATTACH,BOLT22,SUPERVISION 'a call that outlasts the time limit ends by itself' '
	start_hazards stall-openat && wait_until in_state S && dump_text >original &&
	ls "/proc/$pid/fd" >before && set -- --ignore-seccomp "$layouts/c1" &&
	test_refuses "did not finish our call" swap --timeout 3 "$@" && wait_until is_stalled &&
	dump_text | cmp original - && grep -q "TracerPid:.0" "/proc/$pid/status" &&
	test_refuses "could be borrowed|thread $pid did not stop" swap --timeout 1 "$@" &&
	echo >"/proc/$pid/fd/4" && hazards_run app && ls "/proc/$pid/fd" | test_cmp before - &&
	swap "$@" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'no entry is written while a vfork child shares the memory' '
	start_hazards vfork && dump_text >original &&
	test_refuses "did not stop in time" swap --timeout 1 "$layouts/c1" &&
	dump_text | cmp original - && ask release &&
	swap "$layouts/c1" && hazards_run "$(newest)" && finish_target
'

test_expect_success ATTACH,BOLT22 'a stopped process is swapped and stays stopped' '
	start_hazards && wait_until in_state S && kill -STOP "$pid" && wait_until in_state T &&
	swap "$layouts/c1" && wait_until in_state T &&
	kill -CONT "$pid" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22,IO_URING 'the threads of io_uring are left alone' '
	start_hazards io-uring && swap "$layouts/c1" && test "$(reported threads)" = 1 &&
	hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'a heap that covers the address BOLT chose still grows' '
	# Without randomisation, the heap begins right after the program.
	app=$(swap_fixture victim gcc nopie) && bolt_evenly "$app/app" 22 "victim|area" high -no-huge-pages=0 &&
	start_target setarch -R "$app/app" -H 64 && ask brk && set -- $answer &&
	chosen=0x$(nm high | awk "\$3 == \"victim_direct\" { print \$1 }") &&
	test $(($2 <= chosen && chosen < $3)) = 1 && end=$3 &&
	swap high && victim_runs app.gen1.so &&
	ask brk && set -- $answer && test $(($3 > end)) = 1 && finish_target
'

test_expect_success ATTACH,BOLT22 'a generation too large to go below a non-PIE leaves the heap room' '
	app=$(swap_fixture victim gcc nopie) && layouts=$(layouts_fixture "$app" 22) &&
	start_target setarch -R "$app/app" &&
	swap --huge-pages "$layouts/c1" && victim_runs app.gen1.so &&
	start=$(sed -n "/gen1/{s/-.*//p;q}" "/proc/$pid/maps") &&
	test $((0x$start > 0x70000000 && 0x$start % 0x200000 == 0)) = 1 &&
	ask brk && finish_target
'

test_expect_success ATTACH,BOLT22 'the executable and libc may have been replaced on disk' '
	app=$(swap_fixture hazards gcc pie) && layouts=$(layouts_fixture "$app" 22) &&
	mkdir old && cp "$app/app" "$(gcc -print-file-name=libc.so.6)" old/ &&
	start_target env LD_LIBRARY_PATH="$PWD/old" old/app &&
	rm old/* && echo other >old/app && grep -q "old/libc.*deleted" "/proc/$pid/maps" &&
	swap "$layouts/c1" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'three hundred parked frames move there and back' '
	start_hazards many && wait_until in_state S &&
	swap "$layouts/c1" && test "$(reported threads) $(reported frames_moved)" = "301 300" &&
	swap --rollback && test "$(reported frames_moved) $(reported frames_left)" = "300 0" &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a thread caught where its stack does not unwind is visited again' '
	start_hazards flicker &&
	for round in $(seq 10); do
		swap_anew "$layouts/c1" && cat report &&
		test "$(reported frames_moved) $(reported frames_left) $(reported stacks_unread)" = "1 0 0" ||
		return 1
	done &&
	finish_target
'

test_expect_success ATTACH,BOLT22,PERF_EVENTS 'so is one that may have copied its return address' '
	start_hazards switch && swap "$layouts/c1" && test "$(reported frames_left)" = 0 &&
	swap --rollback && test "$(reported frames_moved)" = 1 && finish_target
'

test_expect_success ATTACH,BOLT22 'a stack that never unwinds is reported' '
	start_hazards hidden && swap "$layouts/c1" && test "$(reported stacks_unread)" = 1 &&
	ask release && swap --rollback && test "$(reported stacks_unread)" = 0 && finish_target
'

test_expect_success ATTACH,BOLT22,USERFAULTS 'a thread that waits in the kernel holds up no other' '
	start_hazards in-kernel && wait_until grep -q "State:.D" "/proc/$pid"/task/*/status &&
	spawn swap "$layouts/c1" && wait_until hazards_run app.gen1.so &&
	ask release && wait "$spawned" && finish_target
'

test_expect_success ATTACH,BOLT22 'a main thread that has exited is passed over' '
	start_hazards no-main && wait_until grep -q "State:.Z" "/proc/$pid/status" &&
	swap "$layouts/c1" && hazards_run app.gen1.so && swap --status &&
	swap --rollback && hazards_run app && finish_target
'

# swap_huge_on MOUNT-OPTION...: a huge generation on such a file system, with its smaps in ./mapping.
swap_huge_on() {
	app=$(swap_fixture hazards gcc pie) && layouts=$(layouts_fixture "$app" 22) &&
		mkdir -p volume &&
		start_target unshare -m sh -c "mount $* none volume && exec $app/app" &&
		swap --huge-pages --store "$PWD/volume/store" "$layouts/c1" 2>err &&
		hazards_run app.gen1.so && sed -n "/gen1/,/^VmFlags/p" "/proc/$pid/smaps" >mapping &&
		test_grep "^[0-9a-f]*[02468ace]00000-" mapping && test_grep "^Size: *2052 kB" mapping
}

test_expect_success ATTACH,BOLT22,MOUNTS,HUGE_TMPFS '--huge-pages gives huge pages' '
	swap_huge_on -t tmpfs -o huge=always,mode=755 && test_cmp /dev/null err &&
	test_grep "^ShmemPmdMapped: *2048 kB" mapping
'

test_expect_success ATTACH,BOLT22,MOUNTS 'or says that it cannot' '
	swap_huge_on -t ramfs -o mode=755 && test_grep "no huge pages" err &&
	test_grep ! "PmdMapped: *[1-9]" mapping
'

test_expect_success ATTACH,BOLT22 'on any file system, it warns exactly if it gave none' '
	start_hazards && swap --huge-pages "$layouts/c1" 2>err && hazards_run app.gen1.so &&
	test $(($(grep -c "no huge pages" err) + $(grep -c "PmdMapped: *2048 kB" "/proc/$pid/smaps"))) = 1
'

test_done
