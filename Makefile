# `make help` lists the targets. Everything generated goes to build/.
VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= /usr/sbin/bpftool
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
FONT ?= /usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf
-include local.mk

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

PACKAGES := glib-2.0 libbpf libelf libdw sqlite3 libmicrohttpd libcurl libsystemd libcap \
	libseccomp yajl jansson libprotobuf-c zlib liblzma libzstd libpcre2-8 libxxhash stb
TRIPLET := $(shell $(CC) -dumpmachine)
BPF_ARCH := $(if $(findstring aarch64,$(TRIPLET)),arm64,x86)

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wno-unused-parameter \
	-Wno-missing-field-initializers
CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
SOURCE_FLAGS := -std=gnu17 -D_GNU_SOURCE -DPILOTLIGHT_VERSION='"$(VERSION)"' \
	-DFONT_FILE='"$(FONT)"' -Idaemon -I. -isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
LDLIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lZydis -lm -pthread
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -I. \
	-idirafter $(SYSROOT)/usr/include/$(TRIPLET)
# -isystem hides the generated headers from -MMD, so dependencies come from -MD.
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) -ffile-prefix-map=$(CURDIR)=. -Wa,-Ibuild -MD -MP

SOURCES := $(sort $(shell find daemon -name '*.c'))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
PROTOS := $(wildcard schema/*.proto)
PROTO_SOURCES := $(PROTOS:schema/%.proto=$(BUILD)/generated/%.pb-c.c)
GENERATED := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/generated/%.skel.h) $(PROTO_SOURCES)
OBJECTS := $(patsubst %.c,$(BUILD)/release/%.o,$(SOURCES) $(PROTO_SOURCES))

-include ui/ui.mk
include preload/preload.mk
include tests/tests.mk
-include packaging/packaging.mk

.PHONY: all run clean help
all: $(BUILD)/pilotlight ## build build/pilotlight

$(BUILD)/pilotlight: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@.new $^ $(LDLIBS)
	mv $@.new $@

$(BUILD)/release/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) $(CFLAGS) -ffunction-sections -c -o $@ $<

# The compiler does not list the files that the assembler embeds.
EMBEDDERS := $(shell grep -l '"base/embed.h"' $(SOURCES))
EMBEDDED := $(UI_FILES) $(wildcard schema/*.sql schema/*/*.sql schema/*.json daemon/*/*.js)
$(foreach flavour,release checked fuzz,$(EMBEDDERS:%.c=$(BUILD)/$(flavour)/%.o)): $(EMBEDDED)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -ffile-prefix-map=$(CURDIR)=. -MMD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf > $@

$(BUILD)/generated/%.pb-c.c: schema/%.proto
	@mkdir -p $(@D)
	protoc --proto_path=schema --c_out=$(@D) $<

run: all ## build, then start the daemon on a store in build/; pass its flags in ARGS
	$(BUILD)/pilotlight daemon --db $(BUILD)/store/profiles.db $(ARGS)

clean: ## remove build/
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.* ## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 14

-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
