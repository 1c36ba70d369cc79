# shellcheck shell=bash disable=SC2034,SC2154
# Debian's MariaDB.
# shellcheck source=experiments/servers/sysbench.sh
. "$TOP/experiments/servers/sysbench.sh"

stock=/usr/sbin/mariadbd

initialise() {
	mariadb-install-db --no-defaults --datadir="$dir/data" --skip-test-db \
		--auth-root-authentication-method=normal --innodb-log-file-size=32M
}

serve() {
	mysql_serve "$1" --innodb-log-file-size=32M
}
