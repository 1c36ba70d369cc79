#!/bin/sh
# The files that elfrecover takes, refuses and writes.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/recover-lib.sh"

test_lazy_prereq GO 'go is not installed' 'command -v go'

refuses() {
	rm -f out && test_refuses "$1" elfrecover -o out "$2" && test_grep "$2" err && test ! -e out
}

# patch_file FILE OFFSET HEX
patch_file() {
	perl -e 'open my $file, "+<:raw", shift or die; seek $file, shift, 0; print $file pack "H*", shift' \
		"$@"
}

test_expect_success 'setup' '
	gcc -O2 -Wl,--emit-relocs -o linked "$SOURCES/idioms.c" && strip -o stock linked
'

test_expect_success 'the copy is the file itself after the ELF header, and runs' '
	elfrecover -o copy stock >out 2>&1 && test_cmp /dev/null out &&
	cmp -i 64 -n $(($(wc -c <stock) - 64)) stock copy &&
	readelf -lW stock >expect && readelf -lW copy >actual && test_cmp expect actual &&
	readelf -aW copy 2>warnings >/dev/null && test_cmp /dev/null warnings &&
	./stock >expect && ./copy >actual && test_cmp expect actual
'

test_expect_success 'it depends on nothing but the contents, and passes through pipes' '
	mkdir elsewhere && cp stock "elsewhere/another name" &&
	MALLOC_PERTURB_=77 elfrecover -o again "elsewhere/another name" && cmp copy again &&
	cat stock | elfrecover --report -o - - 2>report | cmp copy - && test_grep "^may move:" report
'

test_expect_success 'a file that needs nothing is copied as it is' '
	for file in linked copy; do
		elfrecover -o out $file 2>err && test_grep "copied as it is" err && cmp $file out ||
			return 1
	done
'

test_expect_success 'relocations that are left over do not outlive their symbol table' '
	objcopy --remove-relocations=.text linked partial && elfrecover -o out partial &&
	readelf -rW partial >before && test_grep "\.rela\.eh_frame" before &&
	readelf -rW out >after && test_grep ! "\.rela\.eh_frame" after &&
	compare-recovered linked out
'

test_expect_success 'pointers are exact only where the file can be loaded anywhere' '
	test_grep "^pointers: .*, exact$" report &&
	gcc -O2 -s -fno-pie -no-pie -o fixed "$SOURCES/idioms.c" &&
	elfrecover --report -o out fixed >report && test_grep "^pointers: .*do not start it" report &&
	test "$(note_words out | head -n 2 | xargs)" = "00000001 00000000"
'

test_expect_success 'nor are they in the large code model, whose functions stay' '
	gcc -O2 -s -rdynamic -mcmodel=large -o large "$SOURCES/idioms.c" &&
	elfrecover --report -o out large >report && test_grep "^pointers: .*not exact" report &&
	test_grep "\bstep.an address in its middle" report
'

test_expect_success 'a note of a later version is refused by its readers' '
	cp copy later && patch_section later .note.ocolos.recovery 20 02 &&
	test_refuses "has version 2.*upgrade" ocolos-swap --bolt-flags later
'

test_expect_success 'no unwind table' '
	gcc -O2 -s -fno-asynchronous-unwind-tables -o bare "$SOURCES/idioms.c" &&
	refuses "no unwind table.*-fasynchronous-unwind-tables" bare
'

test_expect_success 'no section headers, as after a packer' '
	cp stock headless && patch_file headless 40 0000000000000000 &&
	patch_file headless 60 00000000 && refuses "no section headers" headless &&
	patch_file headless 1000 55505821 && refuses "packed.*upx -d" headless
'

test_expect_success GO 'Go' '
	refuses "Go programs" "$(go env GOROOT)/bin/gofmt"
'

test_expect_success 'another architecture, an object, a debug file and a script' '
	cp stock arm && patch_file arm 18 b700 && refuses "another machine" arm &&
	gcc -c -o object "$SOURCES/by-hand.S" && refuses "not a linked program" object &&
	objcopy --only-keep-debug linked debug && refuses "debug file has no code" debug &&
	echo "#!/bin/sh" >script && refuses "not an ELF file" script && refuses "cannot open" absent
'

test_expect_success BOLT22 'a BOLTed file' '
	/usr/lib/llvm-22/bin/llvm-bolt copy -o bolted && refuses "already BOLTed" bolted
'

test_expect_success 'damage' '
	head -c 9000 stock >short && refuses "cut short" short &&
	cp stock garbled && patch_section garbled .eh_frame 0 f0ffff7f &&
	refuses "damaged or unknown unwind record" garbled
'

test_expect_success 'a failure loses neither the old output nor the input' '
	echo old >out && test_refuses "cut short" elfrecover -o out short && test "$(cat out)" = old &&
	test_refuses "is an input" elfrecover -o ./stock stock && cmp stock "elsewhere/another name" &&
	test_refuses "No space left" elfrecover -o /dev/full stock &&
	test_expect_code 2 elfrecover stock && test_expect_code 2 elfrecover -o out
'

test_done
