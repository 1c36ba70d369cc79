#!/bin/sh
# C0, C1, C2, rollback and C1 again, for each way to build and optimise a program.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

# cycle RELEASE COMPILER KIND [COMPILER-OPTION...]
cycle() {
	release=$1
	shift
	app=$(swap_fixture victim "$@") && layouts=$(layouts_fixture "$app" "$release") &&
		start_target "$app/app" -c && victim_runs app && dump_text >original &&
		swap "$layouts/c1" && victim_runs app.gen1.so && ask wake &&
		dump_text >patched && ! cmp -s original patched &&
		swap "$layouts/c2" && victim_runs app.gen2.so && ask wake &&
		swap --rollback && victim_runs app && dump_text | cmp original - &&
		swap "$layouts/c1" && victim_runs app.gen1.so && ask wake &&
		finish_target
}

for release in 19 22; do
	for kind in pie nopie static; do
		test_expect_success "ATTACH,BOLT$release" "gcc, $kind, BOLT $release" \
			"cycle $release gcc $kind"
		test_expect_success "ATTACH,BOLT$release,CLANG,VARIANT" "clang, $kind, BOLT $release" \
			"cycle $release clang $kind"
	done
done

test_expect_success ATTACH,BOLT22 'static PIE' 'cycle 22 gcc static-pie'
test_expect_success ATTACH,BOLT22 'endbr64, frame pointers and an unwinder of its own' '
	cycle 22 gcc pie -fcf-protection -fno-omit-frame-pointer -static-libgcc -static-libstdc++
'
test_expect_success ATTACH,BOLT22,CLANG,LLD 'lld' 'cycle 22 clang pie -fuse-ld=lld'

test_done
