# shellcheck shell=bash disable=SC2034,SC2154
# What MySQL and MariaDB share.  Their loads are sysbench's tests.

usual_load=oltp_read_only
counted=send
tables=(--db-driver=mysql --db-ps-mode=disable --mysql-user=root --tables=4 --table-size=10000)

# mysql_serve PROGRAM [OPTION...]
mysql_serve() {
	exec "$1" --no-defaults --user="$(id -un)" --datadir="$dir/data" --socket="$dir/socket" \
		--pid-file="$dir/pid" --skip-networking --skip-log-bin \
		--innodb-flush-log-at-trx-commit=0 --innodb-flush-method=fsync "${@:2}"
}

is_ready() {
	query 'SELECT 1' >/dev/null 2>&1
}

query() {
	mariadb --no-defaults --socket="$dir/socket" --user=root -Ne "$1"
}

fill() {
	query 'CREATE DATABASE sbtest'
	sysbench "${tables[@]}" --mysql-socket="$dir/socket" oltp_read_only prepare
}

drive() {
	exec sysbench "${tables[@]}" --mysql-socket="$dir/socket" --time="$LONGEST_LOAD" "$@" run
}
