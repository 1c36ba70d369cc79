#!/bin/sh
# Where elfrecover finds names.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/recover-lib.sh"

test_lazy_prereq XZ 'xz is not installed' 'command -v xz'
test_lazy_prereq DEBUGINFOD 'libdebuginfod is not installed' \
	'PATH=$PATH:/sbin ldconfig -p | grep libdebuginfod.so.1'

functions_of() {
	nm "$1" | grep -i ' t ' | grep -v __ocolos_stay_ | tr T t | sort
}

# has_true_names SOURCE ARGUMENT...: also the note's flag for them, beside that for exact pointers.
has_true_names() {
	source=$1
	shift
	elfrecover --report -o out "$@" >report && test_grep "^named: .*, from .*$source" report &&
		functions_of out >actual && test_cmp true-names actual &&
		test "$(note_words out | head -n 2 | xargs)" = '00000001 00000003'
}

has_no_names() {
	elfrecover -o out "$@" && nm out >symbols && test_grep ! on_argument symbols &&
		test "$(note_words out | head -n 2 | xargs)" = '00000001 00000001'
}

test_expect_success 'setup' '
	gcc -O2 -g -Wl,--build-id -o app "$SOURCES/idioms.c" && functions_of app >true-names &&
	test_grep "\.cold$" true-names &&
	id=$(readelf -n app | sed -n "s/.*Build ID: //p") &&
	mkdir store && objcopy --only-keep-debug app store/app.debug && strip -o stock app &&
	gcc -O1 -g -Wl,--build-id -o other "$SOURCES/idioms.c" &&
	objcopy --only-keep-debug other store/other.debug
'

test_expect_success 'with no names, a function is named after its address' '
	has_no_names stock &&
	test_grep " T sub_$(address_of app on_argument)$" symbols &&
	test_grep "^0*$(address_of app nested_in_loop.cold) t sub_$(address_of app nested_in_loop).cold$" \
		symbols
'

test_expect_success 'the file'\''s own symbols' '
	has_true_names "its symbol table" app
'

test_expect_success 'a table without its locals does not pass for the true names' '
	strip -x -o globals app && has_no_names globals && test_grep " T interpret$" symbols
'

test_expect_success '--debug-file takes a debug file or an unstripped copy' '
	has_true_names app.debug --debug-file store/app.debug stock &&
	has_true_names app --debug-file app stock
'

test_expect_success '--debug-file refuses the file of another build' '
	rm out && test_refuses "is not known to belong to stock" \
		elfrecover --debug-file store/other.debug -o out stock &&
	test_refuses "has no symbols" elfrecover --debug-file stock -o out stock && test ! -e out
'

test_expect_success '.gnu_debuglink, unless it leads to another build' '
	mkdir -p linked/.debug && objcopy --add-gnu-debuglink=store/app.debug stock linked/app &&
	cp store/app.debug linked/.debug && has_true_names .debug/app.debug linked/app &&
	cp store/other.debug linked/.debug/app.debug && has_no_names linked/app
'

test_expect_success 'with no build-id, the checksum in the link decides' '
	objcopy -R .note.gnu.build-id app anonymous 2>/dev/null &&
	objcopy --only-keep-debug anonymous store/anonymous.debug &&
	objcopy -S --add-gnu-debuglink=store/anonymous.debug anonymous &&
	has_true_names anonymous.debug --debug-file store/anonymous.debug anonymous &&
	echo >>store/anonymous.debug &&
	test_refuses "is not known to belong" \
		elfrecover --debug-file store/anonymous.debug -o out anonymous
'

test_expect_success 'the build-id tree' '
	folder=tree/.build-id/${id%"${id#??}"} && mkdir -p "$folder" &&
	cp store/app.debug "$folder/${id#??}.debug" &&
	has_true_names "\.debug" --debug-dir tree stock
'

test_expect_success XZ '.gnu_debugdata' '
	cut -d" " -f3 true-names >kept && objcopy -S --keep-symbols=kept store/app.debug mini &&
	xz mini && objcopy --add-section .gnu_debugdata=mini.xz stock with-mini &&
	has_true_names .gnu_debugdata with-mini
'

# serve PATH FILE: an HTTP server on the loopback address, whose port appears in ./port.
serve() {
	spawn perl -MIO::Socket::INET -e '
		my ($path, $body) = (shift, do { local $/; <> });
		my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1) or die;
		open my $port, ">", "port" or die;
		print $port $server->sockport;
		close $port;
		while (my $client = $server->accept) {
			my $request = do { local $/ = "\r\n\r\n"; <$client> };
			print $client $request =~ /^GET \Q$path\E /
				? "HTTP/1.0 200 OK\r\nContent-Length: " . length($body) . "\r\n\r\n$body"
				: "HTTP/1.0 404 Not Found\r\n\r\n";
		}' "$@" && wait_until test -s port
}

test_expect_success DEBUGINFOD 'a debuginfod server' '
	serve "/buildid/$id/debuginfo" store/app.debug && (
		DEBUGINFOD_URLS=http://127.0.0.1:$(cat port) DEBUGINFOD_CACHE_PATH=$PWD/cache &&
		export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH no_proxy=127.0.0.1 &&
		has_true_names "a debuginfod server" stock && strip other && has_no_names other
	)
'

test_expect_success BOLT22 'names that llvm-bolt would stumble over are mended' '
	cat >twin.c <<-\EOF &&
		#include <stdlib.h>
		static __attribute__((noinline)) int twin(int n) { if (n == N) abort(); return rand() + n; }
		int NAME(int n) { return twin(n) + 1; }
		__asm__(".symver " VERSIONED);
	EOF
	echo "V1 {}; V2 {};" >versions &&
	gcc -O2 -fPIC -c -DN=1 -DNAME=old -DVERSIONED=\"old,both@V1\" twin.c -o old.o &&
	gcc -O2 -fPIC -c -DN=2 -DNAME=new -DVERSIONED=\"new,both@@V2\" twin.c -o new.o &&
	gcc -shared -Wl,--version-script=versions -o twins old.o new.o &&
	test "$(nm twins | grep -c " twin.cold$")" -eq 2 &&
	for removed in --strip-debug --strip-all; do
		strip $removed twins && elfrecover -o out twins &&
		test "$(nm out | grep -c "\.cold$")" -eq 2 &&
		/usr/lib/llvm-22/bin/llvm-bolt out -o out.bolt || return 1
	done
'

test_done
