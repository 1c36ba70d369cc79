# Plots what `workload-change` leaves.  Set `phase`, the second at which reads turn to writes.
set terminal svg size 900, 400 font "sans-serif,13" background "white"
set title "MariaDB under sysbench, with and without ocolos-loop"
set xlabel "seconds"
set ylabel "thousand queries a second"
set xrange [0:2 * phase]
set yrange [0:*]
set offsets 0, 0, graph 0.12, 0
set border 3
set tics nomirror out
set grid ytics linetype 1 linecolor "#e8e8e8"
set key below horizontal reverse Left

set arrow from phase, graph 0 to phase, graph 0.9 nohead linecolor "black"
set label "oltp\\_read\\_only" at 2, graph 0.07 left
set label "oltp\\_write\\_only" at phase + 2, graph 0.07 left

swaps = system("awk '/swapped/ { print $1 }' rounds")
do for [i = 1:words(swaps)] {
	moment = word(swaps, i) + 0
	set arrow from moment, graph 0 to moment, graph 0.9 nohead dashtype 2 linecolor "#d55e00"
	set label "swap ".i at moment, graph 0.95 center textcolor "#d55e00"
}

plot "looped" using 1:($2 / 1000) with lines linewidth 2 linecolor "#0072b2" title "with the loop", \
	"alone" using 1:($2 / 1000) with lines linewidth 2 linecolor "#999999" title "without, in a separate run"
