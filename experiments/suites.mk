# Other people's tests, on stock programs that are swapped again and again.  docs/movability.md has
# the results.

## suites: CPython's and MariaDB's own tests under swaps, against an unswapped run (5 minutes)
## suite-python: one of those; SUITE=all runs every test, SUITE='NAME...' those named
## suite-mariadb: the other, with the same variable
## interpreters: live swaps against offline BOLT, on stock CPython and Lua (10 minutes)

.PHONY: suites suite-python suite-mariadb interpreters

# Installing these would start a server, so they are only unpacked.
$(OUT)/mariadb-test:
	rm -rf $@.debs && mkdir -p $@.debs
	cd $@.debs && apt-get download mariadb-test{,-data}=$$(dpkg-query -Wf '$${Version}' mariadb-server-core)
	for package in $@.debs/*.deb; do dpkg -x $$package $@.debs/root; done
	mv $@.debs/root $@ && rm -r $@.debs

suite-mariadb: | $(OUT)/mariadb-test

suite-python suite-mariadb: suite-%: | tools
	@suites/compare $* $(OUT)/suites/$* $(SUITE)

suites: suite-python suite-mariadb

interpreters: live-python-script live-lua-script
