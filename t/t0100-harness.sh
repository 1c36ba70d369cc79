#!/bin/sh
# The checks that the tests and the tree rely on must be able to fail.
. "$(dirname "$0")/test-lib.sh"

# inner_script: a checkout in ./inner whose one script, ./inner/t/test, comes from standard input.
inner_script() {
	mkdir -p inner/t && cp "$TOP/t/test-lib.sh" inner/t/ &&
		{ echo '. "$(dirname "$0")/test-lib.sh"' && cat && echo test_done; } >inner/t/test
}

inner() {
	TEST_ONLY='' TEST_FIXTURES=$PWD/cache sh inner/t/test "$@" >out 2>err
}

test_expect_success 'a broken && chain fails its test' '
	inner_script <<-\EOF &&
		test_expect_success whole "true && true"
		test_expect_success broken "false; true"
	EOF
	test_expect_code 1 inner &&
	test_grep "^ok 1" out && test_grep "^not ok 2" out && test_grep "broken && chain" err
'

test_expect_success 'a helper can insist on a prerequisite' '
	inner_script <<-\EOF &&
		test_lazy_prereq THING "no thing" true
		test_expect_success THING declared "test_declares THING"
		test_expect_success undeclared "test_declares THING"
	EOF
	test_expect_code 1 inner && test_grep "^ok 1" out && test_grep "^not ok 2" out
'

test_expect_success 'a test that a signal cuts short is cleaned up after' '
	echo "test_expect_success cut \"test_when_finished touch $PWD/cleaned && kill \$\$\"" |
		inner_script &&
	test_expect_code 1 inner && test -e cleaned
'

test_expect_success '--stress repeats a script, and fails if any run does' '
	echo "test_expect_success runs \"echo >>$PWD/runs\"" | inner_script &&
	inner --stress=5 && test "$(wc -l <runs)" -eq 5 &&
	echo "test_expect_success first \"mkdir $PWD/once\"" | inner_script &&
	! inner --stress=3 && test_grep FAILED out
'

test_expect_success 'a fixture is made again when a source or a tool changes, and only then' '
	inner_script <<-EOF &&
		PATH=$PWD/tools:\$PATH
		test_expect_success uses "fixture thing \"source maker\" sh -c \"echo >>$PWD/made\""
	EOF
	mkdir tools && echo 1 >inner/source && echo 1 >tools/maker && echo 1 >tools/gcc &&
	chmod +x tools/* &&
	inner && inner && test "$(wc -l <made)" -eq 1 &&
	echo 2 >inner/source && inner && test "$(wc -l <made)" -eq 2 &&
	echo 2 >tools/maker && inner && test "$(wc -l <made)" -eq 3 &&
	echo newer >tools/gcc && inner && test "$(wc -l <made)" -eq 4 &&
	rm inner/source && test_expect_code 1 inner && test_grep "inputs is missing" err
'

# planted FILE LINE PATTERN: the layer check refuses the sources once FILE has LINE.
planted() {
	rm -rf src && cp -R "$TOP/src" src && echo "$2" >>"src/$1" &&
		test_refuses "$3" "$TOP/scripts/check-layers" src
}

test_expect_success 'the layer check passes the tree, and finds each planted fault' '
	"$TOP/scripts/check-layers" "$TOP/src" &&
	planted lib/base/text.c "#include \"lib/elf/image.h\"" "lib/base may not include" &&
	planted lib/proc/maps.c "#include \"lib/fdata/fdata.h\"" "lib/proc may not include" &&
	planted lbrmap/main.c "#include \"lbrsample/pace.h\"" "lbrmap may not include" &&
	planted ocolos-swap/process/object.c "#include \"ocolos-swap/load/load.h\"" "may not include" &&
	planted lbrmap/main.c "#include \"lib/arch/x86/any.h\"" "only lib/arch may" &&
	planted lib/base/alloc.c "#include \"lib/base/table.h\"" "a cycle: .*lib/base/table" &&
	planted lib/elf/image.c "exit(1);" "the library exits" &&
	for i in $(seq 33); do : >"src/lbrmap/$i.c" || return 1; done &&
	test_refuses "split the folder" "$TOP/scripts/check-layers" src
'

test_done
