# The preload library. It is linked against no C library, so that it names no symbol version. Before
# glibc 2.34, dlsym() is in libdl; musl takes that name for itself. The binary has a copy, for `run`.
PRELOAD := $(BUILD)/libpilotlight-heap.so

$(PRELOAD): $(wildcard preload/*.[ch])
	@mkdir -p $(@D)
	$(CC) -std=gnu17 -D_GNU_SOURCE -I. $(WARNINGS) -O2 -fPIC -fvisibility=hidden -fno-builtin -fno-plt \
		-fno-stack-protector -fexceptions $(if $(filter arm64,$(BPF_ARCH)),-mno-outline-atomics) \
		-shared -nostdlib -Wl,-z,relro,-z,now,--build-id,-soname,$(@F) -o $@ preload/heap.c \
		-Wl,--no-as-needed -l:libdl.so.2

$(foreach flavour,release checked fuzz,$(BUILD)/$(flavour)/daemon/run/preload.o): $(PRELOAD)
$(BUILD)/%/daemon/run/preload.o $(BUILD)/tidy/daemon/run/preload.c.ok: SOURCE_FLAGS += \
	-DPRELOAD_FILE='"$(PRELOAD)"'
