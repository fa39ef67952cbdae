/* A queue of records that have been copied out of a ring. It takes no lock itself. */
#pragma once

#include <glib.h>
#include <stddef.h>

#define SPOOL_CHUNK_BYTES (32 << 10)

/* Records that one thread has taken from a spool. Free it with g_free(). */
struct spool_chunk;

/* All zero is empty. */
struct spool {
    GQueue chunks;
    size_t bytes; /* of their memory */
};

void spool_clear(struct spool *spool);
void spool_add(struct spool *spool, const void *record, size_t size_bytes);

/* Removes the oldest records. Returns NULL if there are none. */
struct spool_chunk *spool_take(struct spool *spool);

/* Returns each record once, aligned to 8 bytes, and then NULL. `chunk` may be NULL. */
const void *spool_chunk_next(struct spool_chunk *chunk, size_t *size_bytes);
