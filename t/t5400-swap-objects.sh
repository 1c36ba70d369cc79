#!/bin/sh
# Programs as they are really run: stripped, replaced, linked or loaded in unusual ways.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

test_optional_prereq MOUNTS 'may not make a mount name space' 'unshare -m mount -t tmpfs none /mnt'

# ship [LINKER-OPTION...]: stripped copies in ./stock, and their originals and layouts in ./built.
ship() {
	app=$(host_fixture pie "$@") && rm -rf stock built && mkdir stock built &&
		cp "$app"/app "$app"/plugin.so "$app"/*.bolt built/ &&
		strip -o stock/app "$app/app" && strip -o stock/plugin.so "$app/plugin.so"
}

start_stock() {
	start_target "$@" stock/app stock/plugin.so
}

# there_and_back DIRECTORY: swaps both objects to the layouts there, and restores their bytes.
there_and_back() {
	{ dump_text && dump_code plugin.so; } >original && test -s original &&
		swap "$1/app.bolt" && swap "$1/plugin.so.bolt" &&
		answers where "app.gen1.so plugin.so.gen1.so" &&
		swap --rollback && answers where "app plugin.so" &&
		{ dump_text && dump_code plugin.so; } | cmp original -
}

test_expect_success ATTACH,BOLT22 'a stripped process takes a layout of its unstripped file' '
	ship && start_stock && there_and_back built && finish_target
'

test_expect_success ATTACH,BOLT22 'and one of a recovered copy, with no build-id' '
	ship -Wl,--build-id=none && rm built/* &&
	for name in app plugin.so; do
		elfrecover -o "built/$name" "stock/$name" &&
		bolt_all "built/$name" "built/$name.bolt" || return 1
	done &&
	start_stock && there_and_back built && finish_target
'

test_expect_success ATTACH,BOLT22 '--orig names an original that is not found, and only the right one' '
	rm -rf "$OCOLOS_STORE" && ship && start_stock && mv built/app hidden && other=$(host_fixture nopie) &&
	refuses "lacks symbols or relocations.*--orig" swap built/app.bolt &&
	refuses "another build" swap --orig "$other/app" built/app.bolt &&
	cp hidden edited && patch_section edited .text 0 cc &&
	refuses "but other code" swap --orig edited built/app.bolt &&
	swap --orig hidden built/app.bolt && answers where "app.gen1.so plugin.so" &&
	swap --status && test_grep "^moved host_exercise/1$" report && finish_target
'

test_expect_success ATTACH,BOLT22 '--status and --rollback need no original, and frames move back' '
	ship && start_stock && dump_code plugin.so >original &&
	swap built/plugin.so.bolt && test "$(reported vtable_slots)" -ge 1 && answers park parked &&
	rm -r built && swap --status 2>err && test_grep "shown by address" err &&
	test_grep "^moved 0x$(address_of "$app/plugin.so" plugin_work)$" report &&
	swap --rollback && answers "" plugin.so && answers where "app plugin.so" &&
	dump_code plugin.so | cmp original - && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT 'the files may have been upgraded under the process' '
	ship && start_stock && rm stock/* && cp "$app/other.so" stock/plugin.so &&
	cp /bin/sh stock/app && there_and_back built && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT 'an ordinary user rolls back though generation files are lost' '
	ship && install -m 755 "$(command -v ocolos-swap)" . && install -d -o 65534 own &&
	start_stock $AS_NOBODY && dump_code plugin.so >original &&
	set -- $AS_NOBODY ./ocolos-swap --pid "$pid" --store "$PWD/own" &&
	"$@" built/app.bolt && "$@" built/plugin.so.bolt && rm -r own/* built &&
	"$@" --status >report && test_grep "^active 1" report && test_grep "^library 1 " report &&
	"$@" --rollback && ask where && test "${answer#* }" = plugin.so &&
	dump_code plugin.so | cmp original - && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT 'a deleted library takes root or its original, and says so' '
	ship && install -m 755 "$(command -v ocolos-swap)" . && install -d -o 65534 own &&
	start_stock $AS_NOBODY && dump_code plugin.so >original && rm stock/plugin.so &&
	set -- $AS_NOBODY ./ocolos-swap --pid "$pid" --store "$PWD/own" &&
	"$@" --orig built/plugin.so built/plugin.so.bolt && answers where "app plugin.so.gen1.so" &&
	"$@" --rollback && answers where "app plugin.so" &&
	"$@" --orig built/plugin.so built/plugin.so.bolt && rm -r own/* built &&
	test_refuses "deleted or replaced; run as root" "$@" --rollback &&
	swap --rollback && dump_code plugin.so | cmp original - && finish_target
'

test_expect_success ATTACH,BOLT22,MOUNTS 'they may lie in a container, behind other files of ours' '
	ship && rm -rf inside && mv stock inside && mkdir stock &&
	cp /bin/sh stock/app && cp "$app/other.so" stock/plugin.so &&
	start_stock unshare -m sh -c "mount --bind inside stock && exec \"\$@\"" sh &&
	there_and_back built && finish_target
'

for kind in pie nopie; do
	test_expect_success ATTACH,BOLT22 "$kind: the code may have moved to anonymous memory" '
		start_host $kind && answers anonymous "anonymous anonymous" &&
		swap "$app/app.bolt" && swap "$app/plugin.so.bolt" &&
		answers where "app.gen1.so plugin.so.gen1.so" &&
		swap --rollback && answers where "anonymous anonymous" && finish_target
	'

	test_expect_success ATTACH,BOLT22 "$kind: the dynamic linker may have been run on the program" '
		app=$(host_fixture $kind) &&
		start_target /lib64/ld-linux-x86-64.so.2 "$app/app" "$app/plugin.so" &&
		there_and_back "$app" && swap --status &&
		test "$(reported executable)" = "$app/app" && finish_target
	'
done

for option in -fuse-ld=gold -Wl,-z,noseparate-code; do
	test_expect_success ATTACH,BOLT22 "$option: a rollback restores the first page too" '
		start_host pie "$option" && dump_code plugin.so >before &&
		swap "$app/plugin.so.bolt" && dump_code plugin.so >after &&
		test_expect_code 1 cmp -s -n 4096 before after &&
		swap --rollback && dump_code plugin.so | cmp before - &&
		there_and_back "$app" && finish_target
	'
done

test_expect_success ATTACH,BOLT22 'vtables that lie among the code are not taken for a patch' '
	app=$(swap_fixture victim gcc nopie -fno-devirtualize-speculatively -Wl,-z,noseparate-code) &&
	layouts=$(layouts_fixture "$app" 22) && start_target "$app/app" && dump_text >original &&
	swap "$layouts/c1" && test "$(reported vtable_slots)" -ge 2 && swap "$layouts/c2" &&
	swap --rollback && dump_text | cmp original - && finish_target
'

test_expect_success ATTACH,BOLT22 'a rollback fails unless the code then equals the file' '
	start_host nopie && swap "$app/app.bolt" && place=0x$(address_of "$app/app" _start) &&
	printf "\314" | dd of="/proc/$pid/mem" bs=1 seek=$((place + 9)) conv=notrunc status=none &&
	test_refuses "our changes are undone.*differs from its executable" swap --rollback &&
	swap --status && test "$(reported active)" = 0 && finish_target
'

test_expect_success ATTACH,BOLT22 'a library that is only called like a generation is none' '
	app=$(host_fixture pie) && cp "$app/plugin.so" x.gen7.so &&
	start_target "$app/app" ./x.gen7.so && swap --status && test_grep ! gen7 report &&
	swap "$app/app.bolt" && answers where "app.gen1.so x.gen7.so" && finish_target
'

test_expect_success ATTACH,BOLT22 '--check with no file judges the process and the store' '
	ship && start_stock && swap --check && test "$(cat report)" = accepted &&
	mkdir -m 777 open && refuses "others can write" swap --check --store "$PWD/open" &&
	finish_target
'

test_done
