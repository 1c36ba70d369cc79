#!/bin/sh
# Programs as Debian ships them give the same answers with hundreds of functions moved and reversed.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"

test_lazy_prereq LUA 'lua5.4 is not installed' 'command -v lua5.4'
test_lazy_prereq PYTHON 'python3-minimal is not installed' 'test -x /usr/bin/python3'
test_lazy_prereq SQLITE 'sqlite3 is not installed' 'test -x /usr/bin/sqlite3'

# build_stock FILE CHECKSUM PATTERN: ./stock, a stripped copy, and ./c1, a layout of the recovered
# functions whose names match.
build_stock() {
	cp -L "$1" stock && test -z "$(nm stock 2>/dev/null)" && elfrecover -o original stock &&
		nm original | awk -v pattern="$3" 'BEGIN { print "no_lbr" }
			$2 == "T" && $3 ~ pattern { print 1, $3, 0, 100 }' >profile &&
		bolt_with original 22 profile c1 -reorder-blocks=reverse
}

# stock_fixture FILE [PATTERN]
stock_fixture() {
	fixture "swap-stock-${1##*/}" 't/swap-lib.sh t/t5430-swap-stock.sh elfrecover ocolos-swap' \
		build_stock "$1" "$(cksum <"$1")" "${2:-.}"
}

# Each question is a number, and its answer one line.
interview() {
	for number in "$@"; do
		ask "$(question "$number")" >&2 && echo "$answer" || return
	done
}

resident_kb() {
	swap --status && sed -n 's/^generation 1 .* resident_kb \([0-9]*\) .*/\1/p' report
}

# answers_alike COMMAND...: as an unswapped run does, before a swap, under it and after a rollback.
answers_alike() {
	start_target "$@" && interview 1 2 3 4 5 6 7 8 >expected && kill "$pid" &&
		test "$(sort -u expected | wc -l)" = 8 &&
		start_target "$@" && interview 1 2 >actual &&
		swap "${stock:?}/c1" && test_number "$(reported entries_patched)" '>' 300 &&
		swap --rollback && swap "${stock:?}/c1" && untouched=$(resident_kb) &&
		interview 3 4 5 >>actual && test_number "$(resident_kb)" '>' "$((untouched + 64))" &&
		swap --rollback && interview 6 >>actual &&
		swap "${stock:?}/c1" && interview 7 8 >>actual && test_cmp expected actual
}

test_expect_success ATTACH,BOLT22,LUA 'Lua, a PIE, with its errors and coroutines' '
	stock=$(stock_fixture "$(command -v lua5.4)") && question() { echo "$1"; } &&
	cat >script <<-\END &&
	io.stdout:setvbuf("line"); print("ready")
	local squares = coroutine.wrap(function() for i = 1, 1e9 do coroutine.yield(i * i) end end)
	for line in io.lines() do
		local words, sum = {}, 0
		for i = 1, 2000 * line do words[i] = ("%x"):format(squares() % 65521):upper() end
		table.sort(words, function(a, b) return a:reverse() < b:reverse() end)
		for i, word in ipairs(words) do
			local _, value = pcall(function() return i % 5 > 0 and #word or error(i) end)
			sum = (sum * 31 + value + tonumber((word:gsub("A", "1")), 16)) % 1000000007
		end
		collectgarbage(); print(sum, load("return 2 ^ " .. line)())
	end
	END
	answers_alike "$stock/stock" script
'

test_expect_success ATTACH,BOLT22,PYTHON,NO_SANITIZER 'CPython, which is no PIE' '
	stock=$(stock_fixture /usr/bin/python3 "^_?Py") && question() { echo "$1"; } &&
	readelf -h "$stock/stock" | grep -q "Type: *EXEC" && cat >script <<-\END &&
	import re, sys, zlib
	def fail(n): raise KeyError(n)
	def caught(n):
	    try: return fail(n) if n % 3 else n ** 20
	    except KeyError as error: return error.args
	print("ready", flush=True)
	for line in sys.stdin:
	    table = {f"{i * 7919 % 1009:x}": caught(i) for i in range(2000 * int(line))}
	    text = re.sub(r"(\d)\1", "-", repr(sorted(table.items())))
	    print(zlib.crc32(text.encode("utf-16")), eval(f"{int(line)} / 7"), flush=True)
	END
	answers_alike env PYTHONHOME=/usr "$stock/stock" script
'

test_expect_success ATTACH,BOLT22,SQLITE 'libsqlite3.so.0 under the sqlite3 shell' '
	stock=$(stock_fixture "$(ldd /usr/bin/sqlite3 | awk "/libsqlite3/ { print \$3 }")" "^sqlite3") &&
	mkdir lib && cp "$stock/stock" lib/libsqlite3.so.0 && cp /usr/bin/sqlite3 . &&
	question() {
		echo "CREATE TABLE t$1 AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1" \
			"FROM n WHERE i < 3000 * $1) SELECT i, hex(i * 7919 % 1009) AS h FROM n;" \
			"CREATE INDEX i$1 ON t$1(h); DELETE FROM t$1 WHERE h LIKE char(37, 55);" \
			"SELECT count(*), sum(a.i * b.i), json_array(max(a.h)) FROM t$1 a JOIN t$1 b USING (h);"
	} &&
	answers_alike env LD_LIBRARY_PATH="$PWD/lib" ./sqlite3 -batch -cmd ".print ready" :memory: &&
	test "$(reported object)" = "$PWD/lib/libsqlite3.so.0"
'

test_done
