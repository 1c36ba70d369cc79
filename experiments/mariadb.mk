# MariaDB, linked with relocations from Debian's embedded library, and sysbench's tables for it.

MARIADB_SOURCES = $(addprefix workloads/,mariadb-serve.c mariadb-session.c probe.c)
MARIADB_LIBS = -l:libmariadbd.a -lpcre2-8 -lssl -lcrypto -lz -lcrypt -lnuma -luring -laio \
	-lstdc++ -lm -pthread

$(OUT)/mariadb-serve: $(MARIADB_SOURCES) workloads/mariadb-session.h workloads/probe.h
	@mkdir -p $(@D)
	$(CC) -O2 -isystem /usr/include/mariadb -Wl,--emit-relocs -Wl,--strip-debug -o $@ \
		$(MARIADB_SOURCES) $(MARIADB_LIBS)

# A socket's path must be short, so the server runs in a temporary directory.
$(OUT)/mariadb-data: | $(OUT)/mariadb-serve
	dir=$$(mktemp -d) && trap 'workloads/mariadb stop "$$dir"; rm -rf "$$dir"' EXIT && \
	workloads/mariadb start "$$dir" $(OUT)/mariadb-serve >/dev/null && \
	workloads/mariadb prepare "$$dir" >/dev/null && \
	workloads/mariadb stop "$$dir" && mv "$$dir/data" $@
