#!/bin/sh
# Profiles in BOLT's YAML format: merged here, and made by llvm-bolt.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/fixtures.sh"

# spoilt SED-SCRIPT PATTERN: a changed copy of a.yaml is refused after the file itself.
spoilt() {
	sed "$1" a.yaml >bad.yaml && test_refuses "$2" fdatamerge a.yaml bad.yaml
}

# hashes YAML: its functions and blocks, but for the PLT stubs that only perf2bolt lists.
hashes() {
	awk '/- name:/ { is_stub = /@PLT|_\.plt/ } !is_stub && /^ +(- name|hash|- bid):/' "$1"
}

test_expect_success 'setup' '
	cat >a.yaml <<-\EOF &&
	---
	header:
	  profile-version: 1
	  binary-name:     app
	  binary-build-id: 1234abcd
	  profile-flags:   [ lbr ]
	  profile-origin:  here
	  profile-events:  cycles
	functions:
	  - name:            work
	    fid:             4
	    hash:            0x12AB
	    exec:            30
	    nblocks:         3
	    blocks:
	      - bid:             0
	        insns:           2
	        calls:           [ { off: 0x4, fid: 7, cnt: 10, mis: 1 } ]
	        succ:            [ { bid: 2, cnt: 20 } ]
	...
	EOF
	cat >b.yaml <<-\EOF
	# As a script would write it, with its keys sorted.
	functions:
	- blocks:
	  - {bid: 1, events: 2, insns: 5}
	  - bid: 0
	    calls: [{cnt: 5, fid: 8, off: 4}, {cnt: 1, fid: 7, off: 4}]
	    insns: 2
	    succ: [{bid: 1, cnt: 3}, {bid: 2, cnt: 4, mis: 2}]
	  exec: 7
	  fid: 4
	  hash: 4779
	  name: work
	  nblocks: 3
	- {exec: 50, fid: 1, hash: 1, name: "caf\u00e9: #1", nblocks: 1}
	header: {binary-build-id: 1234abcd, binary-name: app, profile-events: cycles,
	  profile-flags: [lbr], profile-origin: there, profile-version: 1}
	EOF
'

test_expect_success 'counts add up at every level, however the YAML is laid out' '
	cat >expect <<-\EOF &&
	---
	header:
	  profile-version: 1
	  binary-name:     app
	  binary-build-id: 1234abcd
	  profile-flags:   [ lbr ]
	  profile-origin:  '\''here; there'\''
	  profile-events:  cycles
	functions:
	  - name:            "caf\U000000E9: #1"
	    fid:             1
	    hash:            0x1
	    exec:            50
	    nblocks:         1
	  - name:            work
	    fid:             4
	    hash:            0x12AB
	    exec:            37
	    nblocks:         3
	    blocks:
	      - bid:             0
	        insns:           2
	        calls:           [ { off: 0x4, fid: 7, cnt: 11, mis: 1 }, { off: 0x4, 
	                                                                    fid: 8, 
	                                                                    cnt: 5 } ]
	        succ:            [ { bid: 2, cnt: 24, mis: 2 }, { bid: 1, cnt: 3 } ]
	      - bid:             1
	        insns:           5
	        events:          2
	...
	EOF
	fdatamerge a.yaml b.yaml >actual && test_cmp expect actual &&
	fdatamerge actual >again && test_cmp expect again &&
	{ printf "\357\273\277" && sed "s/\$/\r/" a.yaml; } | zstd >a.zst &&
	fdatamerge a.zst - <b.yaml >actual && test_cmp expect actual
'

test_expect_success 'weights, joined files and an empty file' '
	fdatamerge a.yaml a.yaml >expect && test_grep "exec: +60$" expect &&
	cat a.yaml a.yaml | fdatamerge >actual && test_cmp expect actual &&
	: >empty && fdatamerge empty --weight 2 a.yaml >actual 2>err && test_cmp expect actual &&
	test_grep "warning: .*empty" err
'

