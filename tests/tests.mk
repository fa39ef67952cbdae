# Tests, linters, fuzzers and benchmarks. T narrows `unit`, `e2e`, `fuzz` and `bench`.
LIBRARY_SOURCES := $(filter-out daemon/main.c,$(SOURCES)) $(PROTO_SOURCES)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
PYTEST := PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -c tests/pytest.ini
FUZZ_SECONDS ?= 30

.PHONY: test test-full test-arm64 test-java test-node test-python unit recording e2e guest workloads fuzz bench lint format

test: lint ## run the linters and every test that CI runs
	$(PYTEST) tests/lint
	$(MAKE) unit
	$(MAKE) e2e T='-m "not full"'
	$(if $(UI_FILES),$(MAKE) test-browser T='-m "not full"')

test-full: test ## also run soaks, long fault runs, fuzzers, and all kernels and runtimes
	$(MAKE) e2e T='-m full'
	$(if $(UI_FILES),$(MAKE) test-browser T='-m full')
	$(MAKE) fuzz

test-java: ## run the Java tests on JDK 8, 11, 17, 21 and 25, under each collector; needs root
	$(MAKE) e2e T='tests/e2e/test_java.py tests/e2e/test_perf_map_command.py'

test-node: ## run the Node.js tests on 20, 22, 24 and 26; needs root
	$(MAKE) e2e T=tests/e2e/test_node.py

test-python: ## run the Python tests on 3.8 to 3.15; needs root
	$(MAKE) e2e T=tests/e2e/test_python.py

