#!/bin/sh
# The command lines and inputs of perf2bolt and merge-fdata.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

PATH=$TEST_DIR/links:$PATH

# gives EXPECTED COMMAND...: it writes that to ./out.
gives() {
	expected=$1
	shift
	rm -f out && "$@" && test_cmp "$expected" out
}

# misused PATTERN COMMAND...
misused() {
	pattern=$1
	shift
	test_expect_code 2 "$@" 2>err && test_grep "$pattern" err
}

test_expect_success 'setup' '
	mkdir links &&
	ln -s "$TEST_BIN/fdatamerge" links/perf2bolt && ln -s "$TEST_BIN/fdatamerge" links/merge-fdata &&
	original=$(program_fixture paths nopie) && app=$original/app &&
	head -n 3000 "$original/lbr32.txt" >trace && write-perf-data -o perf.data trace &&
	perf2fdata --binary "$app" trace >branches &&
	awk "/PERF_RECORD/ { print; next } { print \$1, \$2 }" trace | perf2fdata --binary "$app" >ips &&
	echo "1 work 8 1 leaf 0 0 9" >nine && echo "1 work 8 1 leaf 0 0 18" >eighteen
'

test_expect_success BOLT22 'the commands of the README of BOLT and of its guide to optimising Clang' '
	perf2bolt -p perf.data -o perf.fdata "$app" && test_cmp branches perf.fdata &&
	perf2bolt "$app" -p perf.data -o clang-7.fdata -w clang-7.yaml &&
	/usr/lib/llvm-22/bin/llvm-bolt "$app" -o /dev/null -b clang-7.yaml -v=1 >log 2>&1 &&
	test_grep "[1-9][0-9]* out of .* non-empty execution profile" log &&
	test_grep ! "stale|invalid|mismatch" log &&
	merge-fdata *.fdata >combined && fdatamerge --weight 2 branches | test_cmp - combined
'

test_expect_success 'an option has one dash or two, and a blank or = before its value' '
	for tool in perf2bolt perf2fdata; do
		gives branches $tool -p=perf.data -o=out "$app" &&
		gives branches $tool "$app" --perfdata perf.data --o out -strict=false &&
		gives branches $tool -perfdata=perf.data --o=out --strict -ignore-build-id "$app" &&
		gives branches $tool -p perf.data -o out -nl=0 --profile-format fdata -- "$app" &&
		for basic in -nl --nl -ba --ba -basic-events=True; do
			gives ips $tool $basic -p perf.data -o out "$app" || return 1
		done || return 1
	done &&
	test ! -e =out
'

test_expect_success '--pid keeps the samples of one process' '
	pid=$(awk "END { print \$1 }" trace) &&
	{ cat trace && sed -E "s/^ *$pid /7 /; s, $pid/$pid:, 7/7:," trace; } >two &&
	gives branches perf2bolt --pid=7 -p two -o out "$app" &&
	gives branches perf2bolt -pid $pid -p two -o out "$app" &&
	perf2bolt -p two -o out "$app" && fdatamerge --weight 2 branches | test_cmp - out &&
	test_refuses "pid" perf2bolt --pid 8 -p two -o out "$app"
'

test_expect_success 'what is not supported is refused by name' '
	for option in -show-density --time-aggr -only-this -parse-mem-profile=0; do
		misused "${option%=*}" perf2bolt $option -p perf.data -o out "$app" || return 1
	done &&
	misused "itrace.*perf inject" perf2bolt --itrace=i100us -p perf.data "$app" &&
	misused "true or false" perf2bolt -nl=perhaps -p perf.data "$app" &&
	misused "fdata or yaml" perf2bolt -profile-format=json -p perf.data "$app" &&
	misused "needs a value" perf2bolt "$app" -p &&
	misused "name the recording with -p" perf2bolt "$app" &&
	misused "cannot both be the program" perf2bolt "$app" perf.data
'

test_expect_success 'our own joined and shortened options keep their meaning' '
	gives eighteen fdatamerge -oout --w 2 nine &&
	gives eighteen fdatamerge --ou=out --w=2 <nine &&
	gives branches fdatamerge --b "$app" --i --s . -o out trace &&
	perf2fdata --pre-aggregated trace >expect &&
	gives expect perf2fdata --p trace -o out && gives expect perf2fdata --pr trace -o out &&
	cp nine ./@list && cp nine ./-q && gives eighteen fdatamerge -o out @list -- -q && rm ./@list
'

test_expect_success 'directories, lists and commas name several profiles' '
	mkdir -p d/deeper && cp nine "d/a b" && cp nine d/deeper/c && ln -s .. d/deeper/up &&
	gives eighteen merge-fdata d -o out &&
	gives eighteen merge-fdata -q nine,nine -o=out &&
	printf "\357\273\277\"d/a b\"\r\n-o out @inner\r\n" >list && echo "d/a\\ b" >inner &&
	gives eighteen fdatamerge @list &&
	echo @circle >circle && misused "name itself" merge-fdata @circle &&
	test_refuses "nowhere" merge-fdata @nowhere &&
	mkdir none && test_refuses "hold no files" merge-fdata none &&
	test_refuses "names no input" merge-fdata @/dev/null
