# shellcheck shell=bash disable=SC2034,SC2154
# Debian's Lua, a PIE, running a script that is its own client.

stock=/usr/bin/lua5.4
usual_load=script
counted=clock
is_own_client=yes

initialise() {
	mkdir "$dir/data"
}

serve() {
	exec "$1" "$TOP/experiments/workloads/script.lua"
}

is_ready() {
	[ "$(work_done)" -gt 0 ]
}

fill() {
	:
}
