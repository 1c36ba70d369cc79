# shellcheck shell=bash disable=SC2034,SC2154
# Starting, loading and stopping a stock server, on a unix socket.  All ends with the script.
#
# Source it with the server's name: ../servers/NAME.sh says how that one is run.  There, `stock` is
# its file and `counted` the function that its client calls once for each unit of work.

set -euo pipefail

LONGEST_LOAD=3600
server=$1 usual_load='' selector=() is_own_client=
# shellcheck source=/dev/null
. "$TOP/experiments/servers/$server.sh"

scratch=$(mktemp -d)
chmod 755 "$scratch"
export OCOLOS_STORE=$scratch/store
drivers=()

# A server and its client share one CPU, so that neither waits for an idle CPU to wake.
cpus=${CPUS:-$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)}

pin() {
	taskset -cp "$cpus" "$BASHPID" >/dev/null
}

# end PID...: they are the script's own children.
end() {
	[ $# -gt 0 ] || return 0
	kill "$@" 2>/dev/null || :
	kill -CONT "$@" 2>/dev/null || :
	wait "$@" 2>/dev/null || :
}

stop_servers() {
	local running
	end "${drivers[@]}"
	drivers=()
	mapfile -t running < <(jobs -pr; jobs -ps)
	end "${running[@]}"
	rm -rf "$scratch"/run-*
}

trap 'stop_servers; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

# quietly COMMAND...: its output is shown only if it fails.
quietly() {
	("$@") >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && exit 1; }
}

counting() {
	export COUNTER=$counter LD_PRELOAD=$scratch/count-calls.so
}

cc -O2 -D_GNU_SOURCE -DCOUNTED="$counted" -shared -fPIC -o "$scratch/count-calls.so" \
	"$TOP"/experiments/{live/count-calls.c,workloads/probe.c}

work_done() {
	echo $(($(od -An -tu8 -N8 "$counter" 2>/dev/null || :) + 0))
}

# launch FILE: runs a copy of FILE, under the stock file's name, on $dir/data.  Sets copy and worker.
launch() {
	copy=$dir/${stock##*/}
	install -m 755 "$1" "$copy"
	run_copy
}

run_copy() {
	counter=$dir/count
	(pin && { [ -z "$is_own_client" ] || counting; } && serve "$copy") >"$dir/output" 2>&1 &
	worker=$! driver=$!
	until is_ready; do
		kill -0 "$worker" || { cat "$dir/output" >&2 && exit 1; }
		sleep 0.1
	done
}

# The tables are made once, and each server gets a copy.
make_tables() {
	dir=$scratch/run-tables
	mkdir "$dir"
	quietly initialise
	launch "$stock"
	quietly fill
	end "$worker"
	mkdir -p "$OUT"
	mv "$dir/data" "$OUT/$server-tables"
}

# start_server NAME [FILE]: sets dir, counter and worker.
start_server() {
	[ -d "$OUT/$server-tables" ] || make_tables
	dir=$scratch/run-$1
	mkdir "$dir"
	cp -a "$OUT/$server-tables" "$dir/data"
	launch "${2:-$stock}"
}

# start_load LOAD [OPTION...]: on the server last started, in place of its last load.  Sets driver.
start_load() {
	[ -z "$is_own_client" ] || return 0
	[ "$driver" = "$worker" ] || end "$driver"
	rm -f "$counter"
	(pin && counting && drive "$@") >"$dir/load.log" 2>&1 &
	driver=$!
	drivers+=("$driver")
	await_work 2000
}

# await_work COUNT: until the server last started has done so much more.
await_work() {
	local goal=$(($(work_done) + $1))
	while [ "$(work_done)" -lt "$goal" ]; do
		kill -0 "$driver" || { cat "$dir/load.log" >&2 && exit 1; }
		sleep 0.05
	done
}

# The processes of the server last started.
processes() {
	echo "$worker"
	[ ${#selector[@]} -eq 0 ] || xargs -n 1 <"/proc/$worker/task/$worker/children"
}

# loop OPTION...: ocolos-loop on that server, with its files in $scratch/loop.
loop() {
	ocolos-loop --pid "$worker" "${selector[@]}" --dir "$scratch/loop" "$@"
}

threads() {
	for pid in $(processes); do
		ls "/proc/$pid/task" 2>/dev/null || :
	done
}

# keep_layout DIR NAME: copies the loop's layout to DIR/live-NAME, its profile to
# DIR/offline-NAME.fdata and the original to DIR/original.
keep_layout() {
	local layout
	layout=$(find "$scratch/loop" -name "${stock##*/}.bolt" -o -name "${stock##*/}.layout" | grep .)
	cp "$layout" "$1/live-$2"
	cp "${layout%/*}/in-use.fdata" "$1/offline-$2.fdata"
	cp "${layout%.*}.orig" "$1/original"
}
