/* Runs flushes, each of which polls the threads, waits for stacks and names, and writes. Several
 * can be under way, so that one which waits for a slow file does not delay the next. */
#include "collect/flush.h"

#include "base/clock.h"
#include "collect/pending.h"

#define FLUSH_PATIENCE_NS (2 * NS_PER_SECOND)
/* The watermark may trail by two buckets, or by this if it is more: files take time to read. */
#define MIN_TRAIL_NS (20 * NS_PER_SECOND)
/* Exited threads are forgotten only at a thread poll, so long buckets need polls in between. */
#define THREAD_POLL_INTERVAL_NS (15 * NS_PER_SECOND)
#define FLUSH_POLL_NS (5 * NS_PER_MS)
#define SEAL_POLL_NS (50 * NS_PER_MS)
/* After a thread poll, rest this many times as long as it took. Otherwise frequent requests could
 * keep a CPU busy with polls. */
#define THREAD_POLL_REST_FACTOR 10

struct flush_waiter {
    collector_flushed_fn *done;
    void *context;
};

struct flush {
    uint64_t began_ns;
    uint64_t ticket;
    uint64_t stack_taken_ns; /* when its blocked stacks were all in the rings; or 0 */
    uint64_t seal_ns;        /* 0 if it seals nothing */
    GArray *waiters;
};

struct flusher {
    struct ingest *ingest;
    const struct timebase *timebase;
    GQueue under_way;
    GArray *waiters; /* for the next flush */
    uint64_t next_edge_ns;
    uint64_t poll_ns;
    uint64_t rested_ns;
    uint64_t last_ticket;
};

static GArray *new_waiters(void)
{
    return g_array_new(false, false, sizeof(struct flush_waiter));
}

struct flusher *flusher_new(struct ingest *ingest, const struct timebase *timebase)
{
    struct flusher *flusher = g_new(struct flusher, 1);

    *flusher = (struct flusher){.ingest = ingest, .timebase = timebase, .waiters = new_waiters()};
    return flusher;
}

void flusher_free(struct flusher *flusher)
{
    g_array_unref(flusher->waiters);
    g_free(flusher);
}

