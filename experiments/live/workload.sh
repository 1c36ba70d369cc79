# shellcheck shell=bash disable=SC2034
# Starting and stopping the workloads of the live experiments.  All ends with the script.

set -euo pipefail

mariadb=$TOP/experiments/workloads/mariadb
scratch=$(mktemp -d)
export OCOLOS_STORE=$scratch/store

# A workload and its client share the last CPU, so that neither waits for an idle CPU to wake.
pinned=(taskset -c "$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)")

# stop_jobs: ends and awaits whatever the script has in the background.
stop_jobs() {
	local running
	mapfile -t running < <(jobs -pr; jobs -ps)
	if [ ${#running[@]} -gt 0 ]; then
		kill "${running[@]}" 2>/dev/null || :
		kill -CONT "${running[@]}" 2>/dev/null || :
	fi
	wait
}

stop_workloads() {
	local dir
	stop_jobs
	for dir in "$scratch"/run-*; do
		"$mariadb" stop "$dir"
		rm -rf "$dir"
	done
}

trap 'stop_workloads; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

# start_server NAME PROGRAM [OPTION]: MariaDB on fresh tables.  Sets dir, worker and counter.
start_server() {
	dir=$scratch/run-$1 counter=$scratch/run-$1/queries
	mkdir "$dir"
	cp -a "$OUT/mariadb-data" "$dir/data"
	worker=$("${pinned[@]}" "$mariadb" start "$dir" "${@:2}")
}

# start_load TEST [OPTION...]: sysbench on the server last started.  Sets driver.
start_load() {
	"${pinned[@]}" "$mariadb" load "$dir" "$1" --time=0 "${@:2}" >"$dir/sysbench.log" 2>&1 &
	driver=$!
}

work_done() {
	echo $(($(od -An -tu8 -N8 "$counter" 2>/dev/null || :) + 0))
}

# await_work COUNT: until the workload last started has done so much more.
await_work() {
	local goal=$(($(work_done) + $1))
	while [ "$(work_done)" -lt "$goal" ]; do
		kill -0 "$driver"
		sleep 0.05
	done
}

# start_workload sqlite|mariadb NAME PROGRAM: reading, and warm.  Sets worker, driver and counter.
start_workload() {
	if [ "$1" = mariadb ]; then
		start_server "$2" "$3"
		start_load oltp_read_only
		await_work 3000
	else
		counter=$scratch/$2.count
		rm -f "$counter"
		"${pinned[@]}" "$3" -c "$counter" >/dev/null &
		worker=$! driver=$!
		await_work 300
	fi
}
