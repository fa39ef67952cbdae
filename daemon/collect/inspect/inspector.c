/* Decides when. A process is inspected once it has outlived its first moments, and again at growing
 * intervals for as long as it is sampled, since it may load a library or an SDK later. Rounds of
 * tasks come at random times, so that they keep step with nothing in the program. */
#include "collect/inspect/inspector.h"

#include <bpf/libbpf.h>
#include <xxhash.h>

#include "collect/inspect/inspection.h"
#include "collect/inspect/label_words.h"
#include "process/image.h"
#include "store/write/label_interner.h"

#define MIN_AGE_NS (250 * NS_PER_MS)
#define MIN_INTERVAL_NS (500 * NS_PER_MS)
#define MAX_INTERVAL_NS NS_PER_MINUTE
#define FILE_RETRY_NS (50 * NS_PER_MS)
#define MAX_FILE_WAIT_NS (30 * NS_PER_SECOND)
#define SWEEP_INTERVAL_NS (5 * NS_PER_SECOND)
/* After its end, a process's last stacks may still wait for names, and then need its context. */
#define LINGER_NS (5 * NS_PER_SECOND)
/* At the usual rate: the share of one CPU that the tasks of one process may take. */
#define PROCESS_CPU_SHARE 0.0008
/* Of --cpu-budget, for those of all processes. */
#define BUDGET_SHARE 0.1

enum {
    USUAL_HZ = 99,
    MAX_LISTED = 256,
    KNOWN_LABEL_SETS = 128,
};

/* Most samples have the labels of a recent one. */
struct parsed_labels {
    uint64_t key; /* a hash of the words, and of all else that the set was made from */
    struct label_set *set;
    bool is_partial;
};

struct inspected {
    struct inspection inspection;
    struct thread_key thread; /* one of its threads that was in scope */
    uint64_t first_ns;        /* when it was first noticed */
    uint64_t due_ns;
    uint64_t searching_since_ns; /* 0 unless it waits for a file */
    bool is_queued;
    bool has_tasks;
};

struct inspector {
    struct inspector_options options;
    struct inspecting shared;
    GHashTable *by_process;
    GPtrArray *queue;      /* those that were sampled since their last inspection */
    GPtrArray *with_tasks; /* those that have a sampler */
    sd_event_source *timer;
    uint64_t round_ns;      /* the mean time between rounds */
    uint64_t next_round_ns; /* 0 if none is planned */
    uint64_t swept_ns;
    double process_share; /* of one CPU */
    double total_share;
    struct parsed_labels known[KNOWN_LABEL_SETS];
};

static bool has_ended(const struct inspected *entry)
{
    const struct process *process = entry->inspection.process;

    return process->exited_ns || !process->image || process->image->ended_ns;
}

static void release(struct inspector *inspector, struct inspected *entry)
{
    if (entry->is_queued)
        g_ptr_array_remove_fast(inspector->queue, entry);
    if (entry->has_tasks)
        g_ptr_array_remove_fast(inspector->with_tasks, entry);
    inspection_clear(&entry->inspection, &inspector->shared);
}

static gboolean release_any(void *process, void *entry, void *inspector)
{
    release(inspector, entry);
    return TRUE;
}

static gboolean release_ended(void *key, void *entry, void *data)
{
    const struct inspector *inspector = data;
    const struct process *process = key;

    return has_ended(entry) && process->exited_ns + LINGER_NS < inspector->swept_ns &&
           release_any(key, entry, data);
}

/* Returns whether it stays in the queue. */
static bool inspect(struct inspector *inspector, struct inspected *entry, uint64_t now_ns)
{
    struct inspection *inspection = &entry->inspection;

    if (has_ended(entry))
        return false;
    if (now_ns < entry->due_ns)
        return true;
    if (!entry->searching_since_ns) {
        entry->searching_since_ns = now_ns;
        inspection_read_context(inspection, &inspector->shared);
    }

    bool is_done = inspection_search(inspection, &inspector->shared) ||
                   now_ns > entry->searching_since_ns + MAX_FILE_WAIT_NS;

    for (size_t i = 0; i < TASK_READERS && !entry->has_tasks; i++) {
        entry->has_tasks = inspection->tasks[i].sampler;
        if (entry->has_tasks)
            g_ptr_array_add(inspector->with_tasks, entry);
    }
    if (is_done) {
        entry->searching_since_ns = 0;
        entry->due_ns =
            now_ns + CLAMP(now_ns - entry->first_ns, (uint64_t)MIN_INTERVAL_NS, MAX_INTERVAL_NS);
    }
    return !is_done;
}

