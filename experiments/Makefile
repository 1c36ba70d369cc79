# The recipes behind every published figure: `make -C experiments help` lists them.
#
# Each NAME.mk here adds its own, with a line "## target: what it measures".  Everything that
# they make goes under $(OUT).

TOP := $(abspath ..)
OUT ?= $(TOP)/build/experiments
export PATH := $(TOP)/bin:$(TOP)/t/helper:$(TOP)/build/t/helper:$(CURDIR):$(PATH)
export LC_ALL := C
export TOP OUT

SHELL = /bin/bash
.SHELLFLAGS = -e -o pipefail -c

BOLT = $(shell $(TOP)/scripts/find-bolt)
BOLT_LAYOUT = -reorder-blocks=ext-tsp -reorder-functions=hfsort -split-functions -split-all-cold \
	-split-eh

.PHONY: help deps tools
.DELETE_ON_ERROR:
.SECONDARY:
# Measurements must not disturb each other.
.NOTPARALLEL:

help:
	@sed -n 's/^## //p' *.mk | sort | awk -F ': ' '{ printf "%-20s %s\n", $$1, $$2 }'

deps:
	@$(TOP)/scripts/deps build demo experiments

# The project's tools and the trace oracle.  Name it after a `|`, so that it rebuilds nothing else.
tools:
	@$(MAKE) --no-print-directory -s -C $(TOP) all oracle

$(OUT)/sqlite: workloads/sqlite.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wl,--emit-relocs -o $@ $< -l:libsqlite3.a -pthread -lm

include $(sort $(wildcard *.mk))
