#!/bin/sh
# make deps and find-bolt, on a made-up machine whose package tools only keep lists.
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"machine/$1" && chmod +x "machine/$1"
}

# Every package but those named is installed, and every one but bolt-22 can be had.
machine_lacking() {
	rm -rf machine && mkdir machine && : >calls && printf '%s\n' "$@" >lacking || return
	for tool in cat dirname env fmt grep readlink sort tail; do
		ln -s "$(command -v "$tool")" machine/ || return
	done
	stand_in dpkg-query "grep -qxF \"\$4\" '$PWD/lacking' || echo installed" &&
		stand_in apt-cache '[ "$2" = bolt-22 ] || echo "Candidate: 1"' &&
		stand_in apt-get "echo apt-get \"\$@\" >>'$PWD/calls'" &&
		stand_in sudo "echo sudo >>'$PWD/calls'; exec \"\$@\"" &&
		stand_in id 'echo 0' &&
		stand_in llvm-bolt :
}

deps() {
	env PATH="$PWD/machine" LLVM_BOLT="${bolt_setting:-}" "$TOP/scripts/deps" "$@"
}

test_expect_success 'with everything there it does and says nothing' '
	machine_lacking &&
	deps build demo check >out 2>&1 &&
	test ! -s out && test ! -s calls
'

test_expect_success 'it installs what the groups lack and nothing else' '
	machine_lacking libelf-dev valgrind bolt-16 &&
	deps build demo &&
	test_grep "recommends libelf-dev valgrind$" calls &&
	test_grep ! sudo calls
'

test_expect_success 'an ordinary user goes through sudo, or is told what is missing' '
	machine_lacking libelf-dev &&
	stand_in id "echo 1000" &&
	deps build &&
	test "$(grep -c sudo calls)" -eq "$(grep -c apt-get calls)" &&
	test_grep libelf-dev calls &&
	rm machine/sudo &&
	test_refuses "cannot be installed: libelf-dev" deps build
'

test_expect_success 'a machine with no BOLT gets one, the newest to be had' '
	machine_lacking &&
	(bolt_setting=absent && deps build demo) &&
	test_grep "recommends bolt-19$" calls
'

test_expect_success 'a release of BOLT that no source has is named and left out' '
	machine_lacking bolt-16 bolt-22 &&
	deps check 2>err &&
	test_grep "no package source has bolt-22" err &&
	test_grep "recommends bolt-16$" calls
'

test_expect_success 'a failure of apt-get is a failure' '
	machine_lacking libelf-dev &&
	stand_in apt-get "exit 100" &&
	test_expect_code 100 deps build
'

test_expect_success 'without Debian it names what is needed' '
	machine_lacking &&
	rm machine/dpkg-query machine/apt-get &&
	deps build 2>err &&
	test_grep libzydis-dev err
'

test_expect_success 'make asks for the groups that its other goals need' '
	groups() { MAKEFLAGS= make -n -k -C "$TOP" deps "$@" 2>&1 | sed -n "s/^scripts.deps//p" | xargs; } &&
	test "$(groups)" = "build demo check" &&
	test "$(groups uninstall)" = build &&
	test "$(groups demo-translate)" = "build demo" &&
	test "$(groups check-install)" = "build demo check"
'

test_expect_success 'the Debian package asks for the libraries that make deps does' '
	cat "$TOP"/mk/packages/*.build | grep -e -dev | grep -vx libc6-dev | sort -u >expect &&
	grep -oE "[a-z0-9]+-dev" "$TOP/debian/control" | sort >actual &&
	test_cmp expect actual
'

test_expect_success BOLT16,BOLT19 'BOLT is found by the setting, then on PATH, then in /usr/lib' '
	machine_lacking &&
	find_bolt() { env PATH="$PWD/machine" LLVM_BOLT="$1" "$TOP/scripts/find-bolt" perf2bolt; } &&
	test "$(find_bolt /usr/lib/llvm-16/bin/llvm-bolt)" = /usr/lib/llvm-16/bin/perf2bolt &&
	test "$(find_bolt "")" = "$(pwd -P)/machine/perf2bolt" &&
	rm machine/llvm-bolt &&
	find_bolt "" >found &&
	test_grep "^/usr/lib/llvm-(19|2.)/bin/perf2bolt" found &&
	test_refuses "cannot be run" find_bolt absent
'

test_done
