# shellcheck shell=bash disable=SC2034,SC2154
# The main suite of MariaDB's mysql-test, each file in turn against one server.  A test that wants a
# server of its own kind fails or is skipped, in both runs.

unpacked=$OUT/mariadb-test/usr
suite=$(dirname "$(find "$unpacked/share" -type d -path '*-test/main')")
usual_tests=(alias case cast check_constraint count_distinct cte_{nonrecursive,recursive})
usual_tests+=(delete derived distinct func_{concat,gconcat,group,if,in,json,like,math,regexp,time})
usual_tests+=(group_by having insert join{,_nested,_outer} null order_by range replace select signal)
usual_tests+=(sp-{error,vars} subselect{,2,3,_sj} trigger type_{bit,date,decimal,enum,float,newdecimal})
usual_tests+=(union update view win)

# All but those that restart the server, which the tests' own driver would have to do.
all_tests() {
	grep -LE 'restart|shutdown|kill_mysqld' "$suite"/main/*.test | sed 's|.*/||; s/\.test$//'
}

# The tests' own driver puts the data two levels below a directory that they share.
serve() {
	local options=(--innodb-log-file-size=32M)
	if [ "$dir" = "$scratch/run-suite" ]; then
		mkdir "$dir"/{mysqld.1,tmp,log,run} && mv "$dir/data" "$dir/mysqld.1"
		ln -s "$suite/std_data" "$dir"
		options+=(--datadir="$dir/mysqld.1/data" --secure-file-priv= --default-storage-engine=MyISAM
			--use-stat-tables=preferably)
	fi
	mysql_serve "$1" "${options[@]}"
}

start_suite() {
	names=("$@")
	start_server suite
	query 'CREATE DATABASE mtr; CREATE PROCEDURE mtr.add_suppression(pattern TEXT) DO 0'
}

finish_suite() {
	local outcome
	: >suite.log
	for name in "${names[@]}"; do
		query 'DROP DATABASE IF EXISTS test' 2>/dev/null || rm -r "$dir/mysqld.1/data/test"
		query 'CREATE DATABASE test'
		outcome=0
		(cd "$suite" && MYSQLTEST_VARDIR=$dir MYSQL_TMP_DIR=$dir/tmp \
			MASTER_MYSOCK=$dir/socket timeout 600 "$unpacked/bin/mariadb-test" --no-defaults \
			--socket="$dir/socket" --user=root --database=test --silent \
			--tmpdir="$dir/tmp" --logdir="$dir/log" \
			--test-file="main/$name.test" --result-file="main/$name.result") \
			>>suite.log 2>&1 || outcome=$?
		case $outcome in
		0) echo "$name passed" ;;
		62) echo "$name skipped" ;;
		*) echo "$name failed" ;;
		esac
	done
}
