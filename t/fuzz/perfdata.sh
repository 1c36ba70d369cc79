# shellcheck shell=sh
# Small recordings in each form, and perf's own with their features where it may record.
write=$TOP/build/t/helper/write-perf-data
cat "$TOP/t/perftext/records.txt" "$TOP/t/perftext/entries.txt" >text
"$write" -o file text
"$write" -f -r 5 -l 3 -o full text
"$write" -f -p -r 5 -o pipe text
"$write" -z 1 -r 5 -o compressed text
"$write" -p -z 2 -o compressed2 text
rm text
perf record -q -N -e cpu-clock:u,task-clock:u -c 100000 -o real true || :
perf record -q -N -e cpu-clock:u -g -c 100000 -o - true >real-pipe || :
