/* Keeps a round's stacks as records for the resolver, those that are alike as one. */
#include "collect/inspect/task_sampler.h"

#include <math.h>
#include <xxhash.h>

#include "base/clock.h"
#include "collect/stacks/address_space.h"

#define LOSS_MOVED "tasks_moved"
#define LOSS_STALE "stale_tasks"
#define FRESH_NS (10 * NS_PER_SECOND)
/* What has not been spent by then cannot be made up for. */
#define MAX_SAVING_NS (2 * NS_PER_SECOND)

enum {
    /* The rest after a round must not depend on what that round saw, or dear moments would count
     * for longer. So a round is charged the mean of about this many. */
    COST_SMOOTHING = 8,
    MAX_HELD_WORDS = 1 << 16,
};

/* The header's time is the start of the span that the record stands for. */
struct parked_record {
    struct record_header header;
    const struct task_reader *reader;
    uint64_t duration_ns;
    uint64_t count; /* of samples; 0 when it is sent again */
    double tasks;
    struct raw_stack raw;
    uint64_t words[];
};

struct task_sampler {
    struct task_round round;
    struct task_sampling *sampling;
    struct process *process;
    const struct process_memory *memory;
    const struct task_reader *reader;
    void *state;
    GHashTable *held; /* struct parked_record */
    size_t held_words;
    uint64_t read_ns;
    uint64_t submitted_ns;
    uint64_t credited_ns;
    double credit_ns;
    double cost_ns; /* of a round */
};

static size_t stack_bytes(const struct parked_record *record)
{
    return sizeof(record->raw) + record->raw.word_count * sizeof(*record->words);
}

static guint hash_record(const void *key)
{
    const struct parked_record *record = key;

    return XXH3_64bits(record->words, record->raw.word_count * sizeof(*record->words));
}

static gboolean records_equal(const void *left_key, const void *right_key)
{
    const struct parked_record *left = left_key;
    const struct parked_record *right = right_key;

    return stack_bytes(left) == stack_bytes(right) &&
           !memcmp((const char *)left + offsetof(struct parked_record, raw),
                   (const char *)right + offsetof(struct parked_record, raw), stack_bytes(left));
}

static void add_stack(struct task_round *round, enum walk_result result, bool has_labels)
{
    struct task_sampler *sampler = (struct task_sampler *)round;
    const struct walk *walk = round->walk;
    /* Past the bound, a stack keeps its weight and no frames. */
    bool fits = sampler->held_words + walk->word_count <= MAX_HELD_WORDS;
    size_t count = fits ? walk->word_count : 0;
    g_autofree struct parked_record *record = g_malloc(sizeof(*record) + 8 * count);

    *record = (struct parked_record){
        .header.type = RECORD_TASK,
        .reader = sampler->reader,
        .raw = {.word_count = count,
                .result = fits ? result : WALK_TRUNCATED,
                .flags = fits && has_labels ? RAW_STACK_HAS_LABELS : 0},
    };
    memcpy(record->words, walk->words, 8 * count);

    struct parked_record *known = g_hash_table_lookup(sampler->held, record);

    if (!known) {
        known = g_steal_pointer(&record);
        g_hash_table_add(sampler->held, known);
        sampler->held_words += count;
    }
    known->count++;
    known->tasks += round->weight;
    /* Only a stack of native frames has labels, and those take a word each. */
    round->last_stack = XXH3_64bits(
        walk->words, sizeof(uint64_t) * (has_labels ? walk->frame_count : walk->word_count));
    sampler->sampling->samples++;
}

struct task_sampler *task_sampler_new(struct task_sampling *sampling, struct process *process,
                                      const struct process_memory *memory,
                                      const struct task_reader *reader, void *state)
{
    struct task_sampler *sampler = g_new(struct task_sampler, 1);
    uint64_t now_ns = timebase_now(sampling->timebase);

    *sampler = (struct task_sampler){
        .sampling = sampling,
        .process = process,
        .memory = memory,
        .reader = reader,
        .state = state,
        .held = g_hash_table_new_full(hash_record, records_equal, g_free, NULL),
        .submitted_ns = now_ns,
        .credited_ns = now_ns,
    };
    return sampler;
}

void task_sampler_free(struct task_sampler *sampler)
{
    sampler->reader->close(sampler->state);
    g_hash_table_unref(sampler->held);
    g_free(sampler);
}

