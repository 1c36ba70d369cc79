#!/bin/sh
# The less usual linkers, compiler options and layouts, in a running process.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

runs_generation() {
	wait_until victim_runs "$(basename "$(reported file)")"
}

for build in '22 clang pie -fuse-ld=lld' '19 clang nopie -fuse-ld=lld' '22 gcc static-pie' \
	'19 gcc nopie -fcf-protection' '22 gcc pie -fno-plt -Os'; do
	test_expect_success "ATTACH,CLANG,LLD,BOLT${build%% *}" "BOLT $build" '
		app=$(swap_fixture victim ${build#* }) &&
		layouts=$(layouts_fixture "$app" ${build%% *}) &&
		start_target "$app/app" &&
		swap "$layouts/c1" && runs_generation &&
		swap "$layouts/c2" && runs_generation &&
		swap --rollback && wait_until victim_runs app &&
		finish_target
	'
done

# BOLT 19 loses the size of .text.cold if an empty .text.warm lies at the same address.
test_expect_success ATTACH,BOLT19,BOLT22 'layouts of every kind, one after the other' '
	app=$(swap_fixture victim gcc nopie) &&
	start_target "$app/app" &&
	for layout in "22 -lite=0 -no-huge-pages=0" "19 -split-strategy=cdsplit -align-functions=64" \
		"22 -split-strategy=randomN -jump-tables=basic" "19 -split-strategy=all -jump-tables=aggressive" \
		"22 -tail-duplication=aggressive -peepholes=all -align-blocks"; do
		bolt_evenly "$app/app" ${layout%% *} "victim|area" layout ${layout#* } &&
		swap layout && runs_generation || return 1
	done &&
	finish_target
'

# This moves the unwinder, the personality routine, malloc and libc's assembly as well.
test_expect_success ATTACH,BOLT22 'all of a static executable' '
	app=$(swap_fixture victim gcc static) &&
	bolt_evenly "$app/app" 22 "victim|area" layout -lite=0 -reorder-blocks=reverse &&
	start_target "$app/app" -c &&
	swap layout && runs_generation &&
	test "$(reported entries_patched)" -gt 1000 &&
	ask wake &&
	finish_target
'

test_done
