/* Makes the key under which a stack's frames are remembered. */
#include <xxhash.h>

#include "collect/stacks/resolver_job.h"

/* A tick can land on any instruction, but most of a function's have the same frames. So the
 * innermost address counts only by its frames, which the symbolizer keeps once for all that share
 * them. Any other word counts as it is. */
static uint64_t leaf_key(const struct resolver_job *job, uint64_t word)
{
    const struct mapping *mapping = image_find(job->space->image, word, job->time_ns);
    const struct module *module = mapping ? address_space_module(job->space, mapping) : NULL;
    const struct frame_chain *chain =
        module && module->table ? symbol_file_name(module->file, word - module->bias) : NULL;

    return chain && chain->function_end ? ~(uintptr_t)chain : word;
}

static bool predates_a_replaced_mapping(const struct resolver_job *job)
{
    const GArray *retired = job->space->image->retired;

    return retired->len &&
           job->time_ns <= g_array_index(retired, struct mapping, retired->len - 1).until_ns;
}

uint64_t job_repeat_key(const struct resolver_job *job)
{
    const struct address_space *space = job->space;
    const struct raw_stack *raw = &job->raw;
    const uint64_t *first = job_kernel_frames(job);
    const uint64_t *leaf = job_words(job) + raw->interpreter_frame_count;
    const uint64_t *end = job_words(job) + raw->word_count;

    if (raw->result == WALK_MISS || predates_a_replaced_mapping(job))
        return 0;

    const uint64_t context[] = {
        space->process->key.start_ns,
        (uint64_t)space->process->key.pid << 32 | space->process->key.exec_count,
        (uint64_t)space->image->revision << 32 | space->attachments.revision,
        (uint64_t)raw->generation << 32 | raw->result << 24 |
            (raw->flags & ~RAW_STACK_HAS_LABELS) << 16 | raw->kernel_count,
        XXH3_64bits(first, (leaf - first) * sizeof(*first)),
        leaf < end ? leaf_key(job, *leaf) : 0,
        leaf < end ? XXH3_64bits(leaf + 1, (end - leaf - 1) * sizeof(*leaf)) : 0,
    };

    return XXH3_64bits(context, sizeof(context));
}