'

test_expect_success '-print lists the functions of fdata too' '
	printf "%s\n" "1 f 4 1 g 0 0 7" "1 f 8 1 f 2 0 9" "1 g 8 1 g c 0 1" >small &&
	printf "%s\n" "Functions sorted by execution count:" "g : 7" "f : 0" \
		"Functions sorted by total branch count:" "f : 9" "g : 1" >expect &&
	merge-fdata -print=exec small -o out 2>actual &&
	merge-fdata --print branches small -o out 2>>actual && test_cmp expect actual
'

test_expect_success 'an empty profile among many is a warning, and alone a failure' '
	: >empty && echo "no_lbr cycles" >bare &&
	for nothing in empty bare; do
		gives eighteen merge-fdata nine $nothing nine -o out 2>err &&
		test_grep "warning: .*$nothing" err &&
		gives eighteen merge-fdata $nothing nine $nothing nine -o out &&
		test_expect_code 1 merge-fdata $nothing $nothing || return 1
	done
'

test_expect_success '--allow-empty passes a quiet recording, and no faulty one' '
	grep PERF_RECORD trace >quiet && echo "1 7f0000001000" >>quiet &&
	for input in empty quiet; do
		test_expect_code 1 perf2fdata "$app" $input &&
		gives /dev/null perf2fdata --allow-empty "$app" $input -o out || return 1
	done &&
	head -c 5000 perf.data >cut && test_refuses truncated perf2fdata --allow-empty "$app" cut
'

test_expect_success 'no_brstack is no_lbr, and zstd is read' '
	printf "no_brstack cycles:u\n1 work 10 4\n" | zstd >new.zst &&
	printf "no_lbr cycles:u\n1 work 10 3\n" >old && printf "no_lbr cycles:u\n1 work 10 7\n" >expect &&
	gives expect merge-fdata new.zst old -o out
'

test_expect_success 'what --pre-aggregated writes gives the profile of its samples' '
	perf2fdata --pre-aggregated trace >aggregated &&
	gives branches perf2bolt --pa -p aggregated -o out "$app" &&
	sed "s/\$/\r/" aggregated | gives branches perf2fdata --binary "$app" -o out &&
	perf2fdata --pre-aggregated -nl trace >samples && sed "1s/\$/ samples/" ips >expect &&
	gives expect perf2bolt --pa -ba -p samples -o out "$app"
'

# aggregate TEXT: each branch of the text as a T record, with the run that follows it.
aggregate() {
	awk '!/PERF_RECORD/ {
		for (i = 4; i <= NF; i++) {
			split($i, this, "/")
			split($(i - 1), next_one, "/")
			count[substr(this[1], 3) " " substr(this[2], 3) " " substr(next_one[1], 3)]++
		}
	}
	END { for (trace in count) print "T", trace, count[trace] }' "$1"
}

# With BAT, perf2bolt gives each of the two statics named step the profile of the other.
test_expect_success BOLT22 'traces give what perf2bolt makes of them, with BAT or without' '
	bolted=$(bolt_fixture "$original" 22) &&
	for program in "$app" "$bolted/app.bolt"; do
		head -n 200 "${program%/*}/deep.txt" >text && aggregate text >traces &&
		/usr/lib/llvm-22/bin/perf2bolt "$program" --pa -p traces -o stock >log 2>&1 &&
		perf2bolt "$program" --pa -p traces -o actual &&
		fdatamerge "$app" stock | sed -E "s,step/[12],step,g" >expect &&
		sed -E "s,step/[12],step,g" actual >ours &&
		test_number "$(agreement -v expect ours)" ">=" 0.995 &&
		/usr/lib/llvm-22/bin/llvm-bolt "$app" -data actual -o /dev/null -v=2 >log 2>&1 &&
		test_grep ! "match only|stale" log || return 1
	done
'

test_expect_success 'pre-aggregated input that is damaged, or of another program, is refused' '
	test_refuses "name it with --binary" perf2fdata aggregated &&
	{ head -n 2 aggregated && echo "B 401000 7"; } >bad &&
	test_refuses "bad:3: this is no pre-aggregated record" perf2fdata "$app" bad &&
	test_refuses "trace:1: this is no pre-aggregated" perf2fdata --pa "$app" trace &&
	head -c -1 aggregated >bad && test_refuses "cut short" perf2fdata "$app" bad &&
	sed -E "s/^(B|F) ([0-9a-f]*) /\1 X:\2 X:/" aggregated >bad &&
	test_refuses "no address lies inside" perf2fdata "$app" bad &&
	test_refuses "do not fit the code" perf2fdata "$(program_fixture objects nopie)/app" aggregated
'

test_done
