# shellcheck shell=sh
# A record of each kind at each direct branch.
files=../../pre_aggregated.files
mkdir -p $files && (cd $files && "$TOP/t/fuzz/small-pair" 22)
for program in app app.bolt; do
	objdump -d --no-show-raw-insn $files/$program | awk '
		$2 ~ /^(j|call)/ && $3 ~ /^[0-9a-f]+$/ && $4 ~ /^<(main|.*_switch)/ {
			sub(":", "", $1)
			print "B", $1, $3, 5, 1
			print "T", $1, $3, $3, 2
			print "F", $1, $1, 3
			print "S", $1, 7
		}' | tail -n 40 >$program
done
printf 'E cycles\nB X:0 0 1 0\nR 0 0 -1 1\nf 0 0 1\nr 0 0 1\n' | cat app - >every-kind
