/* Turns what the collector reports into rows of series, and places them in time. */
#include <assert.h>
#include <xxhash.h>

#include "base/clock.h"
#include "store/series/losses.h"
#include "store/write/writer_state.h"

/* A record this far in the future has a wrong time. Keeping it would create every bucket up to
 * then. */
#define AHEAD_NS NS_PER_DAY

/* Returns whether a record that ends at `to_ns` is to be kept. */
static bool admit(struct store_writer *writer, int64_t from_ns, int64_t to_ns)
{
    int64_t end_ns = MAX(to_ns, from_ns + 1);
    bool plausible = end_ns - writer->latest_ns < AHEAD_NS;

    if (plausible)
        writer->latest_ns = MAX(writer->latest_ns, end_ns);
    if (!writer->buckets.run) {
        writer->dropped_in_gap += writer->started;
    } else if (plausible && end_ns > writer->buckets.run_from_ns) {
        writer->status.late_records +=
            MAX(from_ns, writer->buckets.run_from_ns) < writer->buckets.open_from_ns;
        return true;
    }
    writer->status.dropped_records++;
    return false;
}

/* Drops the part of a row from before the run. A row that is late for its bucket moves to the first
 * open one, with all its weight. */
static void add(struct store_writer *writer, enum series_id series, struct row row)
{
    struct buckets *buckets = &writer->buckets;

    row_cut(&series_table[series], &row, buckets->run_from_ns, INT64_MAX);
    row.from_ns = MAX(row.from_ns, buckets->open_from_ns);
    row.to_ns = MAX(row.to_ns, row.from_ns);
    writer->latest_ns = MAX(writer->latest_ns, row.from_ns + 1);
    buckets_add(buckets, series, &row);
}

static void set_thread(struct store_writer *writer, uint64_t *cells,
                       const struct store_thread *thread)
{
    cells[CELL_PROCESS] = live_process_id(&writer->live, thread->process);
    cells[CELL_TID] = thread->tid;
    cells[CELL_NAME] = dictionary_name(&writer->dictionary, thread->name);
}

/* Hashes the keys that thinning keeps exact: all that are set so far, but for thread IDs. */
static uint64_t group_of(enum series_id id, struct row row)
{
    row_coarsen(&series_table[id], &row);
    return XXH3_64bits_withSeed(row.cells, series_table[id].keys * sizeof(*row.cells), id);
}

static void count_thinned(struct store_writer *writer, enum series_id id, const struct row *row)
{
    char name[64];

    g_snprintf(name, sizeof(name), LOSS_THINNED_PREFIX "%s", loss_subject(id));
    store_writer_loss(writer, MAX(row->from_ns, writer->buckets.open_from_ns), name, 1);
}

static struct label_ids intern_labels(struct store_writer *writer, const struct label_set *set,
                                      int64_t time_ns)
{
    struct label_ids ids =
        label_interner_add(&writer->labels, &writer->dictionary, set, writer->buckets.open_from_ns);

    if (ids.capped)
        store_writer_loss(writer, MAX(time_ns, writer->buckets.open_from_ns), LOSS_LABELS_CAPPED,
                          1);
    return ids;
}

/* A wait's wake-up has the same object, so only the wait `is_counted` when that is capped. */
static uint64_t intern_object(struct store_writer *writer, const struct wait_object *object,
                              const struct store_thread *thread, bool is_counted)
{
    int64_t now_ns = writer->buckets.open_from_ns;
    bool capped = false;
    uint64_t id = object_interner_add(&writer->objects, &writer->dictionary, object,
                                      thread->process, now_ns, &capped);

    if (capped && is_counted)
        store_writer_loss(writer, MAX(writer->latest_ns - 1, now_ns), LOSS_OBJECTS_CAPPED, 1);
    return id;
}

