/* The blobs of a JVM's code cache: compiled methods, which HotSpot calls nmethods, and stubs. */
#pragma once

#include "runtime/hotspot/jvm.h"
#include "runtime/hotspot/streams.h"

struct code_blob {
    uint64_t address;
    uint64_t code_start;
    uint64_t code_end;
    uint64_t name; /* the address of its text */
    uint32_t compile_id;
    bool is_nmethod;
};

/* Calls `visit` for each blob in use. It stops short in a heap that changes under it. */
void code_cache_visit(const struct jvm *jvm, void (*visit)(const struct code_blob *, void *data),
                      void *data);

struct nmethod {
    uint64_t address;
    uint64_t method;   /* the one that was compiled */
    uint64_t metadata; /* an array that holds the inlined ones */
    uint32_t compile_id;
    uint8_t level; /* 0 for a native method's wrapper, 1 to 3 for C1, 4 for C2 */
    struct scope_table table;
    GArray *slow_paths; /* NULL unless it calls allocation probes that `table` leaves out */
};

/* Returns false unless that compilation is at `address` all through the read. */
bool nmethod_read(const struct jvm *jvm, uint64_t address, uint32_t compile_id,
                  struct nmethod *out);
void nmethod_clear(struct nmethod *nmethod);

/* Whether the nmethod is still in the code cache. If so, its methods' classes are still loaded. */
bool nmethod_is_alive(const struct jvm *jvm, const struct nmethod *nmethod);

/* The Method of a scope's `method_index`, or the compiled one for 0. */
uint64_t nmethod_method(const struct jvm *jvm, const struct nmethod *nmethod, uint32_t index);
