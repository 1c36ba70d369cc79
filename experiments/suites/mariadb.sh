# shellcheck shell=bash disable=SC2034,SC2154
# The main suite of MariaDB's mysql-test, each file in turn against one server.  A test that wants a
# server of its own kind fails or is skipped, in both runs.

unpacked=$OUT/mariadb-test/usr
suite=$(dirname "$(find "$unpacked/share" -type d -path '*-test/main')")
usual_tests=(alias case cast check_constraint count_distinct cte_{nonrecursive,recursive} ctype_utf8)
usual_tests+=(delete derived distinct func_{concat,gconcat,group,if,in,json,like,math,regexp,time})
usual_tests+=(group_by having insert join{,_nested,_outer} null order_by range replace select signal)
usual_tests+=(sp-{error,vars} subselect{,2,3,_sj} trigger type_{bit,date,decimal,enum,float,newdecimal})
usual_tests+=(union update view win)

# All but those that restart the server, which the tests' own driver would have to do.
all_tests() {
	grep -LE 'restart|shutdown|kill_mysqld' "$suite"/main/*.test | sed 's|.*/||; s/\.test$//'
}

serve() {
	mysql_serve "$1" --innodb-log-file-size=32M --default-storage-engine="${engine:-InnoDB}" \
		--use-stat-tables=preferably --histogram-size=254
}

start_suite() {
	names=("$@")
	engine=MyISAM start_server suite
	mkdir -p "$dir"/var/{tmp,log,run}
	ln -s "$suite/std_data" "$dir/var/"
}

finish_suite() {
	local outcome
	: >suite.log
	for name in "${names[@]}"; do
		query 'DROP DATABASE IF EXISTS test; CREATE DATABASE test'
		outcome=0
		(cd "$suite" && MYSQLTEST_VARDIR=$dir/var MYSQL_TMP_DIR=$dir/var/tmp \
			MASTER_MYSOCK=$dir/socket timeout 600 "$unpacked/bin/mariadb-test" --no-defaults \
			--socket="$dir/socket" --user=root --database=test --silent \
			--tmpdir="$dir/var/tmp" --logdir="$dir/var/log" \
			--test-file="main/$name.test" --result-file="main/$name.result") \
			>>suite.log 2>&1 || outcome=$?
		case $outcome in
		0) echo "$name passed" ;;
		62) echo "$name skipped" ;;
		*) echo "$name failed" ;;
		esac
	done
}
