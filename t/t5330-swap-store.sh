#!/bin/sh
# Where generation files are kept, who can touch them, and what --status makes of them.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/load-lib.sh"

test_optional_prereq USERS 'may not make a user name space' 'unshare -Urm mount -t tmpfs none /mnt'

# The file that the last swap reported.
inode() {
	stat -c %i "$(reported file)"
}

test_expect_success ATTACH,BOLT22 'only the owner can read a generation, and nobody can write it' '
	start_hazards && (umask 0 && swap "$layouts/c1") && file=$(reported file) &&
	test "$(stat -c %a "$file" "${file%/*}" store | xargs)" = "400 711 711"
'

test_expect_success ATTACH,BOLT22 'a store that others could change is refused' '
	start_hazards && mkdir -m 777 open && mkdir -m 755 open/inner real && ln -s real link &&
	refuses "others can write" swap --store "$PWD/open" "$layouts/c1" &&
	refuses "others can write" swap --store "$PWD/open/inner" "$layouts/c1" &&
	refuses "symbolic link" swap --store "$PWD/link" "$layouts/c1" &&
	refuses "symbolic link" swap --store "$PWD/link/below" --check "$layouts/c1" &&
	refuses "absolute" swap --store relative "$layouts/c1" &&
	refuses "free of" swap --store "$PWD/\$ORIGIN" "$layouts/c1" &&
	test -z "$(ls real)"
'

test_expect_success ATTACH,BOLT22 'a link in place of the directory or the file is not followed' '
	start_hazards && directory=store/$pid-$(test_start_time "$pid") &&
	mkdir elsewhere && ln -s ../elsewhere "$directory" &&
	refuses "symbolic link" swap "$layouts/c1" &&
	rm "$directory" && mkdir -m 711 "$directory" && echo precious >precious &&
	ln -s ../../precious "$directory/app.gen1.so" &&
	swap "$layouts/c1" && test "$(cat precious)" = precious && hazards_run app.gen2.so
'

test_expect_success ATTACH,BOLT22,ROOT 'a store that another user made first is refused' '
	start_hazards && install -d -o 65534 planted &&
	refuses "another user" swap --store "$PWD/planted" "$layouts/c1"
'

test_expect_success ATTACH,BOLT22,ROOT 'a target of another user can read its generation, no more' '
	publish && start_target $AS_NOBODY public/app &&
	(umask 077 && swap --store "$PWD/fresh" public/c1) && hazards_run app.gen1.so &&
	file=$(reported file) && ! $AS_NOBODY chmod u+w "$file" &&
	! $AS_NOBODY sh -c "echo >>$file" && ! $AS_NOBODY rm -f "$file" &&
	! setpriv --reuid=65533 --regid=65533 --clear-groups cat "$file" && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT 'an ordinary user swaps their own process, with libc deleted' '
	publish && install -m 755 "$layouts/c2" public/ && install -d -o 65534 own &&
	cp "$(gcc -print-file-name=libc.so.6)" public/ &&
	start_target $AS_NOBODY env LD_LIBRARY_PATH="$PWD/public" public/app &&
	rm public/libc.so.6 public/app &&
	set -- $AS_NOBODY public/ocolos-swap --pid "$pid" --store "$PWD/own" &&
	"$@" public/c1 && "$@" public/c2 && hazards_run app.gen2.so &&
	"$@" --rollback && hazards_run app && finish_target
'

test_expect_success ATTACH,BOLT22,MOUNTS 'the store lies in the mount name space of the target' '
	mkdir private &&
	start_target unshare -m sh -c "mount -t tmpfs none private && exec $app/app" &&
	swap --store "$PWD/private/store" "$layouts/c1" && hazards_run app.gen1.so &&
	test -z "$(ls private)" && swap --status && test_grep "^moved hazard_probe" report
'

test_expect_success ATTACH,BOLT22,MOUNTS 'a store mounted noexec is refused' '
	start_target unshare -m sh -c "mount -t tmpfs -o noexec,mode=755 none private && exec $app/app" &&
	refuses noexec swap --store "$PWD/private" "$layouts/c1" &&
	refuses noexec swap --store "$PWD/private/to/be/made" --check "$layouts/c1"
'

test_expect_success ATTACH,BOLT22 'a full disk leaves no file and no change' '
	start_hazards && finish_target && rm -r store && start_hazards &&
	refuses "cannot write" sh -c "ulimit -f 2 && exec ocolos-swap --pid $pid $layouts/c1" &&
	swap "$layouts/c1" && hazards_run app.gen1.so
'

test_expect_success ATTACH,BOLT22,MOUNTS,PASSING 'a target with a read-only root is passed its files' '
	start_target unshare -m sh -c "mount --bind -o ro store store && mount -t tmpfs -o ro none private &&
		exec $app/app" && ls "/proc/$pid/fd" >before &&
	swap "$layouts/c1" && hazards_run app.gen1.so &&
	swap --store "$PWD/private/hidden" "$layouts/c2" && hazards_run app.gen2.so &&
	test -f "$(reported file)" && ls "/proc/$pid/fd" | test_cmp before - &&
	swap --rollback && hazards_run app && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT,PASSING 'so is one whose user may not enter the store' '
	start_hazards && finish_target && publish && mkdir -m 700 closed && start_target $AS_NOBODY public/app &&
	swap --store "$PWD/closed" public/c1 && hazards_run app.gen1.so && finish_target &&
	start_target $AS_NOBODY public/app kill-socketpair &&
	refuses "seccomp filter" swap --store "$PWD/closed" --check public/c1 && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT,USERS,PASSING 'nothing is put where a container could change it' '
	mkdir -m 755 theirs &&
	start_target $AS_NOBODY unshare -Urmpf --kill-child sh -c "mount -t tmpfs none theirs && exec public/app" &&
	outer=$pid && pid=$(pgrep -P "$outer") &&
	swap --store "$PWD/theirs/store" public/c1 && hazards_run app.gen1.so &&
	test -z "$(ls "/proc/$pid/root/$PWD/theirs")" && test "$(stat -c %u "$(reported file)")" = 0 &&
	swap --rollback && hazards_run app && pid=$outer && finish_target
'

test_expect_success ATTACH,BOLT22,ROOT,USERS 'the tool may run inside that user name space too' '
	install -d -o 65534 own && start_target $AS_NOBODY unshare -Ur public/app &&
	nsenter -U -t "$pid" public/ocolos-swap --pid "$pid" --store "$PWD/own/inner" public/c1 7>&- &&
	hazards_run app.gen1.so && finish_target
'

test_expect_success ATTACH,BOLT22 'a generation that is still loaded is used again, with no analysis' '
	start_hazards && swap "$layouts/c1" && swap "$layouts/c2" && swap --rollback &&
	cat "/proc/$pid/maps" >before && cp "$layouts/c1" renamed &&
	swap_without_original renamed && hazards_run app.gen1.so &&
	swap_without_original "$layouts/c2" && hazards_run app.gen2.so &&
	test_cmp before "/proc/$pid/maps" &&
	test_refuses nonexistent swap_without_original --huge-pages renamed && finish_target
'

test_expect_success ATTACH,BOLT22 'processes that lie alike share a file, unless it is damaged' '
	start_target setarch -R "$app/app" && swap "$layouts/c1" && first=$(inode) && finish_target &&
	start_target setarch -R "$app/app" && swap_without_original "$layouts/c1" &&
	hazards_run app.gen1.so && test "$(inode)" = "$first" && finish_target &&
	chmod u+w "$(reported file)" && patch_section "$(reported file)" .text 0 00000000 &&
	start_target setarch -R "$app/app" && swap "$layouts/c1" &&
	hazards_run app.gen1.so && test "$(inode)" != "$first" && finish_target
'

test_expect_success ATTACH,BOLT22 'a process that lies elsewhere gets a stored file shifted, as if made for it' '
	start_victim pie && swap "$layouts/c1" && first=$(reported file) && finish_target &&
	start_target setarch -R "$app/app" && swap_without_original "$layouts/c1" &&
	victim_runs app.gen1.so && ! cmp -s "$first" "$(reported file)" &&
	bias=$(sed -n "/\/app$/{s/-.*//p;q}" "/proc/$pid/maps") &&
	address=$(sed -n "/app.gen1.so$/{s/-.*//p;q}" "/proc/$pid/maps") &&
	make-generation "$app/app" "$layouts/c1" "0x$bias" "0x$address" afresh >plan &&
	cmp afresh "$(reported file)" && finish_target
