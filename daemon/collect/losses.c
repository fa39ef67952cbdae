/* Reads the slots of bpf/records/loss_slots.h. */
#include "collect/losses.h"

#include <inttypes.h>

#include "base/log.h"

#define LOG_INTERVAL_NS NS_PER_MINUTE

enum {
    WAITS = LOST_WAIT_SAMPLES - FIRST_LOSS,
    REPORTS = LOST_THREAD_REPORTS - FIRST_LOSS,
};

/* Seconds in which no record was lost, but of which a lost record would have told. */
static const char *const doubt_names[LOSS_KINDS] = {
    [WAITS] = "offcpu_seconds_in_doubt",
    [REPORTS] = "thread_seconds_in_doubt",
};

/* One call's copy of the slots. Its span may be longer than the circle of slots. */
struct loss_reading {
    const struct losses_source *source;
    uint64_t phase_ns;
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t first; /* slot numbers */
    uint64_t last;
    struct loss_slot *copy;
};

static bool take_slot(struct loss_slot *slot, struct loss_slot *copy)
{
    bool has_losses = false;

    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        if (!__atomic_load_n(&slot->counts[kind], __ATOMIC_RELAXED))
            continue;
        copy->counts[kind] = __atomic_exchange_n(&slot->counts[kind], 0, __ATOMIC_RELAXED);
        copy->reach[kind] = __atomic_exchange_n(&slot->reach[kind], 0, __ATOMIC_RELAXED);
        has_losses = true;
    }
    return has_losses;
}

/* After more than LOSS_SLOTS seconds, several have counted in one slot, and share it evenly. */
static uint64_t count_at(const struct loss_reading *reading, uint64_t number, int kind)
{
    uint64_t index = (number - reading->first) % LOSS_SLOTS;
    uint64_t lap = (number - reading->first) / LOSS_SLOTS;
    uint64_t laps = (reading->last - reading->first - index) / LOSS_SLOTS + 1;

    return (reading->copy[index].counts[kind] + lap) / laps;
}

static uint64_t slot_start_ns(const struct loss_reading *reading, uint64_t number)
{
    return MAX(number * LOSS_SLOT_NS, reading->phase_ns) - reading->phase_ns;
}

/* The part of a slot that lies between `from_ns` and the end of the reading. */
static struct time_span slot_span(const struct loss_reading *reading, uint64_t number,
                                  uint64_t from_ns)
{
    return (struct time_span){CLAMP(slot_start_ns(reading, number), from_ns, reading->to_ns),
                              CLAMP(slot_start_ns(reading, number + 1), from_ns, reading->to_ns)};
}

static void store(const struct loss_reading *reading, struct time_span span, const char *name,
                  uint64_t count)
{
    const struct losses_source *source = reading->source;

    store_writer_loss_during(source->writer, timebase_time(source->timebase, span.first_ns),
                             timebase_time(source->timebase, span.last_ns), name, count);
}

static void widen(struct time_span *span, struct time_span more)
{
    span->first_ns = span->last_ns ? MIN(span->first_ns, more.first_ns) : more.first_ns;
    span->last_ns = MAX(span->last_ns, more.last_ns);
}

/* Returns the span that the lost records of one kind would have told of. */
static struct time_span store_counts(struct losses *losses, const struct loss_reading *reading,
                                     int kind)
{
    struct time_span told = {0};

    for (uint64_t number = reading->first; number <= reading->last; number++) {
        uint64_t count = count_at(reading, number, kind);
        uint64_t reach = reading->copy[(number - reading->first) % LOSS_SLOTS].reach[kind];
        struct time_span span = slot_span(reading, number, reading->from_ns);

        if (!count)
            continue;
        store(reading, span, reading->source->names[kind], count);
        losses->unlogged[kind] += count;
        widen(&losses->unlogged_span, span);
        span.first_ns = slot_start_ns(reading, number - MIN(reach, number));
        widen(&told, span);
    }
    return told;
}

/* Sealed time is whole, since it had the stacks of its long waits taken. */
static uint64_t sealed_ns(const struct losses_source *source)
{
    struct store_status status;

    store_writer_status(source->writer, &status);
    return MAX(status.watermark_ns - source->timebase->offset_ns, 0);
}

