/* Copies a job out of the ring so that it can wait. While a large file is read, every sample of its
 * process waits with a copy of its stack, so the copies are compressed. */
#include "base/compress.h"
#include "collect/stacks/resolver_job.h"

enum {
    KEPT_READ_BYTES = 96
};

struct resolver_job *job_keep(const struct resolver_job *borrowed)
{
    struct resolver_job *job = g_memdup2(borrowed, sizeof(*borrowed));

    if (job->raw.result == WALK_MISS)
        job->packed_copy = compress_bytes(job->record + job->copy_offset, job->raw.copy_bytes);
    job->record_bytes = job->copy_offset;
    job->record = g_memdup2(borrowed->record, job->record_bytes);
    return job;
}

void job_free(struct resolver_job *job)
{
    job_clear(job);
    g_free((void *)job->record);
    g_free(job);
}

size_t job_bytes(const struct resolver_job *job)
{
    return sizeof(*job) + job->record_bytes + sizeof(struct job_item) * job->items->len +
           (job->reads ? (size_t)KEPT_READ_BYTES * g_hash_table_size(job->reads) : 0) +
           (job->packed_copy ? g_bytes_get_size(job->packed_copy) : 0);
}

GBytes *job_stack_copy(const struct resolver_job *job)
{
    if (!job->packed_copy)
        return g_bytes_new_static(job->record + job->copy_offset, job->raw.copy_bytes);
    return decompress_bytes(job->packed_copy);
}
