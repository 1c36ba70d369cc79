# shellcheck shell=sh
# One profile of each kind.
cat >branches <<'END'
boltedcollection
1 main 1f 1 parse/1 0 2 30
1 main 1f 2 parse/1 0 0 9223372036854775000
0 [unknown] 0 1 a\ b\\c/x.c/2 c 0 7
4 main 20 3 [unknown] 7ffc0 5
END
cat >samples <<'END'
no_lbr cycles:u instructions
1 main 1f 30
1 emit/emit.c/1 0 1
4 main 20 5 table/1 8 5
END
cat branches branches branches >plain-lines
echo 'T X:7f00 401000 401020 7' >trace
echo 'B 12ab:401000 401020 7 1' >branch
gzip -n <branches >gzipped