/* Returns when to go on without waiting for a drain, or UINT64_MAX. */
static uint64_t inspect_queue(struct inspector *inspector, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;

    for (guint i = inspector->queue->len; i-- > 0;) {
        struct inspected *entry = inspector->queue->pdata[i];

        entry->is_queued = inspect(inspector, entry, now_ns);
        if (!entry->is_queued)
            g_ptr_array_remove_index_fast(inspector->queue, i);
        else if (entry->searching_since_ns)
            next_ns = now_ns + FILE_RETRY_NS;
    }
    return next_ns;
}

/* Visits each sampler. A process that has left the scope is forgotten. */
static void run_samplers(struct inspector *inspector, uint64_t now_ns, bool with_round)
{
    double share =
        MIN(inspector->process_share, inspector->total_share / MAX(inspector->with_tasks->len, 1));

    for (guint i = inspector->with_tasks->len; i-- > 0;) {
        struct inspected *entry = inspector->with_tasks->pdata[i];
        struct process *process = entry->inspection.process;

        if (has_ended(entry)) {
            entry->has_tasks = false;
            g_ptr_array_remove_index_fast(inspector->with_tasks, i);
            continue;
        }
        if (!thread_table_find_live(inspector->options.threads, &entry->thread)) {
            release(inspector, entry);
            g_hash_table_remove(inspector->by_process, process);
            continue;
        }
        for (size_t reader = 0; reader < TASK_READERS; reader++) {
            struct task_sampler *sampler = entry->inspection.tasks[reader].sampler;

            if (sampler && with_round)
                task_sampler_read(sampler, now_ns, share);
            if (sampler)
                task_sampler_submit(sampler, now_ns);
        }
    }
}

