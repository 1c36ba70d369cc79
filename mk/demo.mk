# `make demo`: a running MariaDB gets faster under ocolos-loop.

.PHONY: demo
demo: all
	@$(MAKE) --no-print-directory -s -C experiments demo
