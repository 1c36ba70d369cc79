#!/bin/sh
# The three ways to install, each from the last commit and away from the checkout.  They build
# everything three times, so `make check-install` runs this and `make check` does not.
# shellcheck disable=SC2154 # the tests' bodies set them
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

test_lazy_prereq GIT 'this is not a git checkout' 'git -C "$TOP" rev-parse HEAD'
test_lazy_prereq DEBHELPER 'debhelper is not installed' 'command -v dh dpkg-buildpackage'

MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

# Only the installed tools can be found.
installed() {
	env PATH="$prefix/bin:/usr/bin:/bin" OCOLOS_STORE="$PWD/store" "$@"
}

pipeline_runs() {
	installed sh -ec 'lbrmap --bat "$1/app.bolt" --orig "$2/app" "$1/deep.txt" "$2/deep.txt" |
		perf2fdata --orig "$2/app" -o mixed.fdata' sh "$bolted" "$original" &&
		"$("$TOP/scripts/find-bolt")" "$original/app" -o again.bolt -data mixed.fdata >log 2>&1 &&
		test_grep "non-empty execution profile" log &&
		test_grep ! "stale" log
}

# The workload checks its own answers, so its exit status says that the swap did no harm.
loop_runs() {
	rm -rf loop && spawn "$original/app" >workload.out && wait_until grep -q ready workload.out &&
		installed ocolos-loop --pid "$spawned" --rounds 1 --duration 2 --overhead 20 \
			--min-branches 1000 --nice 0 --dir "$PWD/loop" &&
		installed ocolos-swap --pid "$spawned" --status >status &&
		test_grep "^active 1$" status &&
		kill "$spawned" && wait "$spawned"
}

has_every_part() {
	for tool in batdump batrev elfrecover fdatadiff fdatamerge lbrmap lbrsample ocolos-loop \
		ocolos-swap perf2fdata; do
		"$prefix/bin/$tool" --version | grep -F "$version" &&
			ls -L "$prefix/share/man/man1/$tool".1* \
				"$prefix/share/bash-completion/completions/$tool" || return
	done
	ls "$prefix"/share/man/man7/ocolos.7* &&
		grep "^ExecStart=/.*/bin/ocolos-loop " "${prefix%/usr}/lib/systemd/system/ocolos-loop@.service"
}

test_expect_success 'setup' '
	version=$(sed -n "s/^VERSION = //p" "$TOP/Makefile") &&
	original=$(program_fixture sqlite) &&
	bolted=$(bolt_fixture "$original" 19)
'

test_expect_success GIT 'the archive installs with the flags given, under DESTDIR' '
	make -C "$TOP" BUILD="$PWD/made" dist &&
	tar -xzf "made/ocolos-tools-$version.tar.gz" &&
	make -C "ocolos-tools-$version" CC=gcc CFLAGS="-O0 -frecord-gcc-switches" \
		LDFLAGS=-Wl,-z,now DESTDIR="$PWD/a stage" PREFIX=/opt/ocolos install &&
	prefix="$PWD/a stage/opt/ocolos" &&
	has_every_part &&
	readelf -p .GCC.command.line -d "$prefix/bin/lbrmap" >flags &&
	test_grep "[-]O0" flags && test_grep ! "[-]O2" flags && test_grep NOW flags
'

test_expect_success GIT 'from the archive, the pipeline and the loop run' '
	mv "ocolos-tools-$version" moved-away && pipeline_runs && loop_runs
'

test_expect_success GIT 'uninstall leaves no file' '
	make -C moved-away DESTDIR="$PWD/a stage" PREFIX=/opt/ocolos uninstall &&
	test -z "$(find "a stage" ! -type d)"
'

test_expect_success GIT,CLANG 'from a git URL, built by Clang, the pipeline and the loop run' '
	git clone -q "file://$TOP" clone &&
	prefix=$PWD/from-git &&
	make -C clone CC=clang CFLAGS="-O0 -Werror" PREFIX="$prefix" install &&
	rm -rf clone &&
	readelf -p .comment "$prefix/bin/lbrmap" | grep clang &&
	has_every_part && pipeline_runs && loop_runs
'

test_expect_success GIT,DEBHELPER 'from the Debian package, the pipeline and the loop run' '
	make -C "$TOP" BUILD="$PWD/made" deb &&
	package=made/deb/ocolos-tools_${version}_amd64.deb &&
	dpkg-deb --field "$package" Depends | grep libzydis &&
	dpkg-deb --extract "$package" from-package &&
	rm -rf made &&
	prefix=$PWD/from-package/usr &&
	has_every_part && pipeline_runs && loop_runs
'

test_done
