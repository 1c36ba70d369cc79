# `make demo`: a running SQLite gets faster under ocolos-loop.

.PHONY: demo
demo: all
	@$(MAKE) --no-print-directory -s -C experiments demo

# The experiments' MariaDB front end.
LINT_CPPFLAGS += -isystem /usr/include/mariadb
