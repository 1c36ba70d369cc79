#!/bin/sh
# Many hosts' recordings, converted in parallel and merged as a tree.
# shellcheck disable=SC2154 # the tests' bodies set them
# shellcheck source=t/test-lib.sh
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"
. "$TOP/t/swap-lib.sh"

test_lazy_prereq PARALLEL 'GNU parallel is not installed' 'parallel --version | grep GNU'

PATH=$TOP/scripts:$PATH
export PARALLEL_HOME="$TEST_DIR/parallel"
mkdir hosts recorded "$PARALLEL_HOME"

# add_host NAME TEXT EXECUTABLE [GENERATION...]: on the host, the executable is /srv/app and
# the generations are in /srv, whatever they hold.
add_host() {
	host=hosts/$1 text=$2 executable=$3
	mkdir "$host" && cp "$text" "recorded/$1" && cp "$executable" "$host/app" || return
	shift 3
	[ $# -eq 0 ] || cp "$@" "$host" || return
	sed "s|$executable\$|/srv/app|; s|$OCOLOS_STORE/.*/|/srv/|" "$text" | gzip -1 >"$host/samples"
}

# add_swapped_host NAME BOLTED...: a process that has run each layout in turn.
add_swapped_host() {
	name=$1 OCOLOS_STORE=$TEST_DIR/store-$1
	shift
	spawn "$original/app" 4000000000 && pid=$spawned && : >live.txt &&
		wait_until test "/proc/$pid/exe" -ef "$original/app" || return
	for layout; do
		swap "$layout" && wait_until sample_some || return
	done
	kill "$pid" && add_host "$name" live.txt "$original/app" "$OCOLOS_STORE/$pid-"*/*gen*
}

sample_some() {
	lbrsample --pid "$pid" --duration 0.2 --overhead 20 >burst.txt && grep -q '/0x' burst.txt &&
		cat burst.txt >>live.txt
}

test_expect_success BOLT19 'setup: hosts on the original and on different BOLTings of it' '
	original=$(program_fixture paths) &&
	flags=$(ocolos-swap --bolt-flags "$original/app") &&
	first=$(bolt_fixture "$original" 19 $flags) &&
	second=$(bolt_fixture "$original" 19 $(echo "$flags" | sed "/reorder-blocks/s/=.*/=reverse/")) &&
	! cmp -s "$first/app.bolt" "$second/app.bolt" &&
	add_host plain "$original/lbr32.txt" "$original/app" &&
	add_host first "$first/lbr32.txt" "$first/app.bolt" &&
	add_host "second; \$(with) a name" "$second/deep.txt" "$second/app.bolt"
'

test_expect_success BOLT19,ATTACH 'setup: hosts on different generations' '
	add_swapped_host once "$second/app.bolt" &&
	add_swapped_host twice "$first/app.bolt" "$second/app.bolt"
'

test_expect_success BOLT19,PARALLEL 'any tree gives the bytes of one serial run' '
	perf2fdata --orig "$original/app" -o serial.fdata recorded/* &&
	rm -rf store-* &&
	for fan_in in 2 8; do
		fleet-profile -f $fan_in -j 3 -o fleet.fdata "$original/app" hosts/* &&
		cmp serial.fdata fleet.fdata || return 1
	done
'

test_expect_success BOLT19,PARALLEL 'so does converting through a stand-in for ssh that sets no SHELL' '
	cat >login <<-EOF &&
	#!/bin/sh
	echo "\$1" >>"$PWD/logins"
	shift 2
	cd / && exec env -u ORIGINAL -u SHELL -u PARALLEL_SHELL sh -c "\$*"
	EOF
	chmod +x login &&
	fleet-profile -j 2 -S "2/$PWD/login worker" -o remote.fdata "$original/app" hosts/* &&
	test_grep worker logins &&
	cmp serial.fdata remote.fdata
'

test_expect_success BOLT19,PARALLEL 'one bad host fails the run and leaves the output alone' '
	rm hosts/first/app &&
	test_refuses "/srv/app" fleet-profile -o fleet.fdata "$original/app" hosts/* &&
	cmp serial.fdata fleet.fdata
'

test_done