void store_writer_sample(struct store_writer *writer, const struct store_sample *sample)
{
    struct row row = {sample->time_ns, sample->time_ns + MAX(sample->duration_ns, 0)};
    const struct kind_info *kind = &sample_kinds[sample->kind];
    enum series_id series = series_of_kind(sample->kind);
    bool is_thinned = false;

    assert(!kind->is_level || sample->duration_ns == 0);
    if (!admit(writer, row.from_ns, row.to_ns))
        return;
    set_thread(writer, row.cells, &sample->thread);
    struct label_ids labels = intern_labels(writer, sample->labels, row.from_ns);
    row.cells[SAMPLE_LABELS] = labels.lasting;
    row.cells[SAMPLE_REQUEST_LABELS] = labels.per_request;
    if (kind->is_level) {
        row.cells[SAMPLE_STATE] = sample->source;
        row.cells[LEVEL_READ_NS] = sample->time_ns;
    } else if (kind->has_waits) {
        row.cells[SAMPLE_STATE] = sample->state;
        row.cells[SAMPLE_REASON] = sample->reason;
        row.cells[SAMPLE_OBJECT] = intern_object(writer, sample->object, &sample->thread, true);
        row.cells[SAMPLE_PURPOSE] = sample->purpose;
        row.cells[SAMPLE_WAIT_US] = (MAX(sample->wait_ns, 0) + NS_PER_US - 1) / NS_PER_US;
    } else if (kind->has_accuracy) {
        row.cells[SAMPLE_STATE] = sample->accuracy;
    }
    row.cells[SAMPLE_COUNT] = sample->count;
    row.cells[SAMPLE_AMOUNT] = sample->amount;
    row.cells[SAMPLE_STACK] =
        thinning_stack(&writer->thinning,
                       &(struct thinning_request){&sample->stack, group_of(series, row),
                                                  sample->amount, row.from_ns, sample->count, &row},
                       &is_thinned);
    add(writer, series, row);
    if (is_thinned)
        count_thinned(writer, series, &row);
    writer->status.samples++;
}

static void add_split(struct store_writer *writer, enum series_id series, struct row row,
                      uint64_t key, uint64_t value)
{
    row.cells[SPLIT_KEY] = key;
    row.cells[SPLIT_VALUE] = value;
    if (value)
        add(writer, series, row);
}

void store_writer_activity(struct store_writer *writer, const struct store_activity *activity)
{
    const struct store_counters *counters = &activity->counters;
    struct row row = {activity->from_ns, MAX(activity->from_ns, activity->to_ns)};

    if (!admit(writer, row.from_ns, row.to_ns))
        return;
    set_thread(writer, row.cells, &activity->thread);
    for (unsigned bin = 0; bin < STORE_LATENCY_BINS; bin++)
        add_split(writer, SERIES_LATENCY, row, bin, counters->latency[bin]);
    for (size_t i = 0; i < activity->cpu_count; i++)
        add_split(writer, SERIES_TENANCY, row, activity->cpus[i].cpu, activity->cpus[i].on_cpu_ns);
    row.cells[COUNTER_ON_CPU] = counters->on_cpu_ns;
    row.cells[COUNTER_RUNNABLE] = counters->runnable_ns;
    row.cells[COUNTER_SLEEPING] = counters->sleeping_ns;
    row.cells[COUNTER_UNINTERRUPTIBLE] = counters->uninterruptible_ns;
    row.cells[COUNTER_QUOTA] = counters->quota_ns;
    row.cells[COUNTER_STOLEN] = counters->stolen_ns;
    row.cells[COUNTER_SWITCHES_PREEMPTED] = counters->switches_preempted;
    row.cells[COUNTER_SWITCHES_SLEEPING] = counters->switches_sleeping;
    row.cells[COUNTER_SWITCHES_UNINTERRUPTIBLE] = counters->switches_uninterruptible;
    row.cells[COUNTER_SWITCHES_OTHER] = counters->switches_other;
    row.cells[COUNTER_MIGRATIONS] = counters->migrations;
    row.cells[COUNTER_LATENCY_MAX] = counters->latency_max_ns;
    row.cells[COUNTER_NAMED_MS] = row.to_ns / NS_PER_MS;
    add(writer, SERIES_COUNTERS, row);
}

