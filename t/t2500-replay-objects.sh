#!/bin/sh
# One build among the many objects of a process: libraries, generations, and their look-alikes.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"
. "$TOP/t/record-lib.sh"

# lay_out ELF: ELF.bolt, with every block moved.
lay_out() {
	# shellcheck disable=SC2046
	/usr/lib/llvm-22/bin/llvm-bolt "$1" -o "$1.bolt" $(ocolos-swap --bolt-flags "$1") \
		-lite=0 -reorder-blocks=reverse >bolt.log 2>&1
}

test_expect_success PERF 'setup' '
	build_recorded libwork.so -DLIBRARY -shared -fPIC -Wl,-soname,libwork.so &&
	cp libwork.so work.orig && strip libwork.so &&
	build_recorded client -DCLIENT -Wl,--no-as-needed,-rpath,"$PWD" libwork.so
'

test_expect_success PERF 'the named build may be a library, stripped where it ran' '
	record ./client 100 && converts --binary work.orig text && mv actual expect &&
	test "$(total expect)" -eq "$(perf script -i data -F ip,dso | grep -c libwork)" &&
	gives_expected --binary work.orig data
'

test_expect_success PERF,BOLT22 'lbrmap reads perf.data, and tells the next filter of a library' '
	lay_out work.orig && lbrmap --bat work.orig.bolt text >expect &&
	lbrmap --bat work.orig.bolt data >mapped && test_cmp expect mapped && converts mapped
'

test_expect_success ATTACH,PERF,BOLT22 'the generations of a library and of its program are kept apart' '
	export OCOLOS_STORE="$PWD/store" && lay_out client && serve ./client 100 serve &&
	ocolos-swap --pid $server work.orig.bolt && ocolos-swap --pid $server client.bolt &&
	record_server && stop_server &&
	in_generation=$(perf script -i data -F ip,dso | grep -c "libwork.so.gen1.so") &&
	for options in "" --ignore-build-id; do
		converts --binary work.orig $options text && test_grep " $in_generation translated" err ||
			return 1
	done &&
	mv actual expect && gives_expected --binary work.orig data &&
	{ perf2fdata --allow-empty text >actual 2>err || cat err; } &&
	test_grep "outside .*client" err && test_grep ! leaf actual
'

test_expect_success ATTACH,PERF,BOLT22 'a generation that is gone stops only the conversion of its own build' '
	sed "s|: r-xp /.*/client.gen|: r-xp /nowhere/client.gen|" text >partly &&
	converts --binary work.orig partly && test_cmp expect actual &&
	sed "s|: r-xp /.*/libwork.so.gen|: r-xp /nowhere/libwork.so.gen|" text >partly &&
	test_refuses "libwork.so.gen1.so, which cannot be read" perf2fdata --binary work.orig partly
'

test_expect_success ATTACH,PERF,BOLT22 'a generation leads to the original of a stripped program' '
	build_recorded app && strip -o shipped app && lay_out app && serve ./shipped 100 serve &&
	ocolos-swap --pid $server app.bolt && record_server && stop_server &&
	converts --binary app text && mv actual expect && gives_expected text &&
	outside=$(sed -n "s/.* \([0-9]*\) outside.*/\1/p" err) &&
	{ grep "MMAP.*shipped$" text && grep -v "MMAP.*shipped$" text; } >reordered &&
	gives_expected reordered && test_grep " $outside outside" err
'

test_expect_success PERF 'a library that is only named like a generation is none' '
	build_recorded x.gen7.so -DLIBRARY -shared -fPIC &&
	record sh -c "LD_PRELOAD=$PWD/x.gen7.so ./client 60" &&
	converts --binary x.gen7.so text &&
	pid=$(awk "/MMAP.*client\$/ { print \$1 }" text) &&
	start=$(sed -n "s/.*\[\(0x[0-9a-f]*\)(.*client$/\1/p" text) &&
	printf "%7d cpu-clock:u: %16x\n" "$pid" $((start - 0x1000 + 0x$(address_of client main))) >>text &&
	perf2fdata text >expect && test_grep "^1 main " expect &&
	rm x.gen7.so && perf2fdata text >actual 2>err && test_cmp expect actual &&
	test_grep "left out as another build.s, by its name: .*x.gen7.so" err
'

test_done
