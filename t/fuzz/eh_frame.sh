# shellcheck shell=sh
for kind in pie no-pie; do
	g++ -O1 "-f$kind" "-$kind" -pthread "$TOP/t/fixtures/victim.cc" -o victim
	objcopy -O binary -j .eh_frame victim "$kind"
done
rm victim
