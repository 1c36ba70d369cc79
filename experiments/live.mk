# Experiments on running processes.  docs/results.md has their method and results.

## demo: a running SQLite gets faster under ocolos-loop (1 minute)
## live-mariadb: live swaps against offline BOLT, on MariaDB under sysbench (20 minutes)
## live-sqlite: the same on SQLite (10 minutes)
## mariadb-swaps: the pause, and 20 swaps under oltp_read_write (4 minutes, after live-mariadb)
## workload-change: plots MariaDB's throughput as reads turn to writes under the loop (6 minutes)

# Each profile is sampled as ocolos-loop does by default.
SAMPLE_SECONDS = 30
OVERHEAD = 2
# Fresh sets of processes, and the bursts that each process runs.
REPLICAS = 30
BURSTS = 25
SWAPS = 20
PHASE_SECONDS = 80

.PHONY: demo live-mariadb live-sqlite mariadb-swaps workload-change

$(OUT)/alternate: live/alternate.c
	@mkdir -p $(@D)
	$(CC) -O2 -o $@ $<

$(OUT)/live-sqlite/done: $(OUT)/sqlite | tools
	live/layouts sqlite $< $(@D) $(SAMPLE_SECONDS) $(OVERHEAD) && touch $@

$(OUT)/live-mariadb/done: $(OUT)/mariadb-serve | tools $(OUT)/mariadb-data
	live/layouts mariadb $< $(@D) $(SAMPLE_SECONDS) $(OVERHEAD) && touch $@

live-mariadb live-sqlite: live-%: $(OUT)/live-%/done $(OUT)/alternate
	live/measure $* $(OUT)/$@ $(REPLICAS) $(BURSTS) >$(OUT)/$@/bursts
	@live/table $(OUT)/$@/bursts

mariadb-swaps: $(OUT)/live-mariadb/done
	@live/swaps $(OUT)/live-mariadb $(SWAPS)

workload-change: $(OUT)/mariadb-serve | tools $(OUT)/mariadb-data
	live/workload-change $< $(OUT)/$@ $(PHASE_SECONDS)
	cd $(OUT)/$@ && gnuplot -e 'phase = $(PHASE_SECONDS)' $(CURDIR)/live/workload-change.gp >../$@.svg
	@echo "the plot is $(OUT)/$@.svg"

demo: $(OUT)/sqlite
	@live/demo $<
