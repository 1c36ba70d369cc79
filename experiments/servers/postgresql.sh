# shellcheck shell=bash disable=SC2034,SC2154
# Debian's PostgreSQL under `pgbench -S`.  The load `open` keeps its connection, and `reconnect`
# makes one for each transaction.

programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
stock=$programs/postgres
usual_load=open
counted=send
selector=(--children)
export PGUSER=postgres PGDATABASE=postgres
as_owner=()
[ "$(id -u)" -ne 0 ] || as_owner=(setpriv --reuid=65534 --regid=65534 --clear-groups)

hand_over() {
	[ "$(id -u)" -ne 0 ] || chown -R 65534:65534 "$dir"
	cd "$dir" || return
}

initialise() {
	hand_over
	"${as_owner[@]}" "$programs/initdb" --no-sync -A trust -U postgres "$dir/data"
}

serve() {
	hand_over
	exec "${as_owner[@]}" "$1" -D "$dir/data" -k "$dir" -c listen_addresses= -c fsync=off \
		-c max_connections=250 -c jit=off
}

is_ready() {
	"$programs/pg_isready" -q -h "$dir"
}

fill() {
	"$programs/pgbench" -h "$dir" -i -q
}

drive() {
	local options=("${@:2}")
	[ "$1" = open ] || options+=(-C)
	exec "$programs/pgbench" -h "$dir" -n -S -T "$LONGEST_LOAD" "${options[@]}"
}
