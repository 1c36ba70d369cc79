# shellcheck shell=sh
# The forms that the tests read, a few lines to a seed.
for form in "$TOP"/t/perftext/*.txt; do
	split -l 8 "$form" "$(basename "$form" .txt)-"
done
gzip -n <"$TOP/t/perftext/entries.txt" >gzipped
