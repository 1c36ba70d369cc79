# shellcheck shell=sh
sources=$TOP/t/fixtures/recover small=-Wl,-z,noseparate-code,-z,norelro
gcc -O2 -s -rdynamic $small,-z,pack-relative-relocs -o idioms "$sources/idioms.c"
gcc -O2 -fno-pie -no-pie $small -o idioms-fixed "$sources/idioms.c"
gcc -s $small -o by-hand "$sources/by-hand.S"
g++ -O2 -s $small -o lookalikes "$sources/lookalikes.cc"
elfrecover -o copy by-hand
"$TOP/t/helper/note-descriptor" copy .note.ocolos.recovery >note
rm copy
