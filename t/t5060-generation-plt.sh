#!/bin/sh
# Calls through the PLT: slots that lead to the new code, and new code that skips the stubs.
# shellcheck disable=SC2154 # the tests' bodies set them
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/fixtures-generation.sh"

# build lazy|now [COMPILER-OPTION...]
build() (
	binding=$1
	shift
	gcc -O2 -shared -fPIC "-Wl,-z,relro,-z,$binding" "$@" "$TOP/t/fixtures/shared/calls.c" \
		-o libcalls.so && as_shipped libcalls.so &&
		gcc -O2 -pthread "$TOP/t/fixtures/shared/caller.c" libcalls.so -Wl,-rpath,"$PWD" -o caller
)

# lay_out RELEASE [OPTION...]
lay_out() (
	release=$1
	shift
	bolt_evenly libcalls.so.orig "$release" '^(own|taken|late|ends_|calls_)' libcalls.bolt "$@"
)

swap_library() {
	swap --orig libcalls.so.orig libcalls.bolt && answers all 1011
}

# slot_of FUNCTION: its place in the target.
slot_of() {
	echo $((0x$(sed -n '/libcalls.so$/{s/-.*//p;q}' "/proc/$pid/maps") + \
		0x$(readelf -rW libcalls.so | awk -v name="$1" '/JUMP_SLOT/ && $5 == name { print $1 }')))
}

# leads_to FUNCTION FILE: the file in which its slot points.
leads_to() {
	perl -e 'my ($pid, $slot) = @ARGV;
		open my $memory, "<", "/proc/$pid/mem" and open my $maps, "<", "/proc/$pid/maps" or die;
		sysseek $memory, $slot, 0 and sysread $memory, my $word, 8 or die;
		$word = unpack "Q", $word;
		/^(\w+)-(\w+).*\/(.*)/ && hex $1 <= $word && $word < hex $2 && print "$3\n" while <$maps>' \
		"$pid" "$(slot_of "$1")" >leads && echo "$2" | test_cmp - leads
}

# copy_slot FROM TO
copy_slot() {
	dd if="/proc/$pid/mem" of="/proc/$pid/mem" bs=8 count=1 conv=notrunc status=none \
		skip=$(($(slot_of "$1") / 8)) seek=$(($(slot_of "$2") / 8))
}

# The branches of the library that a sampling finds, without their counts.
branches() {
	lbrsample --overhead 50 --depth 256 --branches 20000 --pid "$pid" >samples &&
		perf2fdata --binary libcalls.so.orig -o profile samples 2>summary && cat summary >&2 &&
		test_grep ' 0 split' summary && cut -d' ' -f1-6 profile | sort
}

for binding in lazy now; do
	test_expect_success BOLT22,ATTACH "$binding: a slot leads to the new code and back, unless it is interposed" '
		build $binding && lay_out 22 && start_target ./caller && swap_library &&
		leads_to own libcalls.so.gen1.so && leads_to taken caller &&
		lay_out 22 -reorder-functions=none && swap_library && leads_to own libcalls.so.gen2.so &&
		swap --keep-vtables --orig libcalls.so.orig libcalls.bolt && leads_to own libcalls.so &&
		swap_library && swap --rollback && leads_to own libcalls.so && leads_to taken caller &&
		answers all 1011 && finish_target
	'
done

test_expect_success BOLT22,ATTACH 'a slot that is not yet bound is left to the dynamic linker' '
	build lazy && lay_out 22 && start_target ./caller && swap_library &&
	leads_to late libcalls.so && answers late 9 && leads_to late libcalls.so &&
	swap_library && leads_to late libcalls.so.gen1.so && answers late 9 && finish_target
'

test_expect_success BOLT22,ATTACH 'a hook that has taken a slot keeps it' '
	start_target ./caller && answers late 9 && swap_library && copy_slot taken late &&
	swap --rollback && answers late 1001 && swap_library && answers late 1001 && finish_target
'

test_expect_success 'BOLT is told to skip the stubs only where nothing is bound lazily' '
	ocolos-swap --bolt-flags libcalls.so.orig >flags && test_grep ! plt flags &&
	build now && ocolos-swap --bolt-flags libcalls.so.orig >flags && test_grep "^-plt=hot$" flags
'

while read -r release options; do
	test_expect_success "BOLT$release,ATTACH" "BOLT $release, $options: the stubs are skipped, yet stay in the profile" '
		build now $options && lay_out $release -plt=all &&
		objdump -d --disassemble=calls_all libcalls.bolt >code && test_grep ! "@plt" code &&
		start_target ./caller && branches >expect && test_grep "^1 own@PLT . 1 own 0$" expect &&
		swap_library && swap --status && test_grep ! "^left.* (calls|ends)_" report &&
		branches >actual && test_grep ! " 0 translated" summary && test_cmp expect actual &&
		finish_target
	'
done <<-EOF
	19 -fcf-protection=none
	22 -fcf-protection=none
	22 -fcf-protection -Wl,-z,ibtplt
EOF

test_expect_success BOLT22,ATTACH 'frames move in and out of calls that skip a stub' '
	app=$(swap_fixture victim gcc pie -Wl,-z,now) &&
	bolt_evenly "$app/app" 22 "victim|area" layout -plt=all && start_target "$app/app" &&
	swap layout && wait_until victim_runs app.gen1.so && test "$(reported frames_moved)" -gt 0 &&
	swap --rollback && wait_until victim_runs app && finish_target
'

test_expect_success BOLT22 'a call through the slot of another function is noticed' '
	objdump -dF --disassemble=calls_all libcalls.bolt | perl -e "
		my (\$bias, @calls);
		while (<STDIN>) {
			\$bias = hex(\$2) - hex(\$1) if /^(\w+) <calls_all> \(File Offset: (\w+)\)/;
			push @calls, [hex \$1, hex \$2] if /^ *(\w+):\tff 15 .*# (\w+)/;
		}
		open my \$file, q(+<:raw), q(libcalls.bolt) or die;
		seek \$file, \$calls[0][0] + \$bias + 2, 0;
		print \$file pack q(l), \$calls[1][1] - \$calls[0][0] - 6" &&
	make-generation libcalls.so.orig libcalls.bolt >plan &&
	test_grep "^left flow-differs calls_all$" plan
'

test_done
