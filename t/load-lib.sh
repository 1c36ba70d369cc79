# shellcheck shell=sh disable=SC2154
# For the tests of loading.  Source this after swap-lib.sh.

: "${TEST_SYSROOTS:=$TOP/build/sysroots}"
LLVM_UNWINDER=/usr/lib/llvm-14/lib/libunwind.a

test_lazy_prereq MUSL 'musl-tools is not installed' 'command -v musl-gcc'
test_lazy_prereq LLVM_UNWINDER 'libunwind-14-dev is not installed' "test -f $LLVM_UNWINDER"
test_optional_prereq OLD_GLIBC 'run "make old-glibc" first' 'test -d "$TEST_SYSROOTS/2.17"'
test_optional_prereq MOUNTS 'may not make a mount name space' 'unshare -m mount -t tmpfs none /mnt'
test_optional_prereq PASSING 'the kernel has no pidfd_getfd' \
	'printf "5.6\n%s\n" "$(uname -r)" | sort -CV'
test_optional_prereq SUPERVISION 'the kernel has no seccomp notifications' \
	'"$(swap_fixture hazards gcc pie)/app" stall-openat </dev/null'

# build_watchful FORM: `app`, with the layouts c1 and c2.
build_watchful() {
	compile=gcc
	case $1 in
	pie) options='-fpie -pie -rdynamic' ;;
	boehm) options='-DWITH_BOEHM -lgc' ;;
	static | static-stripped) options='-fno-pie -static' ;;
	static-pie | static-pie-stripped) options='-fpie -static-pie' ;;
	static-llvm) options="-fpie -static-pie $LLVM_UNWINDER" ;;
	musl*)
		compile=musl-gcc
		# Debian built the unwinder for glibc, and it calls this only to report an error.
		options="$LLVM_UNWINDER -Wl,--eh-frame-hdr,--defsym=__fprintf_chk=abort"
		if [ "$1" = musl ]; then options="$options -rdynamic"; else options="$options -static"; fi
		;;
	glibc-*)
		prefix=$TEST_SYSROOTS/${1#glibc-}
		root=$prefix/x86_64-conda-linux-gnu/sysroot
		options="-fpie -pie -rdynamic --sysroot=$root -B$root/usr/lib64 -L$root/usr/lib64 -ldl
			$prefix/lib/libgcc_s.so.1 -Wl,--dynamic-linker=$root/lib64/ld-linux-x86-64.so.2
			-Wl,--disable-new-dtags,-rpath,$root/lib64,-rpath,$prefix/lib"
		;;
	esac
	# shellcheck disable=SC2086
	$compile -D_GNU_SOURCE -O2 -g -w -pthread "$TOP/t/fixtures/watchful.c" $options \
		-Wl,--build-id,--emit-relocs,--no-warnings -o app || return
	case $1 in
	*-stripped)
		address=$(address_of app watchful_inner) outer=$(address_of app watchful_outer) &&
			strip app && elfrecover -o app.orig app &&
			build_layouts "$PWD/app.orig" 22 "^sub_($address|$outer)$"
		;;
	*) build_layouts "$PWD/app" 22 watchful_ ;;
	esac
}

# start_watchful FORM [TRAIT...]: start t/fixtures/watchful.c, with its layouts in $layouts.
start_watchful() {
	app=$(fixture "watchful-$1" \
		't/load-lib.sh t/swap-lib.sh t/fixtures/watchful.c ocolos-swap elfrecover' \
		build_watchful "$1") && layouts=$app && shift && start_target "$app/app" "$@"
}

# swap_anew BOLTED [OPTION...]: swap to a copy that differs, so that a generation must be loaded.
swap_anew() {
	copies=$((${copies:-0} + 1))
	{ cat "$1" && echo "$copies"; } >anew && shift && swap anew "$@"
}

# loads_repeatedly N: each of N new generations runs, and is unwound through.
loads_repeatedly() {
	for round in $(seq "$1"); do
		swap_anew "$layouts/c$((1 + round % 2))" && hazards_run "app.gen$round.so" || return
	done
}

# swap_without_original ARGUMENT...: this succeeds only if it analyses nothing.
swap_without_original() {
	swap --orig /nonexistent "$@"
}

# The main thread of hazards.c, with the trait stall-openat, is in that call.
is_stalled() {
	grep -q "^257 " "/proc/$pid/syscall"
}

# preloaded NAME COMMAND...: run a shell function with t/fixtures/NAME.c preloaded into all it starts.
preloaded() (
	[ -f "$1.so" ] || gcc -shared -fPIC -D_GNU_SOURCE "$TOP/t/fixtures/$1.c" -o "$1.so" || exit
	# LeakSanitizer has a child of its own, and spins for ever if that is killed.
	library=$PWD/$1.so
	shift
	LD_PRELOAD=$library ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0:detect_leaks=0 "$@"
)
