# shellcheck shell=bash disable=SC2034,SC2154
# Debian's Redis, whose server is this file under another name.  A load is a pipeline's depth.

stock=/usr/bin/redis-check-rdb
usual_load=16
counted=send

initialise() {
	mkdir "$dir/data"
}

serve() {
	exec -a redis-server "$1" --port 0 --unixsocket "$dir/socket" --dir "$dir/data" --save ''
}

is_ready() {
	redis-cli -s "$dir/socket" ping >/dev/null 2>&1
}

fill() {
	:
}

drive() {
	exec redis-benchmark -s "$dir/socket" -c 4 -P "$1" -n 2000000000 -r 10000 -q \
		zadd scores __rand_int__ player:__rand_int__
}