static void publish_plan(const struct task_sampler *sampler, uint64_t now_ns)
{
    struct address_space *space =
        resolver_address_space(sampler->sampling->resolver, sampler->process);

    space->attachments.revision++;
    address_space_publish(space, now_ns);
}

static bool has_ended(const struct task_sampler *sampler)
{
    char byte;

    return process_memory_read(sampler->memory, 0, &byte, 1) == -ESRCH;
}

/* If the tasks cannot be listed, the whole round counts as lost. */
static void run_round(struct task_sampler *sampler, uint64_t now_ns)
{
    struct task_sampling *sampling = sampler->sampling;
    struct walk_source source = {.memory = sampler->memory};
    g_autofree struct walk *walk = g_malloc(sizeof(*walk));
    struct task_round *round = &sampler->round;

    memset(walk, 0, offsetof(struct walk, words));
    walk->source = &source;
    *round = (struct task_round){sampling->tasks_per_round,
                                 sampling->random,
                                 sampling->wants_labels,
                                 walk,
                                 add_stack,
                                 .weight = 1,
                                 .scale = 1};
    g_hash_table_remove_all(sampler->held);
    sampler->held_words = 0;
    sampler->read_ns = now_ns;
    if (sampler->reader->sample(sampler->state, round) < 0 && !has_ended(sampler))
        round->moved = round->wanted;
    round->walk = NULL;
    sampling->moved += round->moved;
    store_writer_loss(sampling->writer, timebase_time(sampling->timebase, now_ns), LOSS_MOVED,
                      round->moved);
    if (round->changed_plan)
        publish_plan(sampler, now_ns);
}

void task_sampler_read(struct task_sampler *sampler, uint64_t now_ns, double cpu_share)
{
    sampler->credit_ns =
        MIN(sampler->credit_ns + cpu_share * (double)(now_ns - sampler->credited_ns),
            cpu_share * MAX_SAVING_NS);
    sampler->credited_ns = now_ns;
    if (sampler->credit_ns < 0)
        return;

    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    run_round(sampler, now_ns);

    double spent_ns = (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);

    sampler->cost_ns += (spent_ns - sampler->cost_ns) / (sampler->cost_ns > 0 ? COST_SMOOTHING : 1);
    sampler->credit_ns -= sampler->cost_ns;
    sampler->sampling->spent_ns += (uint64_t)spent_ns;
}

void task_sampler_submit(struct task_sampler *sampler, uint64_t now_ns)
{
    GHashTableIter iterator;
    void *key;

    if (!sampler->round.add || now_ns <= sampler->submitted_ns)
        return;
    if (now_ns > sampler->read_ns + FRESH_NS)
        store_writer_loss(sampler->sampling->writer,
                          timebase_time(sampler->sampling->timebase, now_ns), LOSS_STALE, 1);
    g_hash_table_iter_init(&iterator, sampler->held);
    while (g_hash_table_iter_next(&iterator, &key, NULL)) {
        struct parked_record *record = key;

        if (record->count)
            record->tasks *= sampler->round.scale;
        record->header.time_ns = sampler->submitted_ns;
        record->duration_ns = now_ns - sampler->submitted_ns;
        resolver_submit(sampler->sampling->resolver, sampler->process, record->header.time_ns,
                        record, offsetof(struct parked_record, raw),
                        offsetof(struct parked_record, raw) + stack_bytes(record));
        record->count = 0;
    }
    sampler->submitted_ns = now_ns;
}

void task_sampling_store(const struct task_sampling *sampling,
                         const struct resolved_stack *resolved, const struct label_set *labels)
{
    const struct parked_record *record = resolved->header;
    g_autofree const struct frame **frames =
        g_memdup2(resolved->frames, resolved->frame_count * sizeof(void *));
    struct task_stack stack = {frames, resolved->frame_count};

    if (!record->reader->describe(&stack))
        return;
    store_writer_sample(
        sampling->writer,
        &(struct store_sample){
            .thread = {process_registry_add(sampling->registry, resolved->process), 0,
                       record->reader->name},
            .stack = {stack.frames, stack.count},
            .kind = KIND_TASKS,
            .time_ns = timebase_time(sampling->timebase, record->header.time_ns),
            .duration_ns = (int64_t)record->duration_ns,
            .count = record->count,
            .amount = store_round_wait(llround(record->tasks * (double)record->duration_ns)),
            .state = STATE_SLEEPING,
            .reason = stack.reason,
            .labels = labels,
        });
}
