#!/bin/sh
# In a library's generation, all that the dynamic linker decides keeps its meaning.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/fixtures-generation.sh"

# build [OPTION...]
build() {
	g++ -O2 -shared -fPIC -Wl,--emit-relocs,-z,lazy "$@" "$TOP/t/fixtures/shared/library.cc" \
		-o libshared.so
}

# keeps_its_meaning ORIGINAL: "bind" makes the first call through one PLT stub.
keeps_its_meaning() {
	start_target ./host && answers check old &&
		swap --orig "$1" libshared.bolt && answers check new && answers bind new &&
		swap --status && test_grep ! '^left .* library_' report &&
		swap --rollback && answers bind old && finish_target
}

test_expect_success 'set up' '
	build &&
	g++ -O2 -pthread "$TOP/t/fixtures/shared/host.cc" libshared.so -Wl,-rpath,"$PWD" -o host
'

for release in 19 22; do
	test_expect_success BOLT$release,ATTACH "relinked, BOLT $release" '
		bolt_all $release libshared.so libshared.bolt && keeps_its_meaning libshared.so
	'
done

for options in -Wl,--build-id=none '-mtls-dialect=gnu2 -fno-plt' \
	'-ftls-model=initial-exec -fcf-protection -fuse-ld=gold'; do
	test_expect_success BOLT22,ATTACH "stripped, $options" '
		build $options &&
		as_shipped libshared.so &&
		bolt_all 22 libshared.so.orig libshared.bolt && keeps_its_meaning libshared.so.orig
	'
done

for release in 19 22; do
	test_expect_success BOLT$release,ATTACH "bound at start-up and with no PLT stubs, BOLT $release" '
		build -Wl,-z,now && bolt_safe $release libshared.so libshared.bolt -lite=0 -plt=all &&
		keeps_its_meaning libshared.so
	'
done

test_done
