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

# keeps_its_meaning RELEASE ORIGINAL: "bind" makes the first call through one PLT stub.
keeps_its_meaning() {
	bolt_all "$1" "$2" libshared.bolt && start_target ./host && answers check old &&
		swap --orig "$2" libshared.bolt && answers check new && answers bind new &&
		swap --status && test_grep ! '^left .* library_' report &&
		swap --rollback && answers bind old && finish_target
}

# Each word of the library's relocated read-only pages, after its link-time address.
read_only_data() {
	base=$(sed -n '/libshared.so$/{s/-.*//p;q}' "/proc/${pid:?}/maps") &&
		range=$(awk '$2 == "r--p" && /libshared.so$/ { last = $1 } END { print last }' "/proc/$pid/maps") &&
		perl -e 'my ($base, $start, $end) = map hex, @ARGV;
			sysseek STDIN, $start, 0 and sysread STDIN, $words, $end - $start or die;
			printf "%016x %x\n", ($start += 8) - 8 - $base, $_ for unpack "Q*", $words' \
			"$base" "${range%-*}" "${range#*-}" <"/proc/$pid/mem"
}

test_expect_success 'set up' '
	build &&
	g++ -O2 -pthread "$TOP/t/fixtures/shared/host.cc" libshared.so -Wl,-rpath,"$PWD" -o host
'

for release in 19 22; do
	test_expect_success BOLT$release,ATTACH "relinked, BOLT $release" '
		keeps_its_meaning $release libshared.so
	'
done

for options in -Wl,--build-id=none '-mtls-dialect=gnu2 -fno-plt' \
	'-ftls-model=initial-exec -fcf-protection -fuse-ld=gold'; do
	test_expect_success BOLT22,ATTACH "stripped, $options" '
		build $options &&
		as_shipped libshared.so &&
		keeps_its_meaning 22 libshared.so.orig
	'
done

test_expect_success BOLT22,ATTACH 'a bound PLT slot leads to the new code and back, unless it is interposed' '
	cat >calls.cc <<-\EOF &&
		extern "C" int own(int x) { return 3 * x + 1; }
		extern "C" int taken(int x) { return 5 * x + 1; }
		extern "C" int both(int x) { return own(x) + taken(x); }
	EOF
	grep "int taken(" calls.cc | g++ -shared -fPIC -xc++ - -o taker.so &&
	build -Wl,-z,now,-z,relro calls.cc && as_shipped libshared.so &&
	bolt_all 22 libshared.so.orig libshared.bolt &&
	start_target env LD_PRELOAD=./taker.so ./host && answers check old &&
	read_only_data >before &&
	swap --orig libshared.so.orig libshared.bolt && answers check new &&
	read_only_data | grep -vxFf before | cut -d" " -f1 >changed &&
	readelf -rW libshared.so | awk "/JUMP_SLOT/ && \$5 == \"own\" { print \$1 }" >expect &&
	test -s expect && test_cmp expect changed &&
	swap --rollback && answers bind old && read_only_data >after && test_cmp before after &&
	finish_target
'

test_done