void inspector_advance(struct inspector *inspector)
{
    if (!inspector)
        return;

    uint64_t now_ns = timebase_now(inspector->options.timebase);

    if (now_ns >= inspector->swept_ns + SWEEP_INTERVAL_NS) {
        inspector->swept_ns = now_ns;
        g_hash_table_foreach_remove(inspector->by_process, release_ended, inspector);
    }
    inspector->shared.label_map_fd = bpf_map__fd(inspector->options.label_sources);

    uint64_t next_ns = inspect_queue(inspector, now_ns);

    if (inspector->with_tasks->len && !inspector->next_round_ns)
        inspector->next_round_ns =
            now_ns + (uint64_t)((double)inspector->round_ns *
                                g_rand_double_range(inspector->shared.sampling.random, 0.5, 1.5));
    next_ns = MIN(next_ns, inspector->next_round_ns ?: UINT64_MAX);
    sd_event_source_set_time(inspector->timer, next_ns / NS_PER_US + 1);
    sd_event_source_set_enabled(inspector->timer,
                                next_ns == UINT64_MAX ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source, uint64_t due_us, void *data)
{
    struct inspector *inspector = data;
    uint64_t now_ns = timebase_now(inspector->options.timebase);

    if (inspector->next_round_ns && now_ns >= inspector->next_round_ns) {
        inspector->next_round_ns = 0;
        run_samplers(inspector, now_ns, true);
    }
    inspector_advance(inspector);
    return 0;
}

void inspector_flush(struct inspector *inspector, uint64_t time_ns)
{
    if (inspector)
        run_samplers(inspector, time_ns, false);
}

/* A process's tasks are sampled as often as a CPU is. */
struct inspector *inspector_new(const struct inspector_options *options)
{
    const struct collector_options *settings = options->collector;

    if (!(~settings->disabled & (PART_TASKS | PART_LABELS)))
        return NULL;

    struct inspector *inspector = g_new(struct inspector, 1);
    uint64_t round_ns = NS_PER_SECOND * USUAL_HZ / MAX(settings->hz, USUAL_HZ);
    double budget = settings->cpu_budget_percent / 100 * g_get_num_processors();

    *inspector = (struct inspector){
        .options = *options,
        .shared = {{options->resolver, options->writer, options->timebase, options->registry,
                    g_rand_new(), MIN(settings->hz, USUAL_HZ), !(settings->disabled & PART_LABELS)},
                   .label_map_fd = -1,
                   .wants_tasks = !(settings->disabled & PART_TASKS)},
        .by_process = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .queue = g_ptr_array_new(),
        .with_tasks = g_ptr_array_new(),
        .round_ns = round_ns,
        .process_share = PROCESS_CPU_SHARE * settings->hz / USUAL_HZ,
        .total_share = budget > 0 ? BUDGET_SHARE * budget : 1,
    };
    sd_event_add_time(options->event, &inspector->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000,
                      on_timer, inspector);
    return inspector;
}

void inspector_stop(struct inspector *inspector)
{
    if (!inspector)
        return;
    g_hash_table_foreach_remove(inspector->by_process, release_any, inspector);
    inspector->next_round_ns = 0;
    sd_event_source_set_enabled(inspector->timer, SD_EVENT_OFF);
}

void inspector_free(struct inspector *inspector)
{
    if (!inspector)
        return;
    inspector_stop(inspector);
    sd_event_source_disable_unref(inspector->timer);
    g_hash_table_unref(inspector->by_process);
    g_ptr_array_unref(inspector->queue);
    g_ptr_array_unref(inspector->with_tasks);
    for (size_t i = 0; i < KNOWN_LABEL_SETS; i++)
        g_free(inspector->known[i].set);
    g_rand_free(inspector->shared.sampling.random);
    g_free(inspector);
}

/* A long wait is stored once, so an older process's context is read before its first sample is. */
static struct inspected *add_process(struct inspector *inspector, struct process *process)
{
    struct inspected *entry = g_new(struct inspected, 1);
    uint64_t now_ns = timebase_now(inspector->options.timebase);

    *entry = (struct inspected){
        {process_ref(process)}, .first_ns = now_ns, .due_ns = process->started_ns + MIN_AGE_NS};
    g_hash_table_insert(inspector->by_process, process, entry);
    if (now_ns >= entry->due_ns && !has_ended(entry)) {
        entry->searching_since_ns = now_ns;
        inspection_read_context(&entry->inspection, &inspector->shared);
    }
    return entry;
}

static const struct label_set *read_labels(struct inspector *inspector, struct inspected *entry,
                                           const struct resolved_stack *stack)
{
    struct process_context none = {0};
    struct process_context *context = entry ? &entry->inspection.context : &none;

    if (!stack->label_word_count && !context->resource)
        return NULL;

    /* The address of an absent text, and the index of an unknown key, mean little for long. */
    const uint64_t origin[] = {stack->process->key.pid, stack->process->key.start_ns,
                               context->published_ns, stack->time_ns / SWEEP_INTERVAL_NS};
    uint64_t key = XXH3_64bits_withSeed(stack->label_words, 8 * stack->label_word_count,
                                        XXH3_64bits(origin, sizeof(origin)));
    struct parsed_labels *known = &inspector->known[key % KNOWN_LABEL_SETS];

    if (known->key != key) {
        g_free(known->set);
        known->key = key;
        known->set = label_words_read(stack->label_words, stack->label_word_count, context,
                                      entry ? entry->inspection.memory : NULL, &known->is_partial);
    }
    store_writer_loss(inspector->options.writer,
                      timebase_time(inspector->options.timebase, stack->time_ns),
                      LOSS_LABELS_CAPPED, known->is_partial);
    return known->set;
}

const struct label_set *inspector_notice(struct inspector *inspector,
                                         const struct resolved_stack *stack)
{
    struct process *process = stack->process;

    if (!inspector || !*process->exe)
        return NULL;

    struct inspected *entry = g_hash_table_lookup(inspector->by_process, process);

    if (!entry && !process->exited_ns)
        entry = add_process(inspector, process);
    if (entry && !entry->is_queued) {
        entry->thread = ((const struct record_header *)stack->header)->thread;
        entry->is_queued = true;
        g_ptr_array_add(inspector->queue, entry);
    }
    return read_labels(inspector, entry, stack);
}

void inspector_store_task(struct inspector *inspector, const struct resolved_stack *stack)
{
    if (!inspector)
        return;

    const struct label_set *labels =
        read_labels(inspector, g_hash_table_lookup(inspector->by_process, stack->process), stack);

    task_sampling_store(&inspector->shared.sampling, stack, labels);
}

static void report_process(void *process, void *entry, void *list)
{
    if (!has_ended(entry) && json_array_size(list) < MAX_LISTED)
        inspection_report(&((struct inspected *)entry)->inspection, list);
}

json_t *inspector_describe(const struct inspector *inspector)
{
    const struct task_sampling *sampling =
        inspector ? &inspector->shared.sampling : &(struct task_sampling){0};
    json_t *list = json_array();

    if (inspector)
        g_hash_table_foreach(inspector->by_process, report_process, list);
    return json_pack("{sI sI sI so}", "samples", (json_int_t)sampling->samples, "moved",
                     (json_int_t)sampling->moved, "cpu_ns", (json_int_t)sampling->spent_ns,
                     "processes", list);
}
