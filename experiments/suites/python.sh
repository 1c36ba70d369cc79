# shellcheck shell=bash disable=SC2034,SC2154
# CPython's regression tests, from libpython3.11-testsuite, all in one process.

usual_tests=(test_{array,class,collections,contextlib,coroutines,ctypes,descr,float,fork1,functools})
usual_tests+=(test_{generators,grammar,json,list,long,math,patma,re,struct,sys_settrace,thread,types})

all_tests() {
	"$stock" -m test --list-tests
}

start_suite() {
	dir=$scratch/run-suite
	mkdir "$dir"
	(cd "$dir" && PYTHONHASHSEED=0 exec "$stock" -m test --junit-xml "$dir/results.xml" "$@") \
		>suite.log 2>&1 &
	worker=$!
}

finish_suite() {
	tail --pid "$worker" -f /dev/null
	"$stock" - "$dir/results.xml" <<-'END'
		import sys, xml.etree.ElementTree as tree
		for case in tree.parse(sys.argv[1]).iter("testcase"):
		    marks = {child.tag for child in case} & {"failure", "error", "skipped"}
		    print(case.get("name"), min(marks, default="passed"))
	END
}
