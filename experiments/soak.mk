# Whether targets notice any of very many swaps.  docs/swap.md describes it.

## soak: 10,000 swaps and rollbacks and 1,000 kills of the tools, with the sampler on

SOAK_OPERATIONS = 10000
SOAK_KINDS = throw fork dlopen collect signals io

.PHONY: soak

$(OUT)/soak/soak: workloads/soak.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -O2 -pthread -Wl,--emit-relocs -o $@ $<

$(OUT)/soak/profile: $(OUT)/soak/soak
	nm $< | awk 'BEGIN { print "no_lbr" } $$2 ~ /^[TW]$$/ { print 1, $$3, 0, 100 }' >$@

$(OUT)/soak/c1: SOAK_ORDER = ext-tsp
$(OUT)/soak/c2: SOAK_ORDER = reverse
$(OUT)/soak/c1 $(OUT)/soak/c2: $(OUT)/soak/profile | tools
	$(BOLT) $(@D)/soak -o $@ -data $< -reorder-blocks=$(SOAK_ORDER) \
		$$(ocolos-swap --bolt-flags $(@D)/soak | grep -v '^-reorder-blocks') >$@.log 2>&1

soak: $(OUT)/soak/c1 $(OUT)/soak/c2 | tools
	@$(MAKE) --no-print-directory -s -C $(TOP) test-programs
	@./run-soak $(OUT)/soak $(SOAK_OPERATIONS) $(SOAK_KINDS)
