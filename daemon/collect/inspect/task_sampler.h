/* Samples the parked tasks of one process.
 *
 * A round draws some of them, and stands for them all until the next round. So a process whose
 * rounds are dear only has fewer, and its totals stay right. */
#pragma once

#include "collect/common/process_registry.h"
#include "collect/stacks/resolver.h"
#include "runtime/common/tasks.h"

struct task_sampler;

/* What all samplers share. */
struct task_sampling {
    struct resolver *resolver;
    struct store_writer *writer;
    const struct timebase *timebase;
    struct process_registry *registry;
    GRand *random;
    unsigned tasks_per_round;
    bool wants_labels;
    uint64_t samples; /* so far, like these two */
    uint64_t moved;
    uint64_t spent_ns;
};

/* Takes over `state`. The other arguments must outlive the sampler. */
struct task_sampler *task_sampler_new(struct task_sampling *sampling, struct process *process,
                                      const struct process_memory *memory,
                                      const struct task_reader *reader, void *state);
void task_sampler_free(struct task_sampler *sampler);

/* Has a round, if the sampler has used no more than `cpu_share` of its time so far. */
void task_sampler_read(struct task_sampler *sampler, uint64_t now_ns, double cpu_share);

/* Sends the last round's stacks to the resolver, as RECORD_TASK, for the time since the last call.
 */
void task_sampler_submit(struct task_sampler *sampler, uint64_t now_ns);

/* Stores such a stack when it comes back. */
void task_sampling_store(const struct task_sampling *sampling, const struct resolved_stack *stack,
                         const struct label_set *labels);