'

# siblings.c, with a chain of calls through 200 pages.  The way into it is its coldest function.
build_workers() {
	for i in $(seq 200); do
		echo "__attribute__((aligned(4096), noipa)) void *step$i(int n)"
		echo "{ void *step$((i + 1))(int), *volatile pc = step$((i + 1))(n + $i); return pc; }"
	done >steps.c &&
		gcc -D_GNU_SOURCE -O2 steps.c "$TOP/t/fixtures/siblings.c" -Wl,--emit-relocs -o app &&
		{ echo no_lbr && seq 201 | sed 's/.*/1 step& 0 &/'; } >profile &&
		bolt_with app 22 profile c1 -reorder-functions=exec-count
}

copied_kb() {
	awk '/^[0-9a-f]*-/ { text = /r-xp.*\/app$/ } text && /^Anonymous/ { print $2 }' "/proc/$1/smaps"
}

test_expect_success ATTACH,BOLT22 'many workers share a generation, and copy only part of their text' '
	workers=$(fixture siblings "t/t5330-swap-store.sh t/fixtures/siblings.c ocolos-swap" build_workers) &&
	start_target "$workers/app" 10 && set -- $(pgrep -P "$pid") && test $# = 10 &&
	swap "$workers/c1" && for worker; do
		ocolos-swap --pid "$worker" --orig /nonexistent "$workers/c1" >report || return 1
	done &&
	test "$(stat -c %h "$(reported file)")" = 12 &&
	test_number "$(copied_kb "$1")" ">=" 800 && test "$(copied_kb "$worker")" = 512 &&
	ask where && test "$answer" = "10 of 10 run app.gen1.so" &&
	ocolos-swap --pid "$worker" --rollback && ask where && test "$answer" = "9 of 10 run app.gen1.so"
