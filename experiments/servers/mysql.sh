# shellcheck shell=bash disable=SC2034,SC2154
# conda-forge's MySQL 8, from $OUT/mysql.
# shellcheck source=experiments/servers/sysbench.sh
. "$TOP/experiments/servers/sysbench.sh"

stock=$OUT/mysql/bin/mysqld
settings=(--basedir="$OUT/mysql" --innodb-redo-log-capacity=32M)

initialise() {
	"$stock" --no-defaults --initialize-insecure --datadir="$dir/data" "${settings[@]}"
}

serve() {
	LD_LIBRARY_PATH=$OUT/mysql/lib mysql_serve "$1" "${settings[@]}" --mysqlx=OFF
}
