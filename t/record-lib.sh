# shellcheck shell=sh
# shellcheck disable=SC2154 # spawn sets it
# Real recordings of t/fixtures/recorded.c.  Source this after test-lib.sh.

# build_recorded OUTPUT [COMPILER-OPTION...]
build_recorded() {
	output=$1
	shift
	gcc -O2 -Wl,--emit-relocs -pthread "$@" "$TOP/t/fixtures/recorded.c" -o "$output"
}

# record [PERF-OPTION...] COMMAND...: writes ./data, and as ./text all that perf prints of it.
record() {
	perf record -qN -e cpu-clock:u -c 100000 -o data "$@" && print_data --show-task-events >text
}

print_data() {
	perf script -i data -F pid,event,ip,brstack --show-mmap-events "$@"
}

# serve COMMAND...: starts a program in its serving mode, with its pid in $server.
serve() {
	rm -f ask answer && mkfifo ask answer &&
		spawn sh -c 'exec "$@" <>ask 1<>answer' sh "$@" && server=$spawned &&
		test_when_finished "kill $server 2>/dev/null; :" && read -r _ <answer
}

record_server() {
	record "$@" -p "$server" -- sh -c 'echo >ask && read -r _ <answer'
}

stop_server() {
	kill "$server" && ! wait "$server"
}

# samples_of PID...: how many samples of ./data those processes have outside the system's files.
samples_of() {
	perf script -i data -F pid,ip,dso |
		awk -v pids=" $* " 'index(pids, " " $1 " ") && $3 !~ /^\((\[|\/(usr|lib|bin))/ { n++ }
			END { print n }'
}

# counts_only PID...: ./actual has their samples, but for a few in start-up code with no symbol.
counts_only() {
	expected=$(samples_of "$@") && test_number "$(total actual)" "<=" "$expected" &&
		test_number "$(total actual)" ">=" $((expected - 5))
}

# total PROFILE
total() {
	awk '/^[0-9]/ { sum += $NF } END { print sum + 0 }' "$1"
}

# converts [OPTION...] FILE: into ./actual, which must have work() and leaf(); messages go to ./err.
converts() {
	perf2fdata "$@" >actual 2>err && test_grep '^1 work ' actual && test_grep '^1 leaf' actual
}

# gives_expected [OPTION...] FILE: the profile is ./expect, and no doubt is voiced.
gives_expected() {
	converts "$@" && test_cmp expect actual && test_grep ! 'left out|replaced|no mapping' err
}
