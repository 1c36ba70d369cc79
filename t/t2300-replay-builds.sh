#!/bin/sh
# Which build ran: files that were rebuilt, renamed, stripped, deleted or hidden after a recording.
# shellcheck disable=SC2154 # record-lib.sh sets them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/record-lib.sh"

test_optional_prereq MOUNTS 'may not make a mount name space' 'unshare -m mount -t tmpfs none /mnt'

# install_as SOURCE PATH: a new file takes the path, as from a linker or a package.
install_as() {
	cp "$1" "$2.new" && mv "$2.new" "$2"
}

test_expect_success PERF 'setup' '
	mkdir v1 v2 &&
	build_recorded v1/app && build_recorded v2/app -DEDITED &&
	build_recorded v1/bare -Wl,--build-id=none && build_recorded v2/bare -DEDITED -Wl,--build-id=none &&
	build_recorded v1/fixed -no-pie && build_recorded v2/fixed -DEDITED -no-pie
'

for name in app bare fixed; do
	test_expect_success PERF "$name: a new build at the path is refused, and the old one taken" '
		install_as v1/$name $name && record ./$name 100 && converts text && mv actual expect &&
		cp $name renamed && install_as v2/$name $name &&
		for input in text data; do
			test_refuses "has changed since the recording" perf2fdata $input &&
			test_refuses "another build" perf2fdata --binary $name $input &&
			gives_expected --binary v1/$name $input &&
			gives_expected --binary renamed $input || return 1
		done &&
		rm $name && gives_expected --binary renamed text
	'

	test_expect_success PERF "$name: so it is if the file was overwritten in place" '
		install_as v1/$name $name && record ./$name 100 && converts text && mv actual expect &&
		cat v2/$name >$name &&
		for input in text data; do
			test_refuses "has changed since the recording" perf2fdata $input &&
			gives_expected --binary renamed $input || return 1
		done
	'
done

test_expect_success PERF 'the file that ran is known by its inode, under any name' '
	install_as v1/app app && record ./app 100 && converts text && mv actual expect &&
	mv app moved && install_as v2/app app &&
	awk "/PERF_RECORD/ || ++samples % 200 == 0" text >few &&
	perf2fdata --binary moved few >out 2>err && test_grep ! "replaced" err
'

test_expect_success PERF 'the same build under a new inode is taken, with a word of doubt' '
	install_as v1/app app &&
	converts text && test_cmp expect actual && test_grep "app may be another build .*: it is a copy, or has replaced" err &&
	gives_expected data
'

test_expect_success PERF 'so is the same inode, if the size of its code has changed' '
	sed "/ r-xp .*app$/s/(0x1000)/(0x2000)/" text >longer &&
	converts --binary moved longer && test_grep "moved may be another build .*another size" err
'

test_expect_success PERF 'a copy without its build-id is known by its code' '
	objcopy -R .note.gnu.build-id v1/app unmarked &&
	gives_expected --binary unmarked data &&
	rm app && gives_expected --binary unmarked data
'

test_expect_success PERF 'text with no mappings is checked against the code too' '
	install_as v1/fixed fixed && record ./fixed 100 && grep -v PERF_RECORD text >bare.txt &&
	converts --binary v1/fixed bare.txt && test_grep ! "another build" err &&
	converts --binary v2/fixed bare.txt && test_grep "start no instruction.*another build" err
'

for name in app bare; do
	test_expect_success PERF "$name: two builds at one path in one recording are told apart" '
		record sh -c "for v in v1 v2; do
			cp \$v/$name new && mv new $name && { ./$name 100 & echo \$! >\$v.pid; wait; }
		done" &&
		converts --binary v1/$name text && counts_only $(cat v1.pid) &&
		test_grep "left out: " err &&
		converts --binary v2/$name text && counts_only $(cat v2.pid) &&
		mv actual expect && converts --binary v2/$name data && test_cmp expect actual
	'

	test_expect_success PERF "$name: a stripped file goes with its unstripped or recovered original" '
		strip -o shipped v1/$name && record ./shipped 100 &&
		test_refuses "shipped is stripped; name its unstripped copy.*elfrecover" perf2fdata text &&
		converts --binary v1/$name text && mv actual expect && gives_expected --binary v1/$name data &&
		elfrecover -o recovered shipped &&
		perf2fdata --binary recovered text >actual && test "$(total actual)" -eq "$(total expect)"
	'

	test_expect_success ATTACH,PERF "$name: a process whose file was upgraded, alive and after its end" '
		strip -o shipped v1/$name && serve ./shipped 100 serve &&
		strip -o new v2/$name && mv new shipped && record_server && test_grep "shipped .deleted" text &&
		converts --binary v1/$name text && mv actual expect &&
		test_refuses "no sample lies inside" perf2fdata --binary v2/$name text &&
		stop_server &&
		for input in text data; do
			gives_expected --binary v1/$name $input &&
			test_refuses "no sample lies inside" perf2fdata --binary v2/$name $input || return 1
		done
	'

	test_expect_success ATTACH,PERF,MOUNTS "$name: a file in a container is not hidden by that of the host" '
		mkdir -p root && cp v2/$name root/server &&
		serve unshare -m sh -c "mount -t tmpfs none root && cp v1/$name root/server &&
			exec root/server 100 serve" &&
		record_server && converts --binary v1/$name text && mv actual expect &&
		gives_expected text && gives_expected data &&
		stop_server && gives_expected --binary v1/$name text &&
		test_refuses "has changed since" perf2fdata text
	'
done

for name in app fixed; do
	test_expect_success ATTACH,PERF "$name: code that was moved to anonymous memory" '
		serve v1/$name 100 anonymous && record_server && stop_server &&
		test_grep ! "r-xp .*/$name$" text &&
		converts --binary v1/$name text && counts_only $server &&
		test_refuses "no sample lies inside" perf2fdata --binary v2/$name text
	'
done

test_expect_success PERF 'a mapping of code that the file lacks is refused with its offset' '
	record --buildid-mmap v1/app 20 && sed "/v1.app/s/@ 0x1000/@ 0x77000/" text >moved.txt &&
	test_refuses "no code for a mapping of offset 0x77000" perf2fdata --binary v1/app moved.txt
'

test_expect_success PERF 'samples of the kernel alone are called that' '
	cat >kernel <<-EOF &&
	77 PERF_RECORD_MMAP2 77/77: [0x560000001000(0x1000) @ 0x1000 fe:00 9 0]: r-xp /opt/none/other
	0 ffffffff81000020 0xffffffff81000010/0xffffffff81000020/P/-/-/0
	EOF
	test_refuses "all 1 are in the kernel; record user code" perf2fdata --binary v1/app kernel &&
	test_grep ! show-mmap-events err
'

test_expect_success PERF 'frames that are offsets in no named file are called that' '
	{ grep "MMAP2.*v1.app" text && printf "%7d \n\t%16s\n\n" "$(awk "END { print \$1 }" text)" 1150; } >frames &&
	test_refuses "file offsets.*-G, or add the dso field" perf2fdata frames &&
	test_grep ! show-mmap-events err
'

test_done
