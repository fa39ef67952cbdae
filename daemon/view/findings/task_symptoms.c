/* Makes and merges the evidence, and reads the time that tasks waited for locks. */
#include "view/findings/task_symptoms.h"

#include "profile/own_code.h"
#include "view/common/stack_cache.h"

/* Tasks also wait on semaphores for a condition or for each other, which is no contention. */
static const char *const lock_takers[] = {
    "sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock", "Lock.acquire", NULL,
};

struct lock_reading {
    struct task_symptoms *symptoms;
    struct store_reader *reader;
    struct stack_cache *stacks;
    GHashTable *takers; /* the function that takes a lock, or NULL, by stack */
    GPtrArray *frames;
};

static void init(void *answer)
{
    struct task_symptoms *symptoms = answer;

    symptoms->leaks = ranking_new(sizeof(struct task_symptom), NULL);
    symptoms->locks = ranking_new(sizeof(struct task_symptom), NULL);
    symptoms->requests = ranking_new(sizeof(struct task_symptom), NULL);
    symptoms->holds = ranking_new(sizeof(struct task_symptom), NULL);
    symptoms->spells = ranking_new(sizeof(struct task_symptom), NULL);
}

static void clear(void *answer)
{
    struct task_symptoms *symptoms = answer;

    ranking_free(symptoms->leaks);
    ranking_free(symptoms->locks);
    ranking_free(symptoms->requests);
    ranking_free(symptoms->holds);
    ranking_free(symptoms->spells);
}

static struct row_key key_of(const struct stored_process *process, const struct frame *function)
{
    return (struct row_key){{(uintptr_t)process, g_str_hash(function->file)}, function->name};
}

struct task_symptom *task_symptoms_row(struct ranking *rows, const struct stored_process *process,
                                       const struct frame *function)
{
    struct task_symptom *row = ranking_row(rows, key_of(process, function));

    row->process = process;
    row->function = row->function ?: function;
    return row;
}

const struct frame *task_symptoms_function(const GPtrArray *frames, guint count)
{
    for (guint i = count; i-- > 0;)
        if (frame_is_own(frames->pdata[i]))
            return frames->pdata[i];
    while (count && ((const struct frame *)frames->pdata[count - 1])->kind == FRAME_KERNEL)
        count--;
    return count ? frames->pdata[count - 1] : NULL;
}

static const struct frame *find_taker(const struct lock_reading *reading, uint64_t stack)
{
    const GPtrArray *frames = reading->frames;
    void *taker = NULL;

    if (g_hash_table_lookup_extended(reading->takers, (void *)stack, NULL, &taker))
        return taker;
    store_stack_frames(reading->reader, stack, reading->frames, NULL);
    for (guint i = 0; i < frames->len && !taker; i++)
        if (g_strv_contains(lock_takers, ((const struct frame *)frames->pdata[i])->name))
            taker = (void *)task_symptoms_function(frames, i);
    g_hash_table_insert(reading->takers, (void *)stack, taker);
    return taker;
}

static void add_lock_wait(void *context, const struct stored_sample *sample)
{
    const struct lock_reading *reading = context;
    const struct frame *taker = find_taker(reading, sample->stack);

    if (!taker || !stack_cache_selects(reading->stacks, &sample->thread, sample->stack))
        return;

    struct task_symptom *row =
        task_symptoms_row(reading->symptoms->locks, sample->thread.process, taker);

    row->ranked.weight += (double)sample->amount;
    row->count += sample->count;
    row->noun = sample->thread.name;

    int64_t from_ns = MAX(sample->from_ns, sample->thread.process->about.started_ns);

    row->from_ns = row->to_ns ? MIN(row->from_ns, from_ns) : from_ns;
    row->to_ns = MAX(row->to_ns, sample->to_ns);
}

/* A task that waits for a queue's next item, past the line that takes a lock, is its holder. */
static void add_idle_holder(void *context, const struct stored_sample *sample)
{
    const struct lock_reading *reading = context;
    const GPtrArray *frames = reading->frames;

    if (!g_str_equal(sample->thread.name, "asyncio") ||
        store_stack_frames(reading->reader, sample->stack, reading->frames, NULL) < 0 ||
        !frames->len ||
        !g_str_equal(((const struct frame *)frames->pdata[frames->len - 1])->name, "Queue.get"))
        return;
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];
        struct task_symptom *row =
            ranking_find(reading->symptoms->locks, key_of(sample->thread.process, frame));

        if (row && frame->line >= row->function->line)
            row->idle_ns += (double)sample->amount;
    }
}

static int read_locks(struct task_symptoms *symptoms, struct store_reader *reader,
                      struct error *error)
{
    struct selection on_locks = *symptoms->answer.selection;
    g_autoptr(StackCache) stacks = stack_cache_new(reader, &on_locks);
    g_autoptr(GHashTable) takers = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    struct lock_reading reading = {symptoms, reader, stacks, takers, frames};
    struct selection on_queues = on_locks;

    on_locks.reasons = 1U << REASON_LOCK;
    on_queues.reasons = 1U << REASON_CHANNEL;

    int result = store_read_samples(reader, &(struct store_query){&on_locks}, add_lock_wait,
                                    &reading, error);

    if (result == 0 && ranking_rows(symptoms->locks)->len)
        result = store_read_samples(reader, &(struct store_query){&on_queues}, add_idle_holder,
                                    &reading, error);
    return result ?: stack_cache_status(stacks, error);
}

static int read_symptoms(void *answer, const struct answer_source *source, struct error *error)
{
    return read_locks(answer, source->reader, error)
               ?: task_symptoms_read_requests(answer, source->reader, error)
               ?: task_symptoms_read_leaks(answer, source->reader, error)
               ?: task_symptoms_read_holds(answer, source->reader, error);
}

/* Of two parts of a leak, the later one counts. */
static void merge_row(void *sum_row, const void *term_row)
{
    struct task_symptom *sum = sum_row;
    const struct task_symptom *term = term_row;

    sum->process = term->process;
    sum->function = term->function;
    sum->noun = term->noun;
    sum->awaited = term->awaited;
    sum->is_for_peer = term->is_for_peer;
    sum->count += term->count;
    sum->blocked_ns += term->blocked_ns;
    sum->longest_ns = MAX(sum->longest_ns, term->longest_ns);
    sum->from_ns = sum->to_ns ? MIN(sum->from_ns, term->from_ns) : term->from_ns;
    sum->to_ns = MAX(sum->to_ns, term->to_ns);
    sum->idle_ns += term->idle_ns;
    if (term->last > sum->last) {
        sum->first = term->first;
        sum->last = term->last;
        sum->span_ns = term->span_ns;
        sum->is_lasting = term->is_lasting;
    }
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct task_symptoms *sum = sum_data;
    const struct task_symptoms *term = term_data;

    ranking_merge(sum->leaks, term->leaks, merge_row);
    ranking_merge(sum->locks, term->locks, merge_row);
    ranking_merge(sum->requests, term->requests, merge_row);
    ranking_merge(sum->holds, term->holds, merge_row);
    ranking_merge(sum->spells, term->spells, merge_row);
    sum->has_unread_loops |= term->has_unread_loops;
    return 0;
}

const struct view task_symptoms_view = {
    .name = "task symptoms",
    .size = sizeof(struct task_symptoms),
    .init = init,
    .clear = clear,
    .read = read_symptoms,
    .merge = merge,
};
