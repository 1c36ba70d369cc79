#!/bin/sh
# Loading leaves no trace in the target, and all that looks up an address finds the generation.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/load-lib.sh"

test_lazy_prereq BOEHM 'libgc-dev is not installed' 'echo "#include <gc.h>" | gcc -E -'
test_lazy_prereq GDB 'gdb is not installed' 'command -v gdb'

# names_are FILE: dladdr() and backtrace_symbols() name the function.
names_are() {
	ask names && test "${answer% *}" = "$1 watchful_inner"
}

# The whole cycle, for a C library or an unwinder.  The second load meets what the first left.
cycles() {
	start_watchful "$1" && hazards_run app && dump_text app >original &&
		swap --check "$layouts/c1" && loads_repeatedly 3 &&
		swap --rollback && hazards_run app && dump_text app | cmp original - &&
		swap "$layouts/c1" && hazards_run app.gen4.so
}

for form in pie static static-pie; do
	test_expect_success ATTACH,BOLT22 "$form: the heap is not touched, then or on first use" '
		start_watchful $form && hazards_run app && ask heap && before=$answer &&
		loads_repeatedly 2 && ask heap && test "$answer" = "$before" && finish_target
	'

	test_expect_success ATTACH,BOLT22 "$form: a signal handler and a child can unwind meanwhile" '
		start_watchful $form profile fork && loads_repeatedly 6 && finish_target
	'
done

test_expect_success ATTACH,BOLT22,BOEHM "Boehm's collector never waits for the borrowed thread" '
	start_watchful boehm boehm && loads_repeatedly 12 && finish_target
'

test_expect_success ATTACH,BOLT22 'nor does one that stops a thread inside malloc first' '
	start_watchful pie stop-the-world && loads_repeatedly 12 && finish_target
'

for trait in pending-error kept-error; do
	test_expect_success ATTACH,BOLT22 "dlerror() is undisturbed: $trait" '
		start_watchful pie $trait && loads_repeatedly 2 && finish_target
	'
done

for traits in coroutine 'busy coroutine' deep in-handler; do
	test_expect_success ATTACH,BOLT22 "nothing is written below the red zone: $traits" '
		start_watchful pie $traits && loads_repeatedly 2 && swap --rollback &&
		hazards_run app && finish_target
	'
done

test_expect_success ATTACH,BOLT22 'no descriptor, signal mask or mapping is left but the files' '
	traces() {
		ls "/proc/$pid/fd" && grep "^Sig[BIC]" "/proc/$pid/status" &&
		grep -v "$OCOLOS_STORE" "/proc/$pid/maps"
	} &&
	start_watchful pie && hazards_run app && traces >before &&
	loads_repeatedly 2 && traces >after && test_cmp before after &&
	test "$(grep -c "r-xp .*$OCOLOS_STORE" "/proc/$pid/maps")" = 3
'

for version in 2.17 2.28 2.34; do
	test_expect_success ATTACH,BOLT22,OLD_GLIBC "a PIE on glibc $version" '
		cycles glibc-$version && grep -q "/$version/.*/libc" "/proc/$pid/maps" &&
		names_are app.gen4.so && finish_target
	'
done

test_expect_success ATTACH,BOLT22,MUSL,LLVM_UNWINDER 'musl' '
	cycles musl && names_are app.gen4.so && finish_target
'

for form in musl-static musl-static-stripped; do
	test_expect_success ATTACH,BOLT22,MUSL,LLVM_UNWINDER "$form" 'cycles $form && finish_target'
done

test_expect_success ATTACH,BOLT22,LLVM_UNWINDER "LLVM's unwinder in a static PIE" '
	cycles static-llvm && finish_target
'

for form in static-stripped static-pie-stripped; do
	test_expect_success ATTACH,BOLT22 "$form" 'cycles $form && finish_target'
done

# It takes every gap that mmap would give out, and 8 GiB more, as a large shared buffer does.
build_crowd() {
	gcc -shared -fPIC -x c - -o crowd.so <<'EOF'
#include <sys/mman.h>
__attribute__((constructor)) void crowd(void) {
	char *bottom = mmap(0, 8UL << 30, 0, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	while ((char *)mmap(0, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) > bottom) continue;
}
EOF
}

test_expect_success ATTACH,BOLT22 'a library with no room around it uses the gap below the stack' '
	build_crowd && app=$(host_fixture pie) &&
	start_target env LD_PRELOAD="$app/plugin.so $PWD/crowd.so" "$app/app" "$app/plugin.so" &&
	swap "$app/plugin.so.bolt" && ask where && test "${answer##*[ =]}" = plugin.so.gen1.so &&
	grep -B2 -F "[stack]" "/proc/$pid/maps" >below && test_grep gen1 below &&
	test_grep ocolos-lookup below && finish_target
'

test_expect_success ATTACH,BOLT22 'only a tracer may write to code' '
	for form in pie static; do
		start_watchful $form && preloaded tracer-writes swap "$layouts/c1" &&
		hazards_run app.gen1.so && finish_target || return 1
	done
'

test_expect_success ATTACH,BOLT22 'a crash report keeps its names, and batdump gives its lines' '
	start_watchful pie && names_are app && loads_repeatedly 1 && names_are app.gen1.so &&
	batdump --address "${answer##* }" "$(reported file)" >original &&
	addr2line -f -e "$app/app" <original >lines &&
	test_grep "^watchful_inner$" lines && test_grep "watchful.c:[0-9]+" lines
'

for form in pie static static-pie; do
	test_expect_success ATTACH,BOLT22,GDB "$form: gdb names the frames, live and in a core" '
		start_watchful $form && loads_repeatedly 2 && crashed=$app/app &&
		timeout 120 gdb -nx -batch -p "$pid" -ex "break abort" -ex "shell echo crash >questions" \
			-ex continue -ex backtrace -ex "gcore core" -ex kill >live 2>&1 &&
		start_watchful pie && loads_repeatedly 1 &&
		gdb -nx -batch "$crashed" core -ex backtrace >dead 2>&1 &&
		for file in live dead; do
			test_grep "in watchful_inner \(\) from .*/app.gen2.so" $file &&
			test_grep "in watchful_outer \(\) from .*/app.gen2.so" $file &&
			test_grep " main \(" $file || return 1
		done
	'
done

test_done
