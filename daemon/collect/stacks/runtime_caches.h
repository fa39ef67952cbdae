/* Keeps the caches of names of all processes' runtimes under one bound. `spaces` has address spaces
 * as its values. */
#pragma once

#include <glib.h>

enum {
    RUNTIME_CACHES_MAX_BYTES = 24 << 20
};

size_t runtime_caches_bytes(GHashTable *spaces);

/* Past the bound, empties the largest caches. What is still in use is then read again. */
void runtime_caches_trim(GHashTable *spaces);
