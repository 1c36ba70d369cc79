# shellcheck shell=sh
"$TOP/t/fuzz/small-pair" 22
batrev --embed embedded app.bolt
"$TOP/t/helper/note-descriptor" embedded .note.ocolos.original >original
perl -e 'print pack "V V/a Z* Q<*", 1, "12345678", "/srv/app", 4096, 0, 2, 1, 2, 3, 4, 5, 6' >generation
rm app app.bolt embedded
