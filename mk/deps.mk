# `make deps GOAL` installs what GOAL needs; alone, it installs what the demo and the tests need.

other_goals = $(filter-out deps,$(MAKECMDGOALS))
ifeq ($(other_goals),)
DEPS = build demo check
else
DEPS = build $(if $(filter demo% check% lint deb,$(other_goals)),demo) \
	$(if $(filter check% lint deb,$(other_goals)),check)
endif

.PHONY: deps
deps:
	@scripts/deps $(DEPS)
	@$(if $(filter check,$(DEPS)),scripts/unpack build/unpacked $$(cat mk/packages/*.unpacked))

# Even with -j, nothing may be built until its packages are there.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
