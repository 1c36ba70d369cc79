# shellcheck shell=sh
for program in interpreter whereabouts; do
	gcc -O2 -D_GNU_SOURCE -Wl,--emit-relocs,-z,noseparate-code -o linked "$TOP/t/fixtures/$program.c"
	strip -o stripped linked
	elfrecover -o recovered stripped
	for original in linked recovered; do
		echo no_lbr >empty.fdata
		echo '1 main 0 1' >>empty.fdata
		# shellcheck disable=SC2046
		/usr/lib/llvm-22/bin/llvm-bolt $original -o bolted -data empty.fdata -use-gnu-stack -lite=0 \
			$(ocolos-swap --bolt-release 22 --bolt-flags $original | grep -v ^-lite) >/dev/null 2>&1
		perl -e 'print pack "V", -s shift' $original | cat - $original bolted >"$program-$original"
	done
done
rm linked stripped recovered bolted empty.fdata
