#!/bin/sh
# Swaps in the situations that make them hard.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

test_optional_prereq IO_URING 'the kernel offers no io_uring' \
	'"$(swap_fixture hazards gcc pie)/app" io-uring </dev/null'
test_optional_prereq USERFAULTS 'may not use userfaultfd' \
	'"$(swap_fixture hazards gcc pie)/app" in-kernel </dev/null'

in_state() {
	test "$(sed 's/.*) \(.\).*/\1/' "/proc/$pid"/task/*/stat | sort -u)" = "$1"
}

test_expect_success ATTACH,BOLT22 'an idle program is swapped, and its sleep goes on' '
	start_hazards && wait_until in_state S &&
	swap "$layouts/c1" && hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'a busy thread keeps its registers, flags, red zone and errno' '
	start_hazards busy &&
	for round in 1 2 3 4 5 6 7 8; do
		swap "$layouts/c1" && hazards_run "app.gen$round.so" || return 1
	done &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a thread whose first frame has moved can be borrowed again' '
	start_hazards && bolt_evenly "$app/app" 22 "^_start$|^main$|hazard" outermost &&
	swap outermost && test "$(reported frames_moved)" -ge 1 &&
	swap --status && test_grep "^moved _start$" report &&
	swap outermost && hazards_run app.gen2.so && finish_target
'

test_expect_success ATTACH,BOLT22 'no thread is borrowed inside malloc' '
	export MALLOC_ARENA_MAX=1 && test_when_finished "unset MALLOC_ARENA_MAX" &&
	start_hazards busy allocate allocate no-main &&
	for round in $(seq 10); do swap "$layouts/c1" || return 1; done &&
	hazards_run app.gen10.so && finish_target
'

test_expect_success ATTACH,BOLT22 'nor inside an allocator that is part of the program' '
	app=$(swap_fixture hazards gcc pie -DOWN_ALLOCATOR) && layouts=$(layouts_fixture "$app" 22) &&
	start_target "$app/app" busy allocate no-main &&
	for round in $(seq 10); do swap "$layouts/c1" || return 1; done &&
	hazards_run app.gen10.so && finish_target
'

test_expect_success ATTACH,BOLT22 'no thread is borrowed in a callback of the dynamic linker' '
	start_hazards in-callback &&
	test_refuses "safe to borrow" swap --timeout 0.5 "$layouts/c1" &&
	test -z "$(find store/"$pid"-* -type f)" &&
	hazards_run app && finish_target
'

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
	for round in $(seq 10); do swap "$layouts/c1" && swap --rollback || return 1; done &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a call that outlasts the time limit ends by itself' '
	start_hazards loader-lock && dump_text >original &&
	test_refuses "did not finish our call" swap --timeout 2 "$layouts/c1" &&
	dump_text | cmp original - && grep -q "TracerPid:.0" "/proc/$pid/status" &&
	echo >"/proc/$pid/fd/4" && hazards_run app && ask release &&
	swap "$layouts/c1" && hazards_run app.gen2.so && finish_target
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
		swap "$layouts/c1" && cat report &&
		test "$(reported frames_moved) $(reported frames_left) $(reported stacks_unread)" = "1 0 0" ||
		return 1
	done &&
	finish_target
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

test_expect_success ATTACH,BOLT22 '--huge-pages gives huge pages, or says that it cannot' '
	start_hazards && swap --huge-pages "$layouts/c1" 2>err && hazards_run app.gen1.so &&
	{ grep "no huge pages" err || test_grep "^FilePmdMapped: *2048 kB" "/proc/$pid/smaps"; }
'

test_done
