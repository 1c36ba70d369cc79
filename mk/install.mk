# Installing, the source archive and the Debian package.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
UNITDIR ?= $(PREFIX)/lib/systemd/system
INSTALL ?= install

COMMANDS = $(TOOLS) perf2fdata
PAGES = $(notdir $(wildcard man/*.[1-9]))
installed_page = $(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))/$(1)
UNIT = ocolos-loop@.service
RELEASE = $(PACKAGE)-$(VERSION)

.PHONY: install uninstall dist deb check-install

install: all
	$(INSTALL) -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(COMPLETIONDIR)' '$(DESTDIR)$(UNITDIR)'
	$(INSTALL) -m 755 $(addprefix $(BIN)/,$(TOOLS)) '$(DESTDIR)$(BINDIR)'
	ln -sf fdatamerge '$(DESTDIR)$(BINDIR)/perf2fdata'
	$(foreach page,$(PAGES),$(INSTALL) -D -m 644 man/$(page) '$(call installed_page,$(page))' &&) :
	ln -sf fdatamerge.1 '$(call installed_page,perf2fdata.1)'
	$(INSTALL) -m 644 completion/$(PACKAGE).bash '$(DESTDIR)$(COMPLETIONDIR)/$(PACKAGE)'
	for command in $(COMMANDS); do \
		ln -sf $(PACKAGE) '$(DESTDIR)$(COMPLETIONDIR)'/$$command || exit; \
	done
	sed 's|@BINDIR@|$(BINDIR)|' systemd/$(UNIT).in >'$(DESTDIR)$(UNITDIR)/$(UNIT)'
	chmod 644 '$(DESTDIR)$(UNITDIR)/$(UNIT)'

uninstall:
	rm -f '$(DESTDIR)$(UNITDIR)/$(UNIT)'
	rm -f $(foreach name,$(COMMANDS),'$(DESTDIR)$(BINDIR)/$(name)')
	rm -f $(foreach page,$(PAGES) perf2fdata.1,'$(call installed_page,$(page))')
	rm -f $(foreach name,$(COMMANDS) $(PACKAGE),'$(DESTDIR)$(COMPLETIONDIR)/$(name)')

# The archive holds the last commit, so the same commit always gives the same bytes.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(RELEASE)/ -o $(BUILD)/$(RELEASE).tar.gz HEAD

# The package is built from the archive, with Debian's flags, and lands in $(BUILD)/deb.
deb: dist
	rm -rf $(BUILD)/deb
	mkdir $(BUILD)/deb
	tar -xzf $(BUILD)/$(RELEASE).tar.gz -C $(BUILD)/deb
	cd $(BUILD)/deb/$(RELEASE) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign

check-install:
	prove $(PROVE_FLAGS) t/install.sh
