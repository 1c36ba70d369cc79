# shellcheck shell=sh
# Running lbrsample in tests.  Source this after test-lib.sh and swap-lib.sh.
# shellcheck disable=SC2154 # pid and spawned come from those two.

build_sampled() {
	name=$1
	shift
	cc -O2 -fno-builtin -D_GNU_SOURCE -pthread -fno-pie -no-pie -Wl,-z,now,--emit-relocs "$@" \
		"$TOP/t/fixtures/$name.c" -o app
}

# sampled_fixture NAME [COMPILER-OPTION...]: prints a directory with t/fixtures/NAME.c as `app`.
sampled_fixture() {
	fixture "$1" "t/sample-lib.sh t/fixtures/$1.c" build_sampled "$@"
}

# start_sampled MODE: start t/fixtures/sampled.c, which lies in $app.
start_sampled() {
	app=$(sampled_fixture sampled) && start_target "$app/app" "$1"
}

# sample_service OPTION...: sample in a hurry, into ./samples and ./summary.
sample_service() {
	# shellcheck disable=SC2086
	timeout -s KILL "${TEST_PATIENCE:-120}" ${through:-} \
		lbrsample --overhead 50 "$@" >samples 2>summary 7>&- 8<&-
	sample_status=$?
	cat summary
	return "$sample_status"
}

# sample OPTION...: the same for the target.
sample() {
	sample_service --pid "$pid" "$@"
}

# sample_by_interrupts OPTION...: the same where there are no perf events.
sample_by_interrupts() (
	through=without-perf-events
	sample "$@"
)

# start_sampling OPTION...: sample the target in the background, as $sampler.
start_sampling() {
	start_sampling_service --pid "$pid" "$@"
}

start_sampling_service() {
	rm -f samples
	spawn sh -c 'exec "$@" >samples 2>summary 7>&- 8<&-' sh \
		lbrsample --overhead 30 --depth 256 "$@"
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

# has_call_of FUNCTION: of $app/app.  No count of samples implies it, as any burst may end early.
has_call_of() {
	grep -sq "/0x$(address_of "$app/app" "$1")/" samples
}

# samples_in FUNCTION: how many samples end in that function of $app/app.
samples_in() {
	RANGE=$(nm -S "$app/app" | awk -v name="$1" '$4 == name { print $1, $2 }') perl -lane '
		BEGIN { ($start, $size) = map { hex } split " ", $ENV{RANGE} }
		$count++ if m{/-/} && hex($F[1]) >= $start && hex($F[1]) < $start + $size;
		END { print $count + 0 }' samples
}

# kill_at_random N: kills so many samplers of the target, and prints how many were attached.
kill_at_random() {
	perl -e '
		my ($pid, $kills, $holding) = (@ARGV, 0);
		srand 1;
		for (1 .. $kills) {
			my $sampler = open my $samples, "-|", qw(lbrsample --overhead 90 --depth 512 --pid), $pid;
			defined <$samples> or die "lbrsample wrote nothing";
			fcntl $samples, 1031, 1 << 20; # F_SETPIPE_SZ, so that it does not block
			select undef, undef, undef, rand 0.005;
			kill STOP => $sampler;
			$holding++ if grep { open my $file, "<", $_; grep /^TracerPid:\t[^0]/, <$file> }
				glob "/proc/$pid/task/*/status";
			kill KILL => $sampler;
			close $samples;
			$? == 9 or die "lbrsample ended with status $?";
		}
		print "$holding\n"' "$pid" "$1" 7>&- 8<&-
}
