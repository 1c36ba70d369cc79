## sampling-accuracy: lbrsample's branches against complete traces
## sampling-layout: the layout that ten seconds of lbrsample give SQLite
## sampling-cost: what lbrsample costs SQLite, and how fast it samples
## sampling-cost-mariadb: the same for MariaDB with 16 connections

.PHONY: sampling-accuracy sampling-layout sampling-cost sampling-cost-mariadb

$(OUT)/sampling/paths: $(wildcard $(TOP)/t/fixtures/paths/*.c $(TOP)/t/fixtures/paths/*/*.c)
	@mkdir -p $(@D)
	$(CC) -O2 -o $@ $^

$(OUT)/sampling/objects: $(TOP)/t/fixtures/objects.cc
	@mkdir -p $(@D)
	$(CXX) -O2 -o $@ $^

sampling-accuracy: $(OUT)/sampling/paths $(OUT)/sampling/objects $(OUT)/sqlite | tools
	sampling-accuracy 5000000 $(OUT)/sampling/paths 200000
	sampling-accuracy 5000000 $(OUT)/sampling/objects 100000
	sampling-accuracy 20000000 $(OUT)/sqlite -m mixed -n 2000
	DEPTH=8192 sampling-accuracy 20000000 $(OUT)/sqlite -m mixed -n 2000

sampling-layout: $(OUT)/sqlite | tools
	@BOLT_LAYOUT='$(BOLT_LAYOUT)' sampling-layout $< $(OUT)/sampling $(or $(ROUNDS),3)

sampling-cost: $(OUT)/sqlite | tools
	@sampling-cost sqlite $(or $(ROUNDS),50) $^

sampling-cost-mariadb: $(OUT)/mariadb-serve $(OUT)/mariadb-data | tools
	@sampling-cost mariadb $(or $(ROUNDS),30) $^
