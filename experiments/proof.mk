# Checks of ocolos-loop --prove.  docs/proof.md has their results.

## calibrate: how often the interval holds a known gain, and a known lack of one (15 minutes)
## prove-mysql: the proof on stock MySQL, against two servers side by side (6 minutes)

RUNS = 40

.PHONY: calibrate prove-mysql

$(OUT)/known-gain: ../t/fixtures/known-gain.c workloads/probe.c
	@mkdir -p $(@D)
	gcc -O2 -o $@ $^ -pthread

calibrate: $(OUT)/known-gain | tools
	@live/calibrate $< $(RUNS) 50 40
	@live/calibrate $< $(RUNS) 50 50

prove-mysql: $(OUT)/alternate | tools $(OUT)/mysql
	live/prove mysql $(OUT)/$@
	live/measure mysql $(OUT)/$@ $(READS) $(REPLICAS) live-proved >$(OUT)/$@/bursts
	@live/gains $(OUT)/$@/bursts