void store_writer_cpu_busy(struct store_writer *writer, int64_t from_ns, int64_t to_ns,
                           struct store_cpu_time busy)
{
    if (writer->buckets.run && to_ns > writer->buckets.run_from_ns && admit(writer, from_ns, to_ns))
        add_split(writer, SERIES_CPU_BUSY, (struct row){from_ns, to_ns}, busy.cpu, busy.on_cpu_ns);
}

void store_writer_wakeup(struct store_writer *writer, const struct store_wakeup *wakeup)
{
    struct row row = {wakeup->time_ns, wakeup->time_ns};

    if (!admit(writer, row.from_ns, row.to_ns))
        return;
    set_thread(writer, row.cells, &wakeup->thread);
    row.cells[WAKEUP_CONTEXT] = wakeup->context;
    row.cells[WAKEUP_REASON] = wakeup->reason;
    row.cells[WAKEUP_OBJECT] = intern_object(writer, wakeup->object, &wakeup->thread, false);
    row.cells[WAKEUP_PURPOSE] = wakeup->purpose;
    if (wakeup->context == STORE_WAKER_TASK)
        set_thread(writer, row.cells + WAKEUP_WAKER, &wakeup->waker);
    struct thinning_request request = {&wakeup->stack, group_of(SERIES_WAKEUPS, row),
                                       wakeup->waited_ns, row.from_ns};
    bool is_thinned = false;

    row.cells[WAKEUP_STACK] = thinning_stack(&writer->thinning, &request, &is_thinned);
    request.stack = &wakeup->waker_stack;
    request.group = ~request.group;
    row.cells[WAKEUP_WAKER_STACK] = thinning_stack(&writer->thinning, &request, &is_thinned);
    row.cells[WAKEUP_COUNT] = wakeup->count;
    row.cells[WAKEUP_NS] = wakeup->waited_ns;
    add(writer, SERIES_WAKEUPS, row);
    if (is_thinned)
        count_thinned(writer, SERIES_WAKEUPS, &row);
    row.cells[WAKEUP_NS] = wakeup->held_ns;
    if (wakeup->held_ns && wakeup->context == STORE_WAKER_TASK)
        add(writer, SERIES_HOLDS, row);
}

void store_writer_delay(struct store_writer *writer, const struct store_delay *delay)
{
    struct row row = {delay->from_ns, MAX(delay->from_ns, delay->to_ns)};

    if (!admit(writer, row.from_ns, row.to_ns))
        return;
    set_thread(writer, row.cells, &delay->thread);
    row.cells[DELAY_CAUSE] = delay->cause;
    if (delay->cause == STORE_CONTENTION_TASK)
        row.cells[DELAY_CONTENDER] = live_process_id(&writer->live, delay->contender);
    row.cells[DELAY_COUNT] = delay->count;
    row.cells[DELAY_NS] = delay->delay_ns;
    add(writer, SERIES_DELAYS, row);
}

void store_writer_memory(struct store_writer *writer, uint64_t process, int64_t time_ns,
                         const struct store_memory *memory)
{
    struct row row = {time_ns, time_ns};

    if (!admit(writer, row.from_ns, row.to_ns))
        return;
    row.cells[CELL_PROCESS] = live_process_id(&writer->live, process);
    memcpy(row.cells + CELL_OWN, memory->bytes, sizeof(memory->bytes));
    add(writer, SERIES_MEMORY, row);
}

void store_writer_probed(struct store_writer *writer, uint64_t process, int64_t from_ns,
                         int64_t to_ns)
{
    struct row row = {from_ns, to_ns, .cells[PROBED_NS] = to_ns - from_ns};

    if (to_ns <= from_ns || !admit(writer, row.from_ns, row.to_ns))
        return;
    row.cells[CELL_PROCESS] = live_process_id(&writer->live, process);
    add(writer, SERIES_PROBED, row);
}

void store_writer_loss(struct store_writer *writer, int64_t time_ns, const char *name,
                       uint64_t count)
{
    store_writer_loss_during(writer, time_ns, time_ns, name, count);
}

