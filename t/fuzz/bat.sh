# shellcheck shell=sh
for release in 16 22; do
	"$TOP/t/fuzz/small-pair" $release
	"$TOP/t/helper/note-descriptor" app.bolt .note.bolt_bat >"bat-$release"
done
rm app app.bolt
