#!/bin/sh
# The sources against other systems' C libraries.
. "$(dirname "$0")/test-lib.sh"

: "${TEST_SYSROOTS:=$TOP/build/sysroots}"
test_optional_prereq SYSROOTS 'run "make old-glibc" first' 'test -d "$TEST_SYSROOTS/2.28"'
test_lazy_prereq MUSL 'musl-tools is not installed' 'command -v musl-gcc'
test_lazy_prereq AARCH64 'libc6-dev-arm64-cross is not installed' \
	'test -f /usr/aarch64-linux-gnu/include/stdio.h'

# make_here ARGUMENT...: with none of the caller's settings, and leaving the checkout as it is.
make_here() {
	env -u MAKEFLAGS -u MAKELEVEL make -s -C "$TOP" BUILD="$PWD/build" BIN="$PWD/bin" "$@"
}

# compiles TARGET COMPILER [ARGUMENT...]: a function that the C library lacks is an error too.
compiles() {
	target=$1 compiler=$2
	shift 2
	make_here "$target" CC="$compiler" CPPFLAGS="-isystem $PWD/libraries" CFLAGS=-Werror=implicit "$@"
}

test_expect_success 'setup: the headers of our libraries, without those of the C library' '
	mkdir libraries && for name in Zycore Zydis dwarf.h elfutils gelf.h jansson.h \
		jansson_config.h libelf.h xxhash.h yaml.h zconf.h zlib.h zstd.h zstd_errors.h; do
		ln -s "/usr/include/$name" libraries/ || return 1
	done
'

gcc_with_glibc() {
	echo "gcc --sysroot=$TEST_SYSROOTS/$1/x86_64-conda-linux-gnu/sysroot"
}

test_expect_success SYSROOTS,NO_SANITIZER 'all tools compile with glibc 2.17' '
	compiles syntax "$(gcc_with_glibc 2.17)"
'

# What compiles with an older and a newer one can fail only where compat.h has a say.
files_with_shims() (
	cd "$TOP" &&
		sed -nE 's/^(#define )?(\w+)[ (].*/\2/p' src/lib/base/compat.h | grep -vx static |
		grep -rlwFf - --include='*.c' src | tr '\n' ' '
)

test_expect_success SYSROOTS,NO_SANITIZER 'and with glibc 2.28' '
	files_with_shims >files && test_grep lib/proc/tracee.c files &&
	compiles syntax "$(gcc_with_glibc 2.28)" SOURCES="$(cat files)"
'

test_expect_success MUSL,NO_SANITIZER 'the filters compile with musl' '
	mkdir kernel && ln -s /usr/include/linux /usr/include/asm-generic \
		/usr/include/x86_64-linux-gnu/asm kernel/ &&
	compiles syntax-filters "musl-gcc -isystem $PWD/kernel"
'

test_expect_success CLANG,AARCH64,NO_SANITIZER 'the filters compile for AArch64' '
	compiles syntax-filters "clang --target=aarch64-linux-gnu --sysroot=/usr/aarch64-linux-gnu"
'

test_expect_success CLANG 'and nothing that is for x86-64 alone is built there' '
	make_here -n filters CC="clang --target=aarch64-linux-gnu" >commands &&
	test_grep "bin/lbrmap" commands && test_grep ! "tracee|lbrsample|ocolos-swap" commands
'

test_expect_success 'an old Zydis is named before anything is compiled' '
	mkdir -p old/Zydis && cat >old/Zydis/Zydis.h <<-\END &&
	#define ZYDIS_VERSION 0x0003000200010000
	#define ZYDIS_VERSION_MAJOR(version) ((version) >> 48)
	END
	test_expect_code 2 make_here CPPFLAGS="-I$PWD/old" 2>err &&
	test_grep "Zydis 4.0 or later is needed" err && test -z "$(find build -name "*.o")"
'

test_done
