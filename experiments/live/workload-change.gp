# Plots the gains that `make workload-change` leaves.
set terminal svg size 820, 380 font "sans-serif,13" background "white"
set title "Stock MariaDB as its work changes (means, with two standard errors)"
set ylabel "work per CPU second, over stock"
set xrange [0.5:2.5]
set yrange [1:*]
set offsets 0, 0, graph 0.05, 0
set xtics ("first: reads" 1, "then: writes" 2) scale 0
set ytics nomirror out
set border 3
set grid ytics linetype 1 linecolor "#e8e8e8"
set key below horizontal reverse Left
set style fill solid 0.6

gains(variant) = "< grep -h '^".variant."' oltp_read_only.gains oltp_write_only.gains"
array variants[3] = ["offline-oltp", "offline-all", "live"]
array titles[3] = ["offline BOLT, trained on reads", "offline BOLT, trained on both", "ocolos-loop"]
array colours[3] = ["#999999", "#e69f00", "#0072b2"]

plot for [i = 1:3] gains(variants[i]) using ($0 + 1 + (i - 2) * 0.24):2:3:4:(0.2) with boxerrorbars \
	linecolor rgb colours[i] linewidth 2 title titles[i]
