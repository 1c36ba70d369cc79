#!/bin/sh
# Code that depends on where it is keeps its place, and the rest moves.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/fixtures-generation.sh"

test_lazy_prereq GO 'golang-go is not installed' 'command -v go'
test_lazy_prereq OCAML 'ocaml-nox is not installed' 'command -v ocamlopt'
test_lazy_prereq MOLD 'mold is not installed' 'command -v mold'

# build COMPILER [OPTION...]: its functions keep their names when it is stripped.
build() {
	mkdir -p lib && echo 'int plugin;' | gcc -shared -xc - -o lib/libplugin.so &&
		"$@" -O2 -D_GNU_SOURCE "$TOP/t/fixtures/whereabouts.c" -o app \
			-Wl,--emit-relocs,--export-dynamic,-rpath,'$ORIGIN/lib' &&
		nm app | grep -o 'stays_[a-z_]*$' | sort >expect
}

# All functions called stays_* are left, and none called moves_*.
names_are_true() {
	obstacles "$1" >left && grep -oE '(stays|moves)_[a-z_]*$' left | sort | test_cmp expect -
}

# survives ORIGINAL: ./app gives the same answers with all else moved.
survives() {
	bolt_all 22 "$1" app.bolt && start_target ./app && answers check old &&
		swap --orig "$1" app.bolt && answers check new && swap --status && finish_target
}

test_expect_success BOLT22,ATTACH 'relinked: each kind is left, with its reason in --status' '
	build gcc &&
	survives app &&
	grep -o "stays_[a-z_]*$" report | sort | test_cmp expect - &&
	test_grep "^left calls-loader stays_behind_tail_calls$" report &&
	test_grep "^left return-address stays_before_bytes$" report &&
	test_grep "^left pc-table stays_in_section$" report
'

test_expect_success BOLT22,ATTACH 'stripped: the same' '
	build gcc -fno-pie -no-pie &&
	as_shipped app &&
	survives app.orig &&
	grep -o "stays_[a-z_]*$" report | sort | test_cmp expect -
'

for toolchain in 'gcc -fno-pie -no-pie -DLOOSE_POINTER' 'gcc -fno-plt -fno-omit-frame-pointer' \
	'gcc -fcf-protection -Wl,-z,pack-relative-relocs,-z,ibtplt' 'gcc -fuse-ld=mold' \
	'clang -fno-integrated-as -fuse-ld=lld -DLOOSE_POINTER'; do
	test_expect_success CLANG,LLD,MOLD "no more and no less is left: $toolchain" '
		build $toolchain &&
		names_are_true app &&
		as_shipped app &&
		names_are_true app.orig
	'
done

cat >small.c <<'END'
#include <stdio.h>
__attribute__((noipa)) int deep(int n) { volatile char frame[999] = {1}; return n ? deep(n - 1) + frame[0] : 0; }
int main(void) { printf("%d\n", deep(1000)); }
END

test_expect_success 'callers of __morestack are left, also when it has no name' '
	gcc -O2 -fsplit-stack -Wl,--emit-relocs small.c -o split &&
	obstacles split >left &&
	test_grep "^return-address deep$" left &&
	deep=$(address_of split deep) &&
	as_shipped split &&
	obstacles split.orig >left &&
	test_grep " sub_${deep#0x}$" left
'

test_expect_success 'callers of mcount are left, in a static program too' '
	for options in -pie "-static -mfentry"; do
		gcc -O2 -pg $options -Wl,--emit-relocs small.c -o profiled &&
		obstacles profiled >left &&
		test_grep "^return-address deep$" left || return 1
	done
'

test_expect_success 'a library that hands out dlopen keeps its indirect calls only if it has a RUNPATH' '
	cat >vfs.c <<-\END &&
	#include <dlfcn.h>
	static void *load(const char *name) { return dlopen(name, RTLD_NOW); }
	const struct vfs { void *(*load)(const char *); } the_vfs = {load};
	int extend(const struct vfs *vfs) { return vfs->load("libplugin.so") != 0; }
	END
	gcc -O2 -shared -fPIC -Wl,--emit-relocs vfs.c -o plain.so &&
	obstacles plain.so >left &&
	test_grep ! extend left &&
	gcc -O2 -shared -fPIC -Wl,--emit-relocs,-rpath,/opt vfs.c -o searching.so &&
	obstacles searching.so >left &&
	test_grep "^calls-loader extend$" left
'

test_expect_success BOLT22 'a way into an entry from code whose symbol was discarded' '
	gcc -O2 -Wl,--emit-relocs "$TOP/t/fixtures/traps.c" -o traps &&
	objcopy -N enters_other traps &&
	bolt_safe 22 traps traps.bolt &&
	make-generation traps traps.bolt >plan &&
	test_grep "^left target-in-entry entered_by_other$" plan
'

test_expect_success 'a great many such functions do not lengthen the options' '
	seq 300 | sed "s/.*/int f&(int x) { return x * &; }/" | cat small.c - >many.c &&
	gcc -O1 -pg -Wl,--emit-relocs many.c -o many &&
	test "$(obstacles many | grep -c ^return-address)" -gt 300 &&
	ocolos-swap --bolt-flags many >flags &&
	test_grep ! skip-funcs flags
'

test_expect_success OCAML,BOLT22,ATTACH 'the collector of a stripped OCaml program finds its frames' '
	cat >lists.ml <<-\END &&
	let rec build n = if n = 0 then (Gc.compact (); []) else let x = string_of_int n in x :: build (n - 1)
	let () =
	  print_endline "ready";
	  (try while true do
	    ignore (read_line ());
	    print_endline (string_of_int (String.length (String.concat "" (build 1000))))
	  done with End_of_file -> ());
	  print_endline "ok"
	END
	ocamlopt lists.ml -o app &&
	as_shipped app &&
	obstacles app.orig >left &&
	test_grep " camlLists__build" left &&
	bolt_all 22 app.orig app.bolt &&
	start_target ./app &&
	swap --orig app.orig app.bolt &&
	test "$(reported entries_patched)" -gt 100 &&
	answers count 2893 &&
	finish_target
'

build_go() {
	cat >main.go <<-'END' &&
		package main

		// __attribute__((noipa)) int in_c(int n) { int sum = 0; while (n) sum += n--; return sum; }
		import "C"

		func main() { println(C.in_c(3)) }
	END
		GOCACHE=$PWD/cache GOPATH=$PWD/path GOPROXY=off GO111MODULE=off \
			go build -ldflags='-linkmode=external -extldflags=-Wl,--emit-relocs' -o app main.go
}

test_expect_success GO 'Go code is left, and the C code beside it is not' '
	go=$(fixture go t/t5030-generation-whereabouts.sh build_go) &&
	obstacles "$go/app" >left &&
	test_grep "^go-code main.main$" left &&
	test_grep "^go-code runtime.mallocgc$" left &&
	test_grep ! " in_c$" left &&
	objcopy --redefine-sym runtime.etext=other "$go/app" unbounded &&
	obstacles unbounded >left &&
	test_grep "^go-code in_c$" left
'

test_done
