/* Metaspace counts the class loaders that it frees, from JDK 16. Compiled code is freed by the
 * sweeper up to JDK 19, and then by the collector; each must first begin a pass that finds the code
 * on no stack. Where libjvm.so has no symbol for a counter, the number of collections stands in. */
#include "runtime/hotspot/reuse.h"

#include "base/clock.h"

#define WATCH_INTERVAL_NS (100 * NS_PER_MS)
enum {
    FIRST_EPOCH = 2
};

/* Returns false if there is no such counter. A JVM that has gone frees nothing more, but it may
 * have since the last read, so that is a failure too. */
static bool read_counter(const struct jvm *jvm, struct reuse_counter *counter)
{
    uint32_t value;

    if (!counter->address ||
        process_memory_read(jvm->memory, counter->address, &value, sizeof(value)))
        return false;
    if (value != counter->value)
        *counter = (struct reuse_counter){counter->address, value, clock_monotonic_ns()};
    return true;
}

struct reuse reuse_open(const struct jvm *jvm, const struct runtime_target *target)
{
    uint64_t heap = jvm_pointer(jvm, jvm->at.java_heap, 0);
    uint64_t collections = heap && jvm->at.java_heap_collections != JVM_ABSENT
                               ? heap + jvm->at.java_heap_collections
                               : 0;
    uint64_t epoch = runtime_symbol(target, REUSE_EPOCH_SYMBOL);
    bool has_sweeper = jvm->at.list_capacity == JVM_ABSENT;
    struct reuse reuse = {
        .jvm = jvm,
        .classes = {runtime_symbol(target, REUSE_CLASSES_SYMBOL) ?: collections},
        .code = {has_sweeper ? runtime_symbol(target, REUSE_SWEEPS_SYMBOL) : epoch ?: collections,
                 epoch ? FIRST_EPOCH : 0},
    };

    reuse_watch(&reuse, UINT64_MAX);
    return reuse;
}

void reuse_watch(struct reuse *reuse, uint64_t sample_ns)
{
    if (sample_ns < reuse->read_ns + WATCH_INTERVAL_NS)
        return;
    reuse->read_ns = clock_monotonic_ns();
    read_counter(reuse->jvm, &reuse->classes);
    read_counter(reuse->jvm, &reuse->code);
}

bool reuse_spared_classes(struct reuse *reuse, uint64_t time_ns)
{
    return read_counter(reuse->jvm, &reuse->classes) && reuse->classes.since_ns <= time_ns;
}

bool reuse_spared_code(struct reuse *reuse, uint64_t time_ns)
{
    return read_counter(reuse->jvm, &reuse->code) && reuse->code.since_ns <= time_ns;
}
