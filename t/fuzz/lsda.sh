# shellcheck shell=sh
for kind in pie no-pie; do
	g++ -O1 "-f$kind" "-$kind" -pthread "$TOP/t/fixtures/victim.cc" -o victim
	objcopy -O binary -j .gcc_except_table victim "$kind"
done
rm victim
# One call site that catches two types, and a specification that allows the first.
printf '\377\233\26\1\4\0\5\11\1\1\1\2\1\177\0\20\0\0\0\40\0\0\0\0\0\1\0' >actions
