# Plots what `workload-change` leaves.  Set `phase`, the second at which reads turn to writes.
set terminal svg size 900, 380 font "sans-serif,13" background "white"
set title "MariaDB under sysbench, with and without ocolos-loop"
set xlabel "seconds"
set ylabel "thousand queries a second"
set xrange [0:2 * phase]
set yrange [0:*]
set offsets 0, 0, graph 0.12, 0
set border 3
set tics nomirror out
set grid ytics linetype 1 linecolor "#e8e8e8"
set key bottom right reverse Left

set arrow from phase, graph 0 to phase, graph 1 nohead linecolor "black"
set label "oltp\\_read\\_only" at phase / 2, graph 0.3 center
set label "oltp\\_write\\_only" at phase * 1.5, graph 0.3 center

swaps = system("awk '/swapped/ { print $1 }' rounds")
do for [i = 1:words(swaps)] {
	second = word(swaps, i) + 0
	set arrow from second, graph 0 to second, graph 0.93 nohead dashtype 2 linecolor "#d55e00"
	set label "swap ".i at second, graph 0.97 center textcolor "#d55e00"
}

plot "looped" using 1:($2 / 1000) with lines linewidth 2 linecolor "#0072b2" title "with the loop", \
	"alone" using 1:($2 / 1000) with lines linewidth 2 linecolor "#999999" title "without, in a separate run"
