# shellcheck shell=sh
echo "7 (a) b) S 1 7 7 0 -1 $(seq -s ' ' 9 52)" >stat
echo '45 0x3 0x7ffc00001000 0x8 0x100 0x0 0x0 0x7ffc00000ff8 0x7f0000001234' >syscall
echo '-1 0x7ffc00000ff8 0x401000' >fault
printf '1:name=systemd:/system.slice/a.service\n0::/system.slice/_a.service/workers\n' >cgroup
