/* In a chunk, each record follows a word that holds its size. */
#include "collect/kernel/spool.h"

#include <stdint.h>
#include <string.h>

struct spool_chunk {
    size_t capacity; /* in words, as are the next two */
    size_t written;
    size_t read;
    uint64_t words[];
};

static size_t words_for(size_t size_bytes)
{
    return 1 + (size_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

void spool_clear(struct spool *spool)
{
    g_queue_clear_full(&spool->chunks, g_free);
    spool->bytes = 0;
}

void spool_add(struct spool *spool, const void *record, size_t size_bytes)
{
    struct spool_chunk *chunk = g_queue_peek_tail(&spool->chunks);
    size_t words = words_for(size_bytes);

    if (!chunk || chunk->written + words > chunk->capacity) {
        size_t capacity = MAX(words, SPOOL_CHUNK_BYTES / sizeof(uint64_t));

        chunk = g_malloc(sizeof(*chunk) + capacity * sizeof(uint64_t));
        *chunk = (struct spool_chunk){.capacity = capacity};
        spool->bytes += capacity * sizeof(uint64_t);
        g_queue_push_tail(&spool->chunks, chunk);
    }
    chunk->words[chunk->written] = size_bytes;
    memcpy(&chunk->words[chunk->written + 1], record, size_bytes);
    chunk->written += words;
}

struct spool_chunk *spool_take(struct spool *spool)
{
    struct spool_chunk *chunk = g_queue_pop_head(&spool->chunks);

    if (chunk)
        spool->bytes -= chunk->capacity * sizeof(uint64_t);
    return chunk;
}

const void *spool_chunk_next(struct spool_chunk *chunk, size_t *size_bytes)
{
    if (!chunk || chunk->read == chunk->written)
        return NULL;

    const uint64_t *size_word = &chunk->words[chunk->read];

    *size_bytes = *size_word;
    chunk->read += words_for(*size_bytes);
    return size_word + 1;
}
