/* Makes a job independent of the ring. While a large file is read, every sample of its process
 * waits with a copy of its stack, and those compress to a fraction. */
#include <zstd.h>

#include "collect/resolver_job.h"

enum {
    FAST_LEVEL = 1
};

static void pack_copy(struct job *job)
{
    size_t capacity = ZSTD_compressBound(job->raw.copy_bytes);
    g_autofree uint8_t *room = g_malloc(capacity);
    size_t size_bytes = ZSTD_compress(room, capacity, job->record + job->copy_offset,
                                      job->raw.copy_bytes, FAST_LEVEL);

    job->packed_copy = g_bytes_new(room, ZSTD_isError(size_bytes) ? 0 : size_bytes);
}

struct job *job_keep(const struct job *borrowed)
{
    struct job *job = g_memdup2(borrowed, sizeof(*borrowed));

    if (job->raw.result == WALK_MISS)
        pack_copy(job);
    job->record_bytes = job->copy_offset;
    job->record = g_memdup2(borrowed->record, job->record_bytes);
    return job;
}

void job_free(struct job *job)
{
    job_clear(job);
    g_free((void *)job->record);
    g_free(job);
}

size_t job_bytes(const struct job *job)
{
    return sizeof(*job) + job->record_bytes + sizeof(struct job_item) * job->items->len +
           (job->packed_copy ? g_bytes_get_size(job->packed_copy) : 0);
}

GBytes *job_stack_copy(const struct job *job)
{
    if (!job->packed_copy)
        return g_bytes_new_static(job->record + job->copy_offset, job->raw.copy_bytes);

    uint8_t *copy = g_malloc(job->raw.copy_bytes);
    size_t size_bytes =
        ZSTD_decompress(copy, job->raw.copy_bytes, g_bytes_get_data(job->packed_copy, NULL),
                        g_bytes_get_size(job->packed_copy));

    return g_bytes_new_take(copy, ZSTD_isError(size_bytes) ? 0 : size_bytes);
}
