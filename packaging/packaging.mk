# Installation, and the package that uses Debian's libraries.
PREFIX ?= /usr/local
UNIT_DIRECTORY ?= $(PREFIX)/lib/systemd/system
CONFIG_FILE := $(DESTDIR)/etc/pilotlight/pilotlight.conf
# Prints a document that the binary makes from its option tables.
install_document = $(BUILD)/pilotlight help $(1) | install -D -m 644 /dev/stdin $(2)

.PHONY: install deb
install: $(BUILD)/pilotlight ## install the binary, preload library, unit, config file, man page and completions under PREFIX
	install -D $< $(DESTDIR)$(PREFIX)/bin/pilotlight
	install -D -m 644 $(PRELOAD) $(DESTDIR)$(PREFIX)/lib/pilotlight/$(notdir $(PRELOAD))
	sed 's|@BINDIR@|$(PREFIX)/bin|' systemd/pilotlight.service | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(UNIT_DIRECTORY)/pilotlight.service
	install -D -m 644 systemd/pilotlight.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/pilotlight.conf
	$(call install_document,man,$(DESTDIR)$(PREFIX)/share/man/man1/pilotlight.1)
	$(call install_document,bash,$(DESTDIR)$(PREFIX)/share/bash-completion/completions/pilotlight)
	[ -e $(CONFIG_FILE) ] || $(call install_document,config,$(CONFIG_FILE))
	$(if $(DESTDIR),,[ ! -d /run/systemd/system ] || \
		{ systemd-sysusers pilotlight.conf && systemctl daemon-reload; })

DEB_TREE := $(BUILD)/deb/debian/pilotlight
deb: $(BUILD)/pilotlight ## build build/pilotlight_VERSION_ARCH.deb
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb
	cp -r packaging/debian $(BUILD)/deb/
	cp LICENSE $(BUILD)/deb/debian/copyright
	$(MAKE) install DESTDIR=$(DEB_TREE) PREFIX=/usr UNIT_DIRECTORY=/lib/systemd/system
	cd $(BUILD)/deb && DEB_RULES_REQUIRES_ROOT=no sh -ec 'for step in installdocs installchangelogs \
		lintian installsysusers installsystemd compress fixperms "strip --no-automatic-dbgsym" \
		shlibdeps installdeb gencontrol md5sums builddeb; do dh_$$step; done'

include packaging/portable/portable.mk