test_expect_success 'a profile of other code, or a damaged one, is refused by its line' '
	spoilt s/0x12AB/0x12AC/ "bad.yaml:10: work: its hash is not that of the profiles before" &&
	spoilt "s/insns: *2/insns: 3/" "work: a block.s insns" &&
	spoilt "s/bid: 2/bid: 3/" "work has no block 3" &&
	spoilt "s/lbr/sample/" "branch and no_lbr" &&
	spoilt "s/profile-events:.*/hash-func: xxh3/" "its hash-func is not" &&
	spoilt "s/version: 1/version: 2/" "profile-version is .2." &&
	spoilt "s/cnt: 20/cnt: -1/" "bad.yaml:19: cnt is .-1., not a number" &&
	spoilt "s/cnt: 20/cnt: 9223372036854775800/" "a count overflows" &&
	spoilt "s/, cnt: 20//" "lacks its cnt" &&
	spoilt "s/mis:/miss:/" "the key .miss. is not known" &&
	spoilt "s/20 } ]/2/" "bad.yaml:20: this is not YAML"
'

test_expect_success 'what may be a mistake gets a warning' '
	sed "s/1234abcd/ffff/; s/^ *insns:.*/&\n        probes: [ { blx: 1 } ]/; \$d" a.yaml >odd.yaml &&
	fdatamerge a.yaml odd.yaml >actual 2>err && test_cmp expect actual &&
	test_grep "binary-build-id is .ffff." err && test_grep "pseudo probes" err &&
	test_grep "may be cut short" err
'

test_expect_success 'YAML does not mix with fdata, or become it' '
	echo "1 f 0 1 f 4 0 1" >plain &&
	test_refuses "YAML profiles cannot be merged with other" fdatamerge a.yaml plain &&
	test_refuses "YAML profiles cannot be merged with other" fdatamerge plain plain plain a.yaml &&
	test_refuses "YAML profiles can be written only as YAML" fdatamerge -profile-format=fdata a.yaml
'

test_expect_success BOLT22 'llvm-bolt makes YAML of samples, the same as perf2bolt does' '
	original=$(program_fixture objects) &&
	perf2fdata "$original/app" "$original/deep.txt" -o one.fdata -w one.yaml -strict &&
	perf2fdata -strict --profile-format=yaml "$original/deep.txt" >actual && test_cmp one.yaml actual &&
	perf2bolt-text "$original/app" "$original/deep.txt" stock.fdata -w stock.yaml 2>log &&
	hashes stock.yaml >expect && test_grep bid expect &&
	hashes one.yaml >actual && test_cmp expect actual
'

# merge-fdata does not add up extern, or all the calls at one offset.
without_those() {
	perl -0777 -pe 's/^ +extern:.*\n//mg; s/^ +calls: +\[[^]]*\]\n//mg' "$@"
}

test_expect_success BOLT22 'merge-fdata gets the same counts, and keeps our layout' '
	for order in exec branches; do
		/usr/lib/llvm-22/bin/merge-fdata -print=$order stock.yaml one.yaml 2>err | without_those >expect &&
		grep -e " : " -e ^Functions err >expect.list &&
		fdatamerge -print=$order stock.yaml one.yaml >merged 2>actual.list &&
		without_those merged >actual && test_grep succ: actual &&
		test_cmp expect actual && test_cmp expect.list actual.list || return 1
	done &&
	/usr/lib/llvm-22/bin/merge-fdata merged >again && test_cmp merged again &&
	fdatamerge -q -o nothing one.yaml >actual && test_cmp /dev/null actual && test ! -e nothing
'

test_expect_success BOLT22 'an embedded original, in which llvm-bolt would see other blocks, is refused' '
	bolted=$(bolt_fixture "$original" 22) &&
	batrev --orig "$original/app" --embed embedded "$bolted/app.bolt" &&
	test_refuses "name it with --orig" fdatamerge embedded one.fdata -w out.yaml &&
	fdatamerge embedded --orig "$original/app" one.fdata -strict --profile-format yaml >actual &&
	test_cmp one.yaml actual
'

test_expect_success BOLT22 'without a working llvm-bolt, nothing is written and the command is named' '
	for bolt in ./none false; do
		test_refuses "llvm-bolt ELF -data FDATA -w YAML" \
			fdatamerge --bolt $bolt "$original/app" one.fdata -o out -w out.yaml &&
		test ! -e out && test ! -e out.yaml || return 1
	done &&
	test_refuses "name it with --binary" fdatamerge one.fdata -w out.yaml
'

test_done
