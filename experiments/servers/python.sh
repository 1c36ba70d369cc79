# shellcheck shell=bash disable=SC2034,SC2154
# Debian's CPython, which is no PIE, running a script that is its own client.

stock=$(readlink -f /usr/bin/python3)
usual_load=script
counted=getppid
is_own_client=yes

initialise() {
	mkdir "$dir/data"
}

serve() {
	PYTHONHOME=/usr PYTHONHASHSEED=0 exec "$1" "$TOP/experiments/workloads/script.py"
}

is_ready() {
	[ "$(work_done)" -gt 0 ]
}

fill() {
	:
}
