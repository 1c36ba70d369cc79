# shellcheck shell=sh
# Running lbrsample in tests.  Source this after test-lib.sh and swap-lib.sh.
# shellcheck disable=SC2154 # pid and spawned come from those two.

build_sampled() {
	cc -O2 -fno-builtin -D_GNU_SOURCE -pthread -fno-pie -no-pie -Wl,-z,now,--emit-relocs \
		"$TOP/t/fixtures/sampled.c" -o app
}

# start_sampled MODE: start t/fixtures/sampled.c, which lies in $app.
start_sampled() {
	app=$(fixture sampled "t/sample-lib.sh t/fixtures/sampled.c" build_sampled) && start_target "$app/app" "$1"
}

# sample OPTION...: sample the target in a hurry, into ./samples and ./summary.
sample() {
	timeout -s KILL "${TEST_PATIENCE:-120}" \
		lbrsample --overhead 50 --pid "$pid" "$@" >samples 2>summary 7>&- 8<&-
	sample_status=$?
	cat summary
	return "$sample_status"
}

# start_sampling OPTION...: the same in the background, as $sampler.
start_sampling() {
	rm -f samples
	spawn sh -c 'exec "$@" >samples 2>summary 7>&- 8<&-' sh \
		lbrsample --overhead 30 --depth 256 --pid "$pid" "$@"
	sampler=$spawned
	test_when_finished "kill -KILL $sampler 2>/dev/null"
}

# stop_sampling [SIGNAL]
stop_sampling() {
	kill "-${1:-INT}" "$sampler" && wait "$sampler" && cat summary
}

count_samples() {
	grep -sc /-/ samples
}

# has_samples N
has_samples() {
	test "$(count_samples)" -ge "$1" 2>/dev/null
}

# wait_for_more N: wait until that many further samples have been written.
wait_for_more() {
	wait_until has_samples $(($(count_samples) + $1))
}

# samples_in FUNCTION: how many samples end in that function of $app/app.
samples_in() {
	RANGE=$(nm -S "$app/app" | awk -v name="$1" '$4 == name { print $1, $2 }') perl -lane '
		BEGIN { ($start, $size) = map { hex } split " ", $ENV{RANGE} }
		$count++ if m{/-/} && hex($F[1]) >= $start && hex($F[1]) < $start + $size;
		END { print $count + 0 }' samples
}