void store_writer_loss_during(struct store_writer *writer, int64_t from_ns, int64_t to_ns,
                              const char *name, uint64_t count)
{
    struct row row = {from_ns, MAX(from_ns, to_ns)};

    if (!count || !writer->buckets.run || !admit(writer, row.from_ns, row.to_ns))
        return;
    row.cells[CELL_NAME] = dictionary_name(&writer->dictionary, name);
    row.cells[LOSS_LOST] = count;
    add(writer, SERIES_LOSSES, row);
}

void store_writer_retract_loss(struct store_writer *writer, const char *name)
{
    uint64_t id = dictionary_name(&writer->dictionary, name);

    for (GList *link = writer->buckets.queue.head; link; link = link->next)
        buckets_remove_losses(&writer->buckets, link->data, id);
}

void store_writer_wait_begin(struct store_writer *writer, const struct store_wait *wait)
{
    if (writer->started)
        live_wait_begin(&writer->live, wait, intern_labels(writer, wait->labels, wait->start_ns),
                        intern_object(writer, wait->object, &wait->thread, true),
                        MAX(wait->start_ns, writer->buckets.open_from_ns));
}

void store_writer_wait_complete(struct store_writer *writer, const struct store_wait *known)
{
    if (writer->started)
        live_wait_complete(&writer->live, known,
                           intern_object(writer, known->object, &known->thread, false));
}

bool store_writer_wait_end(struct store_writer *writer, const struct store_thread *thread,
                           enum store_wait_role role, int64_t end_ns)
{
    return live_wait_end(&writer->live, thread, role, MAX(end_ns, writer->buckets.open_from_ns));
}

void store_writer_process(struct store_writer *writer, uint64_t identity,
                          const struct store_process *process)
{
    if (live_describe(&writer->live, identity, process, writer->buckets.open_from_ns))
        writer_add_event(writer, &(struct store_event){
                                     process->exited_ns ? process->exited_ns : writer->latest_ns,
                                     STORE_EVENT_OOM_KILL, process->pid, process->name});
}

void writer_add_event(struct store_writer *writer, const struct store_event *event)
{
    const struct buckets *buckets = &writer->buckets;
    int64_t clock_ns =
        buckets->clock_ns + (buckets->run ? event->time_ns - buckets->run_from_ns : 0);
    g_autofree char *text = g_utf8_make_valid(event->text ? event->text : "", -1);

    if (writer->write_queue->len < WRITE_QUEUE_MAX_CHANGES)
        write_queue_add(writer->write_queue,
                        "INSERT INTO events (time_ns, kind, value, clock_ns, text) "
                        "VALUES (?, ?, ?, ?, ?)",
                        SQL_VALUES(event->time_ns, event->kind, event->value, clock_ns),
                        (const char *[]){text, NULL});
}

void store_writer_event(struct store_writer *writer, const struct store_event *event)
{
    struct buckets *buckets = &writer->buckets;

    writer_add_event(writer, event);
    if (event->kind != STORE_EVENT_RATE || event->value <= 0)
        return;
    /* The bucket in which the rate changes has seen both. */
    if (event->time_ns >= buckets->open_from_ns && admit(writer, event->time_ns, event->time_ns))
        buckets_at(buckets, event->time_ns);
    buckets->period_ns = NS_PER_SECOND / event->value;
    for (GList *link = buckets->queue.head; link; link = link->next) {
        struct bucket *bucket = link->data;

        if (!bucket->slice.sealed && bucket->end_ns > event->time_ns)
            bucket->slice.period_ns = MIN(bucket->slice.period_ns, buckets->period_ns);
    }
}

void store_writer_topology(struct store_writer *writer, const struct store_cpu *cpus, size_t count)
{
    for (size_t i = 0; i < count; i++)
        write_queue_add(writer->write_queue, "REPLACE INTO cpus VALUES (?, ?, ?, ?)",
                        SQL_VALUES(cpus[i].cpu, cpus[i].core, cpus[i].package, cpus[i].node), NULL);
}
