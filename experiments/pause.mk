# How long a swap makes its target stand still.  docs/swap.md has the method and the results.

PAUSE_ROUNDS = 20

## sleepers: the pause with 1,000 sleeping threads against that with none (30 seconds)

SLEEPERS = 1000

.PHONY: sleepers

$(OUT)/pause/sleepers: workloads/sleepers.c
	@mkdir -p $(@D)
	$(CC) -O2 -pthread -Wl,--emit-relocs -o $@ $<

$(OUT)/pause/sleepers.bolt: $(OUT)/pause/sleepers | tools
	nm $< | awk 'BEGIN { print "no_lbr" } $$3 ~ /^sleepers_/ { print 1, $$3 "/1", 0, 100 }' >$@.fdata
	$(BOLT) $< -o $@ -data $@.fdata $$(ocolos-swap --bolt-flags $<) >$@.log 2>&1

sleepers: $(OUT)/pause/sleepers.bolt | tools
	@./measure-sleepers $(OUT)/pause/sleepers $< $(PAUSE_ROUNDS) $(SLEEPERS)

## switch: the CPU time and the pause of alternating, on stock MySQL and PostgreSQL (3 minutes)

SWITCH_SERVERS = mysql postgresql

.PHONY: switch

switch: | tools $(if $(filter mysql,$(SWITCH_SERVERS)),$(OUT)/mysql)
	@echo '| server | entries | CPU ms: first swap | again | rollback | `pause_ms`: swap | rollback | longest |'
	@echo '|---|---|---|---|---|---|---|---|'
	@for server in $(SWITCH_SERVERS); do ./measure-switch $$server $(PAUSE_ROUNDS); done
