# Experiments on stock servers.  docs/results.md has their method and results.

## demo: a running MariaDB gets faster under ocolos-loop, with proof (2 minutes)
## live: live swaps against offline BOLT, on each stock server (30 minutes)
## live-SERVER-LOAD: one row of that, such as live-redis-16
## workload-change: the loop against offline layouts, as MariaDB's reads turn to writes (12 minutes)
## first-swap: the time to MariaDB's first swap with every CPU busy (3 minutes)
## restarts: the time until a restarted server has its layout again (2 minutes)
## under-systemd: the unit, on a hardened PostgreSQL in a private systemd (1 minute, as root)
## connections: what 20 and 200 PostgreSQL connections cost (2 minutes)

ROWS = mysql-oltp_read_only mariadb-oltp_read_only postgresql-open postgresql-reconnect redis-16 \
	sqlite3-queries
# Fresh sets of processes.
REPLICAS = 12
READS = oltp_read_only
WRITES = oltp_write_only

server_of = $(firstword $(subst -, ,$(1)))
load_of = $(lastword $(subst -, ,$(1)))

.PHONY: demo live workload-change first-swap restarts under-systemd connections

$(OUT)/alternate: live/alternate.c
	@mkdir -p $(@D)
	$(CC) -O2 -o $@ $<

$(OUT)/mysql:
	micromamba create -y -p $@ -c conda-forge --override-channels mysql-server=8.0

$(OUT)/live/mysql-$(READS)/done: | $(OUT)/mysql

$(OUT)/live/%/done: | tools
	live/layouts $(call server_of,$*) $(@D) $(call load_of,$*) && touch $@

live-%: $(OUT)/live/%/done $(OUT)/alternate
	rm -f $(<D)/pauses
	live/measure $(call server_of,$*) $(<D) $(call load_of,$*) $(REPLICAS) \
		{live,offline,started}-$(call load_of,$*) >$(<D)/bursts
	@live/row $(<D) $(call load_of,$*)

live: $(addprefix live-,$(ROWS))

$(OUT)/workload-change/done: | tools
	live/layouts mariadb $(@D) $(READS) $(WRITES) && touch $@

workload-change: $(OUT)/workload-change/done $(OUT)/alternate
	for load in $(READS) $(WRITES); do \
		live/measure mariadb $(<D) $$load $(REPLICAS) live-$$load offline-{$(READS),all} \
			>$(<D)/$$load.bursts; \
		live/gains $(<D)/$$load.bursts offline-all | tee $(<D)/$$load.gains; \
	done
	cd $(<D) && gnuplot $(CURDIR)/live/workload-change.gp >../$@.svg
	@echo "the plot is $(OUT)/$@.svg"

first-swap: | tools
	@for _ in 1 2 3 4 5; do live/first-swap mariadb; done

restarts: | tools $(OUT)/mysql
	@for server in mysql mariadb postgresql; do live/restarts $$server 5; done

under-systemd: | tools
	@live/under-systemd

connections: | tools
	@live/connections 20 200

demo:
	@live/demo
