#!/bin/sh
# Reading /proc/PID/maps.
. "$(dirname "$0")/test-lib.sh"

test_expect_success 'every field, with a byte order mark, CRLF and no last newline' '
	printf "\357\273\277%s\r\n\r\n%s\r\n%s" \
		"400000-402000 r-xp 00001000 fe:01 917      /srv/my a\\012pp (deleted)" \
		"402000-403000 rw-s 00000000 103:0a 0 " \
		"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]" >saved &&
	cat >expect <<-\END &&
	400000 402000 1000 5 0 254 1 917 1 </srv/my a
	pp>
	402000 403000 0 3 1 259 10 0 0 <>
	ffffffffff600000 ffffffffff601000 0 4 0 0 0 0 0 <[vsyscall]>
	END
	maps-list saved >actual && test_cmp expect actual
'

test_expect_success 'a mapping that grew during the listing replaces what it covers' '
	printf "%s r--p 0 0:0 0\n" 1000-3000 3000-4000 2000-6000 >saved &&
	printf "%s 0 1 0 0 0 0 0 <>\n" "1000 2000" "2000 6000" >expect &&
	maps-list saved >actual && test_cmp expect actual
'

test_expect_success 'a live list' '
	cat /proc/self/maps >saved && maps-list saved >actual &&
	test "$(wc -l <actual)" -eq "$(wc -l <saved)" && test_grep "<\[stack\]>" actual
'

test_expect_success 'damage is refused, with its line' '
	for line in "3000-4000 r--p 0 0:0" "4000-3000 r--p 0 0:0 0" "3000-4000 r-p 0 0:0 0" \
		"3000-10000000000000000 r--p 0 0:0 0" "3000-4000 r--p 0 0:0 1f" "Size: 4 kB"; do
		printf "%s\n" "1000-2000 r--p 0 0:0 0" "$line" >saved &&
		test_refuses "saved.: line 2: not a mapping" maps-list saved || return 1
	done &&
	printf "%s r--p 0 0:0 0\n" 5000-6000 1000-2000 >saved &&
	test_refuses "line 2: mappings out of order" maps-list saved &&
	test_refuses "cannot open .absent" maps-list absent
'

test_done
