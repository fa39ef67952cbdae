/* Stores each type of sample record. */
#include "collect/samples.h"

#include "collect/threads/reasons.h"
#include "collect/wait_samples.h"

static void store_cpu(const struct samples *samples, const struct sample *sample)
{
    store_writer_sample(samples->writer, &(struct store_sample){
                                             .thread = sample->stored,
                                             .stack = sample->stack,
                                             .kind = KIND_CPU,
                                             .time_ns = timebase_time(
                                                 samples->timebase, sample->record->header.time_ns),
                                             .count = 1,
                                             .amount = sample->record->period_ns,
                                             .labels = sample->labels,
                                         });
}

static struct store_sample describe_memory(const struct samples *samples,
                                           const struct sample *sample)
{
    return (struct store_sample){
        .thread = sample->stored,
        .stack = sample->stack,
        .kind = KIND_FAULTS,
        .time_ns = timebase_time(samples->timebase, sample->record->header.time_ns),
        .count = sample->record->memory.fault_count,
        .amount = sample->record->memory.weight_bytes,
    };
}

static void store_fault(const struct samples *samples, const struct sample *sample)
{
    struct store_sample fault = describe_memory(samples, sample);

    store_writer_sample(samples->writer, &fault);
    memory_watcher_note_fault(samples->memory, sample->resolved->process, &fault,
                              sample->record->memory.page);
}

static void store_alloc(const struct samples *samples, const struct sample *sample)
{
    allocs_store(samples->allocs, sample->resolved, describe_memory(samples, sample));
}

void samples_store(const struct samples *samples, const struct resolved_stack *stack)
{
    static void (*const storers[RECORD_TYPES])(const struct samples *, const struct sample *) = {
        [RECORD_CPU] = store_cpu,
        [RECORD_WAIT] = wait_samples_store_ended,
        [RECORD_WAITING] = wait_samples_store_waiting,
        [RECORD_FAULT] = store_fault,
        [RECORD_ALLOC] = store_alloc,
    };
    struct sample sample = {stack, stack->header, .stack = {stack->frames, stack->frame_count},
                            .was_hurried = stack->was_hurried};
    enum record_type type = sample.record->header.type;
    struct thread_name name;

    if (type != RECORD_CPU)
        sample.stack = reasons_trim(sample.stack);
    if (type == RECORD_WAKER) {
        wait_samples_store_waker(samples, stack, sample.stack);
        return;
    }
    sample.thread =
        thread_table_get(samples->threads, stack->process, &sample.record->header, &name);
    sample.stored = sample.thread->stored;
    sample.stored.name = name.text;
    sample.labels = inspector_notice(samples->inspector, stack);
    storers[type](samples, &sample);
    allocs_notice(samples->allocs, stack->process);
}
