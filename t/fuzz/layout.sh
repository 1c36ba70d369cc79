# shellcheck shell=sh
for release in 16 22; do
	"$TOP/t/fuzz/small-pair" $release
	perl -e 'print pack "V", -s "app"' | cat - app app.bolt >"pair-$release"
done
rm app app.bolt