# Unit tests: one program for each *_test.c, with the other C files of its directory.
UNIT_SOURCES := $(sort $(wildcard tests/unit/*/*_test.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%, \
	$(foreach source,$(UNIT_SOURCES),$(if $(findstring $(or $(T),/),$(source)),$(source))))
unit_support = $(patsubst %.c,$(BUILD)/checked/%.o, \
	$(filter-out %_test.c,$(wildcard tests/unit/$(dir $(1))*.c)))

$(BUILD)/checked/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/checked/library.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/checked/%.o)
$(BUILD)/fuzz/library.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/fuzz/%.o)
$(BUILD)/release/library.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/release/%.o)
%/library.a:
	@rm -f $@
	@$(AR) rcsT $@ $^

.SECONDEXPANSION:
$(BUILD)/unit/%: $(BUILD)/checked/tests/unit/%.o $$(call unit_support,$$*) $(BUILD)/checked/library.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LDLIBS) -lcmocka

unit: $(UNIT_TESTS) ## run the unit tests under ASan and UBSan; needs no root
	@failed=; for test in $(UNIT_TESTS); do G_SLICE=always-malloc $$test || failed="$$failed $$test"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }

# The run that tests/unit/replay/ plays. It is of x86-64.
$(BUILD)/recorder/relay: tests/recorder/relay.c
	@mkdir -p $(@D)
	$(CC) -std=gnu17 -D_GNU_SOURCE $(WARNINGS) -O2 -fno-optimize-sibling-calls -fno-ipa-icf \
		-fno-stack-protector -static -nostartfiles -Wl,-e,begin,--strip-debug -o $@ $<

$(BUILD)/recorder/recorder: $(addprefix $(BUILD)/release/,tests/recorder/recorder.o \
		tests/unit/replay/recording.o library.a)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wl,--wrap=ingest_open,--wrap=flusher_advance -o $@ $^ $(LDLIBS)

recording: $(BUILD)/recorder/recorder $(BUILD)/recorder/relay ## record anew the run that unit tests replay, in 30 s; needs root
	rm -f $(BUILD)/recorder/relay.db*
	$^ tests/unit/replay/relay.recording

# Workloads are built as distributions build: optimized, without frame pointers. A line such as
# `/* flags: -no-pie */` in the source adds flags.
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))
workloads: $(WORKLOADS)

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu17 -D_GNU_SOURCE $(WARNINGS) -O2 -g -fno-optimize-sibling-calls -pthread -o $@ $< \
		$(shell sed -n 's|^/\* flags: \(.*\) \*/$$|\1|p' $<)

$(BUILD)/verifier/limits: $(addprefix $(BUILD)/release/,tests/verifier/limits.o library.a)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

e2e guest: $(BUILD)/verifier/limits
e2e: all workloads ## run the end-to-end tests, here and in QEMU guests; needs root
	$(PYTEST) $(if $(findstring tests/,$(T)),,tests/e2e) $(T)

KERNEL ?= 6.1
guest: all workloads ## run the end-to-end tests that T selects in a guest with KERNEL (6.1 or 6.12)
	PYTHONPATH=tests $(PYTHON) -B -m vm.guest $(KERNEL) env $(PYTEST) --color=no $(or $(T),tests/e2e)

# A `full` test builds the portable archive for arm64, and runs that one's tests itself.
ARM64_TESTS = $(filter-out %/test_dist_running.py,$(shell grep -l mark.arm64 tests/e2e/*.py))
test-arm64: ## cross-build for arm64, and run the tests marked `arm64` in an emulated guest
	PYTHONPATH=tests $(PYTHON) -B -m vm.arm64 env $(PYTEST) --color=no -m arm64 \
		$(if $(findstring tests/,$(T)),,$(ARM64_TESTS)) $(T)

FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*$(T)*.c))
FUZZERS := $(filter %_fuzz,$(FUZZERS))

$(BUILD)/fuzz/%.o: CC := $(CLANG)
$(BUILD)/fuzz/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/fuzzers/%: $(BUILD)/fuzz/tests/fuzz/%.o $(BUILD)/fuzz/library.a
	@mkdir -p $@.corpus
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

fuzz: $(FUZZERS) ## run each fuzzer for FUZZ_SECONDS, from its seeds in tests/fuzz/NAME/
	$(foreach fuzzer,$^,G_SLICE=always-malloc $(fuzzer) -max_total_time=$(FUZZ_SECONDS) \
		-verbosity=0 -print_final_stats=1 -close_fd_mask=2 -artifact_prefix=$(fuzzer). \
		$(fuzzer).corpus $(wildcard tests/fuzz/$(notdir $(fuzzer:_fuzz=))/) &&) true

# A benchmark's C half, tests/bench/NAME.c, links the daemon's own objects.
BENCH_TOOLS := $(patsubst tests/bench/%.c,$(BUILD)/bench/%,$(wildcard tests/bench/*.c))

$(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o $(BUILD)/release/library.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/bench/large_host: $(BUILD)/release/tests/bench/large_host.o $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wl,--wrap=ingest_open,--wrap=collector_open -o $@ $^ $(LDLIBS)

$(BUILD)/bench/%.bpf.o: tests/bench/bpf/%.bpf.c $(shell find bpf -name '*.h')
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -c -o $@ $<

$(BUILD)/bench/stack_cost: | $(BUILD)/bench/stack_cost.bpf.o

bench: all workloads $(BENCH_TOOLS) ## measure cost and speed beside the peers; needs root
	@failed=; for bench in $(wildcard tests/bench/*$(T)*.py); do case $$bench in *_bench.py) \
		PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests $(PYTHON) $$bench || failed="$$failed $$bench";; \
	esac; done; [ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }

C_FILES := $(sort $(shell find $(wildcard bpf daemon preload tests) -name '*.[ch]'))
tidy_stamps = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(1)))

$(BUILD)/tidy/bpf/%.ok $(BUILD)/tidy/tests/bench/bpf/%.ok: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/%.ok: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@echo clang-tidy $<
	@clang-tidy --quiet $< -- $(or $(TIDY_FLAGS),$(SOURCE_FLAGS)) -fno-caret-diagnostics
	@$(CLANG) -w -MM -MP -MT $@ -MF $(@:.ok=.d) $(or $(TIDY_FLAGS),$(SOURCE_FLAGS)) $<
	@touch $@

lint: $(call tidy_stamps,$(C_FILES)) $(if $(UI_FILES),lint-ui) ## run clang-format, clang-tidy, mypy, ESLint, tsc and the check of layers
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -B tests/lint/layers.py
	$(PYTHON) -m mypy --config-file tests/mypy.ini --cache-dir $(BUILD)/mypy tests

format: ## reformat all C
	@clang-format -i $(C_FILES)
