#!/bin/sh
# Files and options from which no generation is made, and the options that --bolt-flags gives.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures-generation.sh"

# compile OUTPUT [OPTION...]
compile() {
	gcc -O2 -fno-pie -no-pie -Wl,--build-id "$TOP/t/fixtures/traps.c" -o "$@"
}

# overwrite FILE OLD NEW: replaces the last occurrence of some text with as many bytes.
overwrite() {
	at=$(grep -abo -e "$2" "$1" | tail -n 1 | cut -d: -f1) &&
		printf %s "$3" | dd of="$1" bs=1 seek="$at" conv=notrunc status=none
}

test_expect_success BOLT22 'set up' '
	compile app -Wl,--emit-relocs &&
	bolt_safe 22 app app.bolt &&
	make-generation app app.bolt 0 0x70000000 app.gen
'

test_expect_success BOLT22 'another executable' '
	compile other -Wl,--emit-relocs -DLOOKALIKE=0x1234567 &&
	test_refuses "not made from other" make-generation other app.bolt
'

test_expect_success BOLT22 'another executable that the build-id does not tell apart' '
	for id in 0x0123456789abcdef none; do
		compile one -Wl,--emit-relocs,--build-id=$id &&
		compile two -Wl,--emit-relocs,--build-id=$id -DLOOKALIKE=0x1234567 &&
		bolt_safe 22 one one.bolt &&
		make-generation one one.bolt >/dev/null &&
		test_refuses "another executable than two: uses_constant differs" \
			make-generation two one.bolt || return 1
	done
'

test_expect_success BOLT22 'no BAT' '
	bolt_plain 22 app bad.bolt &&
	test_refuses "enable-bat" make-generation app bad.bolt
'

test_expect_success BOLT22 'no relocations' '
	compile bare &&
	bolt_plain 22 bare bad.bolt -enable-bat &&
	test_refuses "bare: no relocations.*--emit-relocs" make-generation bare bad.bolt &&
	test_refuses "bare: no relocations.*--emit-relocs" ocolos-swap --bolt-flags bare
'

test_expect_success 'code that the dynamic linker rewrites' '
	echo "int main(void) { __asm__(\"movabs \$main, %rax\"); }" >rewritten.c &&
	gcc -fpie -pie -Wl,--emit-relocs,-z,notext rewritten.c -o rewritten &&
	test_refuses "dynamic linker rewrites its code" ocolos-swap --bolt-flags rewritten
'

test_expect_success BOLT22 'files that are not BOLT output' '
	test_refuses "is a generation" make-generation app app.gen &&
	test_refuses "^make-generation: app" make-generation app app &&
	head -c 20000 app.bolt >bad.bolt &&
	test_refuses "^make-generation: bad.bolt" make-generation app bad.bolt
'

test_expect_success BOLT16,BOLT22 'an old BOLT' '
	bolt_plain 16 app bad.bolt -enable-bat &&
	test_refuses "use 19 or later" make-generation app bad.bolt
'

for option in -icf --icf=safe -use-old-text -frame-opt=all -reg-reassign -inline-all -icp=all \
	-hugify -simplify-rodata-loads -jt-footprint-reduction -relocs=0 '-frame-opt hot'; do
	test_expect_success BOLT22 "unsafe option: $option" '
		bolt_plain 22 app bad.bolt -enable-bat -lite=1 $option &&
		test_refuses "unsafe llvm-bolt option ${option% *}: it .*--bolt-flags" \
			make-generation app bad.bolt
	'
done

test_expect_success BOLT22 'options that cannot be seen' '
	echo -icf >hidden &&
	bolt_safe 22 app bad.bolt @hidden &&
	test_refuses "options in @hidden cannot be checked" make-generation app bad.bolt &&
	bolt_safe 22 app bad.bolt -bolt-info=0 &&
	test_refuses "options were not recorded" make-generation app bad.bolt
'

test_expect_success BOLT22 'a writable section, whatever the recorded options say' '
	bolt_plain 22 app bad.bolt -enable-bat -instrument &&
	overwrite bad.bolt -instrument -dyno-stats &&
	test_refuses "added the writable section" make-generation app bad.bolt
'

test_expect_success BOLT22 'any order of blocks and functions, and unsafe options turned off' '
	for options in "-reorder-blocks=cluster-shuffle -reorder-functions=random" \
		"--reorder-blocks cache --reorder-functions pettis-hansen" "-icf=none -hugify=0"; do
		bolt_plain 22 app good.bolt -enable-bat $options &&
		make-generation app good.bolt >plan &&
		test_grep "^entry run_all " plan || return 1
	done
'

for release in 19 22; do
	test_expect_success BOLT$release "BOLT $release skips what --bolt-flags names, and no more" '
		gcc -O2 -fpie -pie -Wl,--emit-relocs -Dlabel_table=label\$table \
			"$TOP/t/fixtures/traps.c" -c -o traps.o &&
		objcopy -L label_value traps.o &&
		gcc -pie -Wl,--emit-relocs traps.o -o pie &&
		ocolos-swap --bolt-flags pie >flags &&
		test_grep ! "[^-=_/.a-zA-Z0-9]" flags &&
		printf "%s\n" label.table label_value/1 skips_lock transacts |
			sed s/^/-skip-funcs=/ >expect &&
		grep skip flags | sort | test_cmp expect - &&
		bolt_safe $release pie pie.bolt -lite=0 &&
		for name in label\$table label_value skips_lock transacts; do
			test "$(address_of pie $name)" = "$(address_of pie.bolt $name)" || return 1
		done &&
		test "$(address_of pie switches)" != "$(address_of pie.bolt switches)"
	'
done

test_done