/* Counts one loss in each second of `told` that has none, so that no range in it looks whole. */
static void mark_doubt(struct time_span *marked, const struct loss_reading *reading, int kind,
                       struct time_span told)
{
    uint64_t from_ns = MAX(told.first_ns, sealed_ns(reading->source));

    /* A thread whose last report was lost seems to live on until the next poll. */
    if (kind == REPORTS) {
        from_ns = MAX(from_ns, reading->source->polled_ns);
        told.last_ns = reading->to_ns;
    }
    for (uint64_t number = loss_slot_number(from_ns, reading->phase_ns);
         from_ns < told.last_ns && slot_start_ns(reading, number) < told.last_ns; number++) {
        struct time_span span = slot_span(reading, number, from_ns);
        bool is_marked = span.first_ns >= marked->first_ns && span.last_ns <= marked->last_ns;

        if (!is_marked && (number < reading->first || !count_at(reading, number, kind)))
            store(reading, span, doubt_names[kind], 1);
    }
    if (from_ns > marked->last_ns)
        *marked = (struct time_span){0};
    widen(marked, (struct time_span){from_ns, told.last_ns});
}

static char *time_of_day(const struct timebase *timebase, uint64_t time_ns)
{
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_utc(timebase_time(timebase, time_ns) / NS_PER_SECOND);

    return g_date_time_format(time, "%T");
}

static void log_losses(struct losses *losses, const struct losses_source *source)
{
    if (!losses->unlogged_span.last_ns)
        return;
    g_autoptr(GString) counts = g_string_new(NULL);
    g_autofree char *from = time_of_day(source->timebase, losses->unlogged_span.first_ns);
    g_autofree char *to = time_of_day(source->timebase, losses->unlogged_span.last_ns);

    for (int kind = 0; kind < LOSS_KINDS; kind++)
        if (losses->unlogged[kind])
            g_string_append_printf(counts, "%s%s %" PRIu64, counts->len ? ", " : "",
                                   source->names[kind], losses->unlogged[kind]);
    log_warning("the kernel had no room for some records from %s to %s UTC (%s); answers for that "
                "time give the share that was lost",
                from, to, counts->str);
    memset(losses->unlogged, 0, sizeof(losses->unlogged));
    losses->unlogged_span = (struct time_span){0};
    losses->logged_ns = losses->read_ns;
}

void losses_store(struct losses *losses, const struct losses_source *source, uint64_t now_ns)
{
    int64_t bucket_ns = (int64_t)source->timebase->bucket_ns;
    struct loss_reading reading = {
        .source = source,
        .phase_ns = (source->timebase->offset_ns % bucket_ns + bucket_ns) % bucket_ns,
        .from_ns = losses->read_ns ?: now_ns,
        .to_ns = MAX(now_ns, losses->read_ns),
    };
    bool has_losses = false;

    /* One slot more, since a program may read the clock before our last call and count after it. */
    reading.first = MAX(loss_slot_number(reading.from_ns, reading.phase_ns), 1) - 1;
    reading.last = loss_slot_number(reading.to_ns, reading.phase_ns);
    size_t count = MIN(reading.last - reading.first + 1, LOSS_SLOTS);
    g_autofree struct loss_slot *copy = reading.copy = g_new0(struct loss_slot, count);

    for (size_t i = 0; i < count; i++)
        has_losses |= take_slot(&source->slots[(reading.first + i) % LOSS_SLOTS], &copy[i]);
    for (int kind = 0; has_losses && kind < LOSS_KINDS; kind++) {
        struct time_span told = store_counts(losses, &reading, kind);

        if (told.last_ns && doubt_names[kind])
            mark_doubt(&losses->marked[kind], &reading, kind, told);
    }
    losses->read_ns = reading.to_ns;
    if (!losses->logged_ns || now_ns >= losses->logged_ns + LOG_INTERVAL_NS)
        log_losses(losses, source);
}

void losses_end_run(struct losses *losses, const struct losses_source *source)
{
    log_losses(losses, source);
    *losses = (struct losses){0};
}
