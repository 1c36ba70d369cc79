## sampling-accuracy: lbrsample's branches against complete traces
## sampling-layout: the layout that ten seconds of lbrsample give SQLite
## sampling-cost: what lbrsample costs SQLite, and how fast it samples
## sampling-redis: branches from Redis with pipelining and without
## sampling-postgresql: branches and cost with 20 and 200 connections, and with one for each query

.PHONY: sampling-accuracy sampling-layout sampling-cost sampling-redis sampling-postgresql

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
	@sampling-cost $(or $(ROUNDS),50) $^

sampling-redis: | tools
	@sampling-yield redis $(or $(ROUNDS),5) 16 1

sampling-postgresql: | tools
	@sampling-yield postgresql $(or $(ROUNDS),3) 'open -c 20' 'open -c 200' 'reconnect -c 4'
