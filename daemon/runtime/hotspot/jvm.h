/* One running HotSpot JVM, seen from outside: where its parts are, and how it was configured. It
 * keeps running while we read, so any pointer may be stale when it is followed. */
#pragma once

#include "bpf/runtime/hotspot/layout.h"
#include "runtime/hotspot/fields.h"

struct jvm_flags {
    bool compressed_oops;
    bool compressed_classes;
    bool compact_headers;
    bool z_collector;
    bool z_generational;
    bool debug_non_safepoints;
    bool allocation_probes;
    bool refuses_attach;
    bool refills_in_stubs;
    uint64_t max_heap_bytes;
};

struct jvm {
    const struct process_memory *memory; /* borrowed */
    struct jvm_fields at;
    struct jvm_flags flags;
    struct hotspot_layout layout;
    uint64_t heaps[HOTSPOT_MAX_HEAPS]; /* the CodeHeap behind each of the layout's; then 0 */
    uint64_t stub_list;                /* where StubCodeDesc::_list is; 0 in a stripped libjvm */
    bool avoids_zero_bytes;            /* in its compressed streams, from JDK 20 */
    char release[64];
};

/* What jvm_open() needs in its target. */
extern const char *const jvm_symbols[];

bool jvm_is_library(const char *basename);

/* Returns -EAGAIN while the JVM is starting. There is nothing to close. */
int jvm_open(const struct runtime_target *target, struct jvm *out, struct error *error);

/* An unsigned value of 1 to 8 bytes at `base + offset`. It is 0 if it cannot be read, if `base` is
 * 0 or if either is JVM_ABSENT, so that a chain of pointers needs only one check, at its end. */
uint64_t jvm_read(const struct jvm *jvm, uint64_t base, uint64_t offset, size_t size_bytes);

static inline uint64_t jvm_pointer(const struct jvm *jvm, uint64_t base, uint64_t offset)
{
    return jvm_read(jvm, base, offset, sizeof(uint64_t));
}

/* A copy of the bytes from `start` to `end`, or NULL if they are unreadable or implausibly many. */
GBytes *jvm_copy(const struct jvm *jvm, uint64_t start, uint64_t end);

/* The text of a Symbol as valid UTF-8, for g_free(), or NULL. */
char *jvm_symbol(const struct jvm *jvm, uint64_t symbol);

/* The same for the Symbol in a slot of a constant pool. */
char *jvm_pool_symbol(const struct jvm *jvm, uint64_t pool, uint64_t index);
