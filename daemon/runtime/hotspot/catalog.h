/* A cache of what has been read of a JVM's code, so that it is read once and still has its names
 * after the JVM has freed it. The JVM reuses addresses, so each key also holds a fingerprint or a
 * compile ID. */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/method.h"

struct catalog;

struct catalog *catalog_new(const struct jvm *jvm);
void catalog_free(struct catalog *catalog);

/* Pointers that the catalog returned are valid until one of these calls. The first empties it only
 * if it is over its limit. */
void catalog_trim(struct catalog *catalog);
void catalog_forget(struct catalog *catalog);

size_t catalog_bytes(const struct catalog *catalog);

/* Notes that a sample of `time_ns` is known to have held the method or the compilation that has
 * this address and this fingerprint or ID. */
void catalog_note_use(struct catalog *catalog, uint64_t address, uint32_t cookie, uint64_t time_ns);

/* Whether such a sample was taken by `time_ns`. */
bool catalog_was_used(const struct catalog *catalog, uint64_t address, uint32_t cookie,
                      uint64_t time_ns);

/* A `fingerprint` of 0 accepts whichever method is there now. Returns NULL for one that has gone.
 */
const struct java_method *catalog_method(struct catalog *catalog, uint64_t address,
                                         uint32_t fingerprint);

/* Returns NULL if that compilation has gone. */
const struct nmethod *catalog_nmethod(struct catalog *catalog, uint64_t address,
                                      uint32_t compile_id);

/* `index` is as for nmethod_method(). Returns NULL for a method that has gone. */
const struct java_method *catalog_nmethod_method(struct catalog *catalog,
                                                 const struct nmethod *nmethod, uint32_t index);

/* A routine such as jbyte_disjoint_arraycopy, of the many in one blob. */
struct stub_routine {
    uint64_t start;
    uint64_t end;
    char name[64];
};

/* An array of struct stub_routine in rising order, valid until the next call. It is empty if
 * libjvm.so has no symbol table. */
const GArray *catalog_stub_routines(struct catalog *catalog);

/* The routine that holds `pc`, else the text at `blob_name`, else NULL. */
const char *catalog_stub_name(struct catalog *catalog, uint64_t blob_name, uint64_t pc);

typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)
