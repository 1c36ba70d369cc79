# shellcheck shell=sh
# A real list, and one with every oddity that a saved copy may have.
cat /proc/self/maps >live
printf '\357\273\277%s\r\n\r\n%s\r\n%s' \
	'400000-402000 r-xp 00001000 fe:01 917    /srv/my\012app (deleted)' \
	'401000-403000 rw-s 00000000 103:0a 0' \
	'ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]' >saved