static void poll_threads(struct flusher *flusher, struct thread_poll_orders orders)
{
    int64_t cpu_before_ns = clock_get_ns(flusher->timebase->clock, CLOCK_THREAD_CPUTIME_ID);

    flusher->poll_ns = orders.time_ns;
    /* Stacks that an earlier poll asked for are no longer due, but may not have arrived yet. */
    flusher->last_ticket = ingest_poll_threads(flusher->ingest, orders) ?: flusher->last_ticket;
    flusher->rested_ns =
        orders.time_ns +
        THREAD_POLL_REST_FACTOR *
            (clock_get_ns(flusher->timebase->clock, CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
    flusher->rested_ns = MIN(flusher->rested_ns, orders.time_ns + FLUSH_PATIENCE_NS / 4);
}

void flusher_rescope(struct flusher *flusher, uint64_t now_ns)
{
    poll_threads(flusher,
                 (struct thread_poll_orders){.time_ns = now_ns, .flags = THREAD_POLL_RESCOPE});
}

void flusher_begin_run(struct flusher *flusher, uint64_t now_ns)
{
    flusher->next_edge_ns =
        timebase_bucket_start(flusher->timebase, now_ns) + flusher->timebase->bucket_ns;
    flusher_rescope(flusher, now_ns);
}

void flusher_request(struct flusher *flusher, collector_flushed_fn *done, void *context)
{
    struct flush_waiter waiter = {done, context};

    g_array_append_val(flusher->waiters, waiter);
}

static uint64_t seal_due_ns(const struct flusher *flusher)
{
    return flusher->next_edge_ns + flusher->timebase->bucket_ns / 2;
}

static void begin_flush(struct flusher *flusher, uint64_t now_ns)
{
    const struct timebase *timebase = flusher->timebase;
    struct flush *flush = g_new(struct flush, 1);

    *flush = (struct flush){.began_ns = now_ns, .waiters = flusher->waiters};
    flusher->waiters = new_waiters();
    if (now_ns >= seal_due_ns(flusher)) {
        flush->seal_ns = timebase_bucket_start(timebase, now_ns - timebase->bucket_ns / 2);
        flusher->next_edge_ns = flush->seal_ns + timebase->bucket_ns;
    }
    poll_threads(flusher, (struct thread_poll_orders){
                              .time_ns = now_ns,
                              .stack_before_ns = flush->seal_ns,
                              .flags = flush->waiters->len ? THREAD_POLL_IMPATIENT : 0,
                          });
    flush->ticket = flusher->last_ticket;
    g_queue_push_tail(&flusher->under_way, flush);
}

/* Whether every stack from before the flush has been named and stored. */
static bool is_whole(struct flusher *flusher, struct flush *flush)
{
    if (!flush->stack_taken_ns && ingest_has_blocked_stacks(flusher->ingest, flush->ticket)) {
        flush->stack_taken_ns = timebase_now(flusher->timebase);
        ingest_drain(flusher->ingest, DRAIN_NO_PAUSE);
    }
    resolver_ask_now(flusher->ingest->samples.resolver);
    return flush->stack_taken_ns &&
           resolver_oldest_pending_ns(flusher->ingest->samples.resolver) > flush->stack_taken_ns;
}

static void answer(GArray **waiters, int result)
{
    g_autoptr(GArray) asked = *waiters;

    *waiters = new_waiters();
    for (guint i = 0; i < asked->len; i++) {
        const struct flush_waiter *waiter = &g_array_index(asked, struct flush_waiter, i);

        waiter->done(waiter->context, result);
    }
}

static void flush_free(struct flush *flush)
{
    g_array_unref(flush->waiters);
    g_free(flush);
}

/* How long a seal waits for stacks. The watermark trails by a bucket and a half when it begins. */
static uint64_t seal_patience_ns(uint64_t bucket_ns)
{
    return MAX(2 * bucket_ns, MIN_TRAIL_NS) - 3 * bucket_ns / 2 - 2 * SEAL_POLL_NS;
}

/* Returns whether the flush is over. */
static bool advance_flush(struct flusher *flusher, struct flush *flush, uint64_t now_ns)
{
    const struct timebase *timebase = flusher->timebase;
    bool is_overdue =
        flush->seal_ns && now_ns >= flush->began_ns + seal_patience_ns(timebase->bucket_ns);

    /* A stack that came after the seal would be stored at the wrong time. */
    if (is_overdue)
        resolver_give_up(flusher->ingest->samples.resolver,
                         flush->stack_taken_ns ?: flush->began_ns);

    bool whole = is_whole(flusher, flush);
    bool seals = flush->seal_ns && (whole || is_overdue);

    if (whole || seals)
        ingest_settle(flusher->ingest, whole ? flush->began_ns : flush->seal_ns);
    if (seals) {
        memory_watcher_end_bucket(flusher->ingest->samples.memory);
        store_writer_seal(flusher->ingest->options.writer, timebase_time(timebase, flush->seal_ns));
        flush->seal_ns = 0;
    }
    if (flush->waiters->len && (whole || now_ns >= flush->began_ns + FLUSH_PATIENCE_NS))
        answer(&flush->waiters,
               pending_flush(flusher->ingest, flush->began_ns, flush->stack_taken_ns != 0));
    return !flush->seal_ns && !flush->waiters->len;
}

uint64_t flusher_advance(struct flusher *flusher, uint64_t now_ns)
{
    bool is_awaited = false;

    if (flusher->ingest->wants_rescope && now_ns >= flusher->rested_ns)
        flusher_rescope(flusher, now_ns);
    if (now_ns >= MIN(seal_due_ns(flusher), flusher->poll_ns + THREAD_POLL_INTERVAL_NS) ||
        (flusher->waiters->len && now_ns >= flusher->rested_ns))
        begin_flush(flusher, timebase_now(flusher->timebase));
    for (GList *link = flusher->under_way.head, *next; link; link = next) {
        struct flush *flush = link->data;

        next = link->next;
        if (advance_flush(flusher, flush, now_ns)) {
            g_queue_delete_link(&flusher->under_way, link);
            flush_free(flush);
        } else {
            is_awaited |= flush->waiters->len > 0;
        }
    }
    is_awaited |= flusher->waiters->len > 0 || flusher->ingest->wants_rescope;
    if (is_awaited)
        return now_ns + FLUSH_POLL_NS;
    return MIN(seal_due_ns(flusher),
               flusher->under_way.length ? now_ns + SEAL_POLL_NS : UINT64_MAX);
}

void flusher_abandon(struct flusher *flusher, int result)
{
    struct flush *flush;

    while ((flush = g_queue_pop_head(&flusher->under_way))) {
        answer(&flush->waiters, result);
        flush_free(flush);
    }
    answer(&flusher->waiters, result);
}
