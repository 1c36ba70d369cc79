#!/bin/sh
# The route through perf's branch records.  A stand-in plays a perf that has them: it accepts only
# the command lines that the real one needs, and gets its samples from lbrsample.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"

EVENT='-j any,u -e cycles:u -F 997' IDS=--buildid-mmap
export EVENT IDS

mkdir branches addresses refusing
write_script branches/perf <<'END'
case "$*" in
"record $EVENT --no-buildid-cache -o perf.data -p "*" -- sleep "* | \
	"record $EVENT $IDS --no-buildid-cache -o perf.data -p "*" -- sleep "*)
	shift $(($# - 4))
	exec lbrsample --overhead 20 --pid "$1" --duration "$4" >perf.data ;;
esac
exit 129
END
write_script addresses/perf <<END
"$PWD/branches/perf" "\$@" && sed -i '/PERF_RECORD/!s/ 0x.*//' perf.data
END
write_script refusing/perf <<'END'
echo "cycles:u: PMU Hardware doesn't support sampling/overflow-interrupts." >&2
exit 255
END

# with_perf DIRECTORY COMMAND...
with_perf() (
	PATH=$PWD/$1:$PATH
	shift
	"$@"
)

test_expect_success ATTACH,BOLT 'perf is used where it has branch records, across generations' '
	start_target &&
	with_perf branches loop_until "generation 1" --dir lbr --verbose 2>shown &&
	test_grep "perf2fdata .* perf.data$" shown &&
	test_grep "perf record .*--buildid-mmap .* sleep 0.2" shown &&
	test_grep ! "perf script" shown &&
	test_grep ! lbrsample shown &&
	with_perf branches loop_until steady --dir lbr &&
	test ! -e lbr/perf.data
'

test_expect_success ATTACH,BOLT "Zen 3's event is tried, and so is a perf that records no build-ids" '
	start_target &&
	(
		EVENT="-b -e cpu/branch-brs/u -c 1000037" IDS= &&
		with_perf branches loop_until "generation 1" --dir zen --sampler perf
	)
'

test_expect_success ATTACH,BOLT 'lbrsample is used where perf refuses, unless perf was asked for' '
	start_target &&
	with_perf refusing loop_until "generation 1" --dir vm --verbose 2>shown &&
	test_grep "lbrsample .* --pid $target" shown &&
	test_refuses "does not work here.*try --sampler lbrsample" \
		with_perf refusing loop --dir vm --sampler perf
'

test_expect_success ATTACH,BOLT 'samples without branches make no layout' '
	start_target &&
	test_refuses "the last round failed" with_perf addresses loop_until failed --dir bare &&
	test_grep "hold no branch records" rounds &&
	test "$(active_generation)" -eq 0
'

test_expect_success ATTACH,BOLT,PERF 'the real perf takes the other options' '
	mkdir real &&
	write_script real/perf <<-END &&
		exec "$(command -v perf)" \$(echo "\$@" | sed "s/-j any,u -e cycles/-e cpu-clock/")
	END
	start_target &&
	test_refuses "the last round failed" with_perf real loop --rounds 1 --dir real-perf --duration 1 &&
	test_grep "hold no branch records" rounds &&
	test_grep first_work real-perf/round-1.fdata
'

test_done
