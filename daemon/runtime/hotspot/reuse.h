/* Knows since when a JVM has freed no class and no compiled code. An address that a sample held
 * after that time still means what it did then. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define REUSE_CLASSES_SYMBOL "_ZN9metaspace13InternalStats17_num_arena_deathsE"
#define REUSE_EPOCH_SYMBOL "_ZN9CodeCache9_gc_epochE"
#define REUSE_SWEEPS_SYMBOL "_ZN14NMethodSweeper11_traversalsE"

/* A number in the JVM that rises before anything that is running now can be freed. */
struct reuse_counter {
    uint64_t address; /* 0 if this JVM has none */
    uint32_t value;
    uint64_t since_ns; /* when `value` was first seen; 0 while it is the initial one */
};

struct reuse {
    const struct jvm *jvm;
    struct reuse_counter classes, code;
    uint64_t read_ns;
};

struct reuse reuse_open(const struct jvm *jvm, const struct runtime_target *target);

/* Call it with each sample, so that changes are dated closely. It seldom reads the JVM. */
void reuse_watch(struct reuse *reuse, uint64_t sample_ns);

/* Whether no class, or no compiled code, has been freed between `time_ns` and now. */
bool reuse_spared_classes(struct reuse *reuse, uint64_t time_ns);
bool reuse_spared_code(struct reuse *reuse, uint64_t time_ns);
