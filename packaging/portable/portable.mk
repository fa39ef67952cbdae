# `make dist`: one static binary, as an archive, a .deb, an .rpm and an OCI image.
PORTABLE := packaging/portable
NATIVE_ARCH := $(firstword $(subst -, ,$(TRIPLET)))
ARCH := $(NATIVE_ARCH)
override ARCH := $(subst amd64,x86_64,$(subst arm64,aarch64,$(ARCH)))
DIST := $(BUILD)/dist/$(ARCH)
DIST_TRIPLET := $(ARCH)-linux-gnu
DIST_SYSROOT := $(abspath $(DIST)/sysroot)
# Downloads and rebuilt libraries, which outlive `make clean`.
DIST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pilotlight

.PHONY: dist dist-sources dist-tools
dist: $(DIST)/pilotlight $(BUILD)/pilotlight ## build the portable archive, .deb, .rpm and image; ARCH=aarch64 cross-builds
	rm -rf $(DIST)/tree
	$(MAKE) install DESTDIR=$(DIST)/tree PREFIX=/usr
	$(if $(filter-out $(NATIVE_ARCH),$(ARCH)),cp $(DIST)/objects/$(notdir $(PRELOAD)) $(DIST)/tree/usr/lib/pilotlight/)
	$(PORTABLE)/collect-licences $(DIST) $(VERSION) $(ARCH)
	$(PORTABLE)/package $(DIST) $(VERSION) $(ARCH) $(BUILD)

dist-sources: $(DIST)/pilotlight ## gather the sources of its LGPL libraries, to publish beside it
	$(PORTABLE)/collect-sources $(DIST) $(DIST_CACHE)/$(ARCH) $(DIST_TRIPLET) \
		$(BUILD)/pilotlight-$(VERSION)-sources-$(ARCH).tar

dist-tools:
	@for tool in dpkg-source gperf meson rpmbuild $(DIST_TRIPLET)-gcc; do command -v $$tool > /dev/null || \
		{ echo "make dist needs $$tool: run sudo ./bootstrap dist $(filter-out $(NATIVE_ARCH),$(ARCH))" >&2; exit 1; }; done

$(DIST)/sysroot.ok: $(PORTABLE)/make-sysroot packaging/build-packages.txt | dist-tools
	$< $(DIST_SYSROOT) $(DIST_CACHE)/$(ARCH) $(DIST_TRIPLET) $$(grep -e '-dev$$' packaging/build-packages.txt)
	@touch $@

# For this machine's architecture, it is the objects of the usual build that are linked again.
ifeq ($(ARCH),$(NATIVE_ARCH))
$(DIST)/pilotlight: $(OBJECTS) $(BUILD)/release/$(PORTABLE)/host.o $(DIST)/sysroot.ok \
		$(PORTABLE)/link-static $(PORTABLE)/link.in
	@$(PORTABLE)/link-static $(DIST) $(DIST_TRIPLET) '$(PACKAGES)' \
		'$(LDFLAGS) $(filter -l% -pthread,$(LDLIBS))' $(filter %.o,$^)
else
.PHONY: $(DIST)/pilotlight
$(DIST)/pilotlight: $(DIST)/sysroot.ok $(UI_FILES)
	PKG_CONFIG_SYSROOT_DIR=$(DIST_SYSROOT) \
	PKG_CONFIG_LIBDIR=$(DIST_SYSROOT)/usr/lib/$(DIST_TRIPLET)/pkgconfig:$(DIST_SYSROOT)/usr/share/pkgconfig \
	$(MAKE) BUILD=$(DIST)/objects DIST=$(DIST) SYSROOT=$(DIST_SYSROOT) \
		CC='$(DIST_TRIPLET)-gcc --sysroot=$(DIST_SYSROOT)' $@
endif
