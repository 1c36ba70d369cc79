#!/bin/sh
# Reading text: pipes, compression, other systems' line ends, files that are not text, and the line limit.
# shellcheck disable=SC2034 # the tests' bodies use them
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"

text=$TOP/t/perftext/entries.txt
expect=$TOP/t/perftext/entries.expect

# reads_as_usual [FILE]
reads_as_usual() {
	perftext-dump "$@" >actual && test_cmp "$expect" actual
}

test_expect_success 'standard input, by default and as -' '
	reads_as_usual <"$text" &&
	reads_as_usual - <"$text"
'

test_expect_success 'gzip is known by its content, also when it arrives a byte at a time' '
	gzip <"$text" >packed &&
	reads_as_usual packed &&
	dd if=packed bs=1 status=none | reads_as_usual
'

test_expect_success 'gzip members are joined, even in the middle of a line' '
	{ head -c 100 "$text" | gzip && gzip </dev/null && tail -c +101 "$text" | gzip; } >members &&
	head -c 512 /dev/zero >>members &&
	reads_as_usual members
'

test_expect_success 'gzip that is cut short or damaged is a failure' '
	head -c -1 packed >cut &&
	test_refuses "cut: the gzip data is cut short" perftext-dump cut &&
	head -c 2 packed >cut &&
	test_refuses "cut: the gzip data is cut short" perftext-dump cut &&
	{ head -c -8 packed && printf "XXXX" && tail -c 4 packed; } >bad &&
	test_refuses "bad: the gzip data is damaged" perftext-dump bad &&
	cat packed "$text" >bad &&
	test_refuses "bad: the gzip data is damaged" perftext-dump bad
'

test_expect_success 'zstd is known by its content, in any number of frames' '
	zstd <"$text" >zstd &&
	reads_as_usual zstd &&
	dd if=zstd bs=1 status=none | reads_as_usual &&
	{ head -c 100 "$text" | zstd && tail -c +101 "$text" | pzstd -qc; } | reads_as_usual &&
	pzstd -qc <"$text" | reads_as_usual &&
	yes "$(head -n 1 "$text")" | head -n 50000 | zstd | perftext-dump --count >actual &&
	test_grep "^50000 samples, 100000 branches$" actual
'

test_expect_success 'zstd that is cut short or damaged is a failure' '
	head -c -1 zstd >cut &&
	test_refuses "cut: the zstd data is cut short" perftext-dump cut &&
	{ head -c -4 zstd && printf XXXX; } >bad &&
	test_refuses "bad: the zstd data is damaged" perftext-dump bad
'

test_expect_success 'CRLF and byte-order marks make no difference' '
	sed "s/\$/\r/; 1s/^/\xef\xbb\xbf/; 5s/^/\xef\xbb\xbf/" "$text" >windows &&
	reads_as_usual windows &&
	gzip <windows | reads_as_usual
'

test_expect_success 'what is not text is refused by name, with the cure' '
	for encoding in UTF-16 UTF-16LE UTF-16BE; do
		iconv -t $encoding "$text" >wide &&
		test_refuses "wide: this is UTF-16 text.*iconv" perftext-dump wide || return 1
	done &&
	printf "\3757zXZ data" >xz &&
	test_refuses "xzcat" perftext-dump xz &&
	gzip <packed >twice &&
	test_refuses "gzipped twice" perftext-dump twice &&
	test_refuses "an ELF file" perftext-dump /bin/sh
'

test_expect_success 'a missing file and a directory are failures' '
	test_refuses "cannot open .absent.: No such file" perftext-dump absent &&
	test_refuses "cannot read .\..: Is a directory" perftext-dump .
'

test_expect_success 'a sample of 400,000 entries is read, and is written within the line limit' '
	{
		printf "4242 401b08" &&
		yes " 0x55d0a1401a2c/0x55d0a1401b00/P/-/-/7" | head -n 400000 | tr -d "\n" &&
		echo
	} >deep &&
	echo "1 samples, 400000 branches" >expect &&
	perftext-dump --count deep >actual &&
	test_cmp expect actual &&
	perftext-dump --copy deep | perftext-dump --count >actual &&
	test_grep "^2 samples, 400000 branches$" actual
'

test_expect_success NO_SANITIZER 'an endless line is refused in 100 MB of address space' '
	{ echo "4242 401b08" && tr "\0" 7 </dev/zero; } |
		test_refuses "standard input:2: the line is longer than the limit of 16 MiB" \
			prlimit --as=100000000 perftext-dump
'

test_expect_success NO_SANITIZER 'a stream five times the address space passes through' '
	line=$(head -n 1 "$text") &&
	yes "$line" | head -n 2000000 | prlimit --as=30000000 perftext-dump --count >actual &&
	test_grep "^2000000 samples, 4000000 branches$" actual
'

test_expect_success 'samples come out while the input is still open' '
	mkfifo fifo &&
	spawn perftext-dump --copy fifo >streamed &&
	exec 7>fifo &&
	test_when_finished "exec 7>&-" &&
	head -n 1 "$text" >&7 &&
	wait_until grep -q 0x401900/0x401a10/M streamed
'

test_done
