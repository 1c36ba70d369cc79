#!/bin/sh
# elfrecover against the linker's own symbols and relocations, and its output under llvm-bolt.
# shellcheck disable=SC2046,SC2086
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/recover-lib.sh"

test_lazy_prereq RUST 'rustc is not installed' 'command -v rustc'

# link COMPILER ARGUMENT...: makes app, and recovers a stripped copy with no fault.
link() {
	"$@" -Wl,--emit-relocs -o app || return
	check-recovery app >totals || ! cat totals
}

# Nothing stays but the start-up files' functions.
all_compiled_code_moves() {
	reported app.report 'must stay' >reasons && test_grep ! '%: [^n]' reasons
}

# rewritten_runs RELEASE: with the old code made traps, a reference that was missed is a crash.
rewritten_runs() {
	./app >expect &&
		"/usr/lib/llvm-$1/bin/llvm-bolt" app.recovered -o app.bolt -trap-old-code \
			$(ocolos-swap --bolt-flags app.recovered | grep -e -skip) \
			-jump-tables=move -reorder-blocks=reverse -lite=0 &&
		./app.bolt >actual && test_cmp expect actual
}

while read -r toolchain; do
	test_expect_success CLANG,LLD,MOLD "switches, labels and pointers: $toolchain" '
		link $toolchain "$SOURCES/idioms.c" && all_compiled_code_moves &&
		test "$(total totals entries)" -ge 60 && test "$(total totals pointers)" -ge 6 &&
		test "$(total totals guesses)" -eq 0
	'
done <<-EOF
	gcc -O2
	gcc -O0
	gcc -Os -fuse-ld=gold
	gcc -O2 -flto
	gcc -O2 -fuse-ld=lld
	gcc -O2 -fcf-protection -fuse-ld=mold
	gcc -O2 -fno-pie -no-pie
	gcc -Os -fno-pie -no-pie -fuse-ld=lld
	gcc -O2 -Wl,-z,pack-relative-relocs
	gcc -O2 -shared -fPIC
	clang -O2
	clang -O0
	clang -Os -fuse-ld=mold
	clang -O2 -flto -fuse-ld=lld
	clang -Os -fno-pie -no-pie -fuse-ld=gold
	clang -O2 -fcf-protection -fno-pie -no-pie
EOF

test_expect_success BOLT19,BOLT22 'cold parts get their parents, and llvm-bolt can move it all' '
	link gcc -O2 "$SOURCES/idioms.c" && test "$(total totals cold)" -ge 2 &&
	test "$(reported app.report "label tables")" -eq 1 &&
	rewritten_runs 19 && rewritten_runs 22
'

for position in -pie '-fno-pie -no-pie'; do
	test_expect_success BOLT22 "exceptions and vtables: g++ $position" '
		link g++ -O2 $position "$TOP/t/fixtures/objects.cc" && all_compiled_code_moves &&
		test "$(total totals cold)" -ge 4 && test "$(total totals slots)" = 17/17 &&
		rewritten_runs 22
	'
done

for options in -pie -static-libstdc++ '-fno-pie -no-pie'; do
	test_expect_success "every vtable is found, and no array of functions: g++ $options" '
		link g++ -O2 $options "$SOURCES/lookalikes.cc" &&
		nm app.recovered >symbols &&
		test_grep " _ZTV8Abstract$" symbols && test "$(grep -c " _ZTV4Both$" symbols)" -eq 2
	'
done

test_expect_success 'a static program, with SQLite and the assembly of the C library' '
	link gcc -O2 -static "$TOP/experiments/workloads/sqlite.c" -l:libsqlite3.a -pthread -lm &&
	test_number "$(total totals movable)" ">" 80 && test "$(total totals entries)" -gt 3000
'

test_expect_success RUST,BOLT22 'Rust, whose matches have no checks' '
	rustc -O -C link-args=-Wl,--emit-relocs -o app "$SOURCES/words.rs" &&
	check-recovery app >totals && test_number "$(total totals movable)" ">" 99 &&
	reported app.report "jump tables" >tables && test_grep ", [1-9][0-9]* enclosed" tables &&
	rewritten_runs 22
'

test_expect_success 'the comparison notices an entry that is not the linker'\''s' '
	link gcc -O2 "$SOURCES/idioms.c" &&
	patch_section app.recovered .rela.rodata 16 00 &&
	test_expect_code 1 compare-recovered app app.recovered >totals &&
	test_grep "^missed reference" totals
'

test_done
