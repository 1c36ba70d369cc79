# shellcheck shell=bash disable=SC2034,SC2154
# Debian's libsqlite3 under its shell, which is its own client.

stock=/usr/lib/x86_64-linux-gnu/libsqlite3.so.0
usual_load=queries
counted=sqlite3_finalize
is_own_client=yes

initialise() {
	mkdir "$dir/data"
	sqlite3 "$dir/data/db" "CREATE TABLE t (id INTEGER PRIMARY KEY, k INTEGER, c TEXT);
		INSERT INTO t SELECT value, value * 7919 % 10000, hex(randomblob(30))
			FROM generate_series(1, 10000);
		CREATE INDEX by_k ON t (k)"
}

queries() {
	awk 'BEGIN {
		print "PRAGMA locking_mode = EXCLUSIVE;"
		for (;;) {
			id = int(rand() * 9900)
			range = " FROM t WHERE id BETWEEN " id " AND " id + 20
			print "SELECT c FROM t WHERE id = " id "; SELECT sum(k)" range ";"
			print "SELECT DISTINCT c" range " ORDER BY c LIMIT 3;"
			print "SELECT b.c FROM t a JOIN t b ON b.id = a.k WHERE a.k = " id ";"
		}
	}'
}

serve() {
	LD_LIBRARY_PATH=${1%/*} exec sqlite3 "$dir/data/db" < <(queries) >/dev/null
}

is_ready() {
	[ "$(work_done)" -gt 0 ]
}

fill() {
	:
}