'

# pad DIRECTORY: as if its process had left half a MiB more.
pad() {
	head -c 512K /dev/urandom >"$1/app.gen9.so"
}

test_expect_success ATTACH,BOLT22 'unused files stay for core files, and go oldest first at the limit' '
	rm -r store && export OCOLOS_STORE_LIMIT=2 && test_when_finished "unset OCOLOS_STORE_LIMIT" &&
	start_hazards && swap "$layouts/c1" && inherited=$(reported file) && ask fork && wait "$pid" &&
	child=$answer && exec 5>&7 6<&8 && test_when_finished "exec 5>&- 6<&-" &&
	start_hazards && swap "$layouts/c1" && older=$(reported file) && finish_target &&
	start_hazards && swap "$layouts/c1" && newer=$(reported file) && finish_target &&
	start_hazards && swap "$layouts/c1" && live=$(reported file) && test -f "$older" &&
	for file in "$inherited" "$older" "$newer" "$live"; do pad "${file%/*}" || return 1; done &&
	touch -d "2 days ago" "${inherited%/*}" && touch -d "1 day ago" "${older%/*}" &&
	swap --check "$layouts/c2" && test -f "$older" &&
	swap "$layouts/c2" && ! test -e "${older%/*}" && test -f "$newer" && test -f "$inherited" &&
	test -z "$(find store/shared -type f -links 1)" && OCOLOS_STORE_LIMIT=1 &&
	refuses "raise OCOLOS_STORE_LIMIT" swap_anew "$layouts/c1" && OCOLOS_STORE_LIMIT=many &&
	refuses "whole number" swap_anew "$layouts/c1" && OCOLOS_STORE_LIMIT=2 &&
	exec 7>&5 8<&6 && pid=$child && swap "$layouts/c2" && hazards_run app.gen2.so
'

test_expect_success ATTACH,BOLT22 '--status tells what was moved and left, with no other file' '
	start_victim pie && swap --status && test "$(reported active)" = 0 &&
	cp "$layouts/c1" "$layouts/c2" . && swap c1 && swap c2 && rm c1 c2 &&
	entries=$(reported entries_patched) &&
	OCOLOS_STORE=/nowhere ocolos-swap --pid "$pid" --status >report &&
	test "$(reported active)" = 2 &&
	test_grep "^generation 1 retired .* entries 0 .*/app.gen1.so$" report &&
	test_grep "^generation 2 active .* entries $entries .*/app.gen2.so$" report &&
	test "$(grep -c "^moved " report)" = "$entries" &&
	test_grep "^moved victim_direct$" report &&
	test_grep "^left short-entry victim_tiny$" report &&
	test_grep "^left computed-goto victim_goto$" report
'

test_expect_success ATTACH,BOLT22 'an old generation has no page in memory' '
	start_hazards && swap "$layouts/c1" && hazards_run app.gen1.so &&
	swap --status && test_grep ! "resident_kb 0 " report &&
	swap "$layouts/c2" && swap --status && test_grep "^generation 1 .* resident_kb 0 " report &&
	test "$(awk "/r-xp.*gen1/ { found = 1 } found && /^Rss/ { print \$2; exit }" \
		"/proc/$pid/smaps")" = 0
'

test_expect_success ATTACH,BOLT22 'a process whose files were deleted can be rolled back' '
	start_hazards && dump_text >original && swap "$layouts/c1" && rm -r store &&
	swap --status && test_grep "^generation 1 active .*deleted" report &&
	swap --rollback && dump_text | cmp original - && hazards_run app &&
	swap --rollback && swap "$layouts/c1" && hazards_run app.gen2.so
'

test_done
