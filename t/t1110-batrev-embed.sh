#!/bin/sh
# shellcheck disable=SC2034 # the tests' bodies use them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

note=.note.ocolos.original

test_expect_success BOLT22 'the copy differs only in where its section table is, and runs' '
	original=$(program_fixture objects) &&
	cp "$original/app" . &&
	/usr/lib/llvm-22/bin/llvm-bolt app -o plain.bolt --enable-bat $BOLT_LAYOUT \
		-data "$(bolt_fixture "$original" 22)/stock.fdata" >log 2>&1 &&
	batrev --embed app.bolt plain.bolt &&
	{ cmp -l plain.bolt app.bolt 2>/dev/null; :; } >changed &&
	awk "\$1 < 41 || \$1 > 48 && \$1 != 61 { exit 1 }" changed &&
	readelf -SW app.bolt >sections && test_grep "$note +NOTE +0{16} " sections &&
	./app.bolt >actual && test_cmp "$original/output" actual
'

test_expect_success BOLT22 'it stands alone' '
	trace -i -o new.txt ./app.bolt >output && trace -i -o old.txt ./app >output &&
	batrev plain.bolt >expect.reverse &&
	cat old.txt new.txt | perf2fdata >expect.fdata &&
	cat old.txt new.txt | lbrmap --bat app.bolt | perf2fdata >expect.bolted &&
	cat old.txt new.txt | lbrmap --bat app.bolt --to orig | perf2fdata >expect.orig &&
	rm app &&
	test_refuses "cannot find the original" batrev plain.bolt &&
	batrev app.bolt >actual && test_cmp expect.reverse actual &&
	cat old.txt new.txt | perf2fdata --binary app.bolt >actual && test_cmp expect.fdata actual &&
	cat old.txt new.txt | lbrmap --bat app.bolt | perf2fdata >actual &&
	test_cmp expect.bolted actual &&
	cat old.txt new.txt | lbrmap --bat app.bolt --to orig | perf2fdata >actual &&
	test_cmp expect.orig actual
'

test_expect_success BOLT22 'it can serve as the original of another file, and be embedded again' '
	batrev --orig app.bolt plain.bolt >actual && test_cmp expect.reverse actual &&
	cp app.bolt again && batrev --embed again again &&
	test "$(readelf -SW again | grep -c $note)" -eq 1 &&
	batrev again >actual && test_cmp expect.reverse actual
'

test_expect_success BOLT22 'version 1 is laid out as batrev(1) says' '
	note-descriptor app.bolt $note | perl -MCompress::Zlib -0777 -e "
		my (\$version, \$size, \$shared, \$sum, \$path, \$packed) = unpack q(V Q< Q< Q< Z* a*), <STDIN>;
		open my \$file, q(<:raw), q(app.bolt) or die;
		my \$elf = uncompress(\$packed) ^ (chr(0) x 64 . substr <\$file>, 64, \$shared - 64);
		\$version == 1 && length \$elf == \$size && \$path eq qq($PWD/app) or die;
		print \$elf" >unpacked &&
	nm "$original/app" >expect && nm unpacked >actual 2>err && test_cmp expect actual &&
	readelf -x .text "$original/app" | grep 0x >expect && readelf -x .text unpacked | grep 0x >actual &&
	test_cmp expect actual
'

test_expect_success BOLT22 'damage, a later version and an absurd size are refused' '
	cp app.bolt bad && patch_section bad $note 300 deadbeef &&
	test_refuses "is damaged.*run batrev --embed again" batrev bad &&
	cp app.bolt bad && patch_section bad .bolt.org.text 0 cccc &&
	test_refuses "changed after it was added" batrev bad &&
	cp app.bolt bad && patch_section bad $note 20 02 &&
	test_refuses "has version 2.*upgrade" batrev bad &&
	cp app.bolt bad && patch_section bad $note 28 01 &&
	test_refuses "over the limit of 2048" batrev bad &&
	batrev --orig "$original/app" bad >actual && test_cmp expect.reverse actual
'

test_expect_success BOLT22,NO_SANITIZER 'a size within the limit costs no memory before it is doubted' '
	cp app.bolt bad && patch_section bad $note 27 7f &&
	test_refuses "is damaged" prlimit --as=100000000 batrev bad
'

test_done
