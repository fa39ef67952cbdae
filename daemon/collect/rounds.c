/* Rounds overlap, so that one which waits for a slow file does not delay the next. */
#include "collect/rounds.h"

#include "base/clock.h"

#define FLUSH_PATIENCE_NS (2 * NS_PER_SECOND)
/* The watermark may trail by two buckets, or by this if it is more: files take time to read. */
#define MIN_TRAIL_NS (20 * NS_PER_SECOND)
/* Threads that have gone are forgotten at a census, so long buckets need some in between. */
#define CENSUS_INTERVAL_NS (15 * NS_PER_SECOND)
#define FLUSH_POLL_NS (5 * NS_PER_MS)
#define SEAL_POLL_NS (50 * NS_PER_MS)
/* However often readers ask, censuses take no more than this share of one CPU. */
#define CENSUS_REST_FACTOR 10

struct waiter {
    collector_flushed_fn *done;
    void *context;
};

struct round {
    uint64_t began_ns;
    uint64_t ticket;
    uint64_t swept_ns; /* when the sweep was seen to be over; 0 until then */
    uint64_t seal_ns;  /* 0 if it seals nothing */
    GArray *waiters;
};

struct rounds {
    struct intake *intake;
    const struct journal *journal;
    GQueue under_way;
    GArray *waiters; /* for the next round */
    uint64_t next_edge_ns;
    uint64_t census_ns;
    uint64_t rested_ns;
    uint64_t last_ticket;
};

static GArray *new_waiters(void)
{
    return g_array_new(false, false, sizeof(struct waiter));
}

struct rounds *rounds_new(struct intake *intake, const struct journal *journal)
{
    struct rounds *rounds = g_new(struct rounds, 1);

    *rounds = (struct rounds){.intake = intake, .journal = journal, .waiters = new_waiters()};
    return rounds;
}

void rounds_free(struct rounds *rounds)
{
    g_array_unref(rounds->waiters);
    g_free(rounds);
}

static void take_census(struct rounds *rounds, struct census_orders orders)
{
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    rounds->census_ns = orders.time_ns;
    /* Stacks that an earlier census asked for are no longer due, but may still be on their way. */
    rounds->last_ticket = intake_census(rounds->intake, orders) ?: rounds->last_ticket;
    rounds->rested_ns =
        orders.time_ns +
        CENSUS_REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
    rounds->rested_ns = MIN(rounds->rested_ns, orders.time_ns + FLUSH_PATIENCE_NS / 4);
}

void rounds_rescope(struct rounds *rounds, uint64_t now_ns)
{
    take_census(rounds, (struct census_orders){.time_ns = now_ns, .flags = CENSUS_RESCOPE});
}

void rounds_begin_run(struct rounds *rounds, uint64_t now_ns)
{
    rounds->next_edge_ns =
        journal_bucket_start(rounds->journal, now_ns) + rounds->journal->bucket_ns;
    rounds_rescope(rounds, now_ns);
}

void rounds_request_flush(struct rounds *rounds, collector_flushed_fn *done, void *context)
{
    struct waiter waiter = {done, context};

    g_array_append_val(rounds->waiters, waiter);
}

static uint64_t seal_due_ns(const struct rounds *rounds)
{
    return rounds->next_edge_ns + rounds->journal->bucket_ns / 2;
}

static void begin_round(struct rounds *rounds, uint64_t now_ns)
{
    const struct journal *journal = rounds->journal;
    struct round *round = g_new(struct round, 1);

    *round = (struct round){.began_ns = now_ns, .waiters = rounds->waiters};
    rounds->waiters = new_waiters();
    if (now_ns >= seal_due_ns(rounds)) {
        round->seal_ns = journal_bucket_start(journal, now_ns - journal->bucket_ns / 2);
        rounds->next_edge_ns = round->seal_ns + journal->bucket_ns;
    }
    take_census(rounds, (struct census_orders){
                            .time_ns = now_ns,
                            .stack_before_ns = round->seal_ns,
                            .flags = round->waiters->len ? CENSUS_IMPATIENT : 0,
                        });
    round->ticket = rounds->last_ticket;
    g_queue_push_tail(&rounds->under_way, round);
}

/* Whether nothing from before the round is still on its way. */
static bool is_whole(struct rounds *rounds, struct round *round)
{
    if (!round->swept_ns && intake_has_swept(rounds->intake, round->ticket)) {
        round->swept_ns = clock_monotonic_ns();
        intake_drain(rounds->intake, RINGS_NO_PAUSE);
    }
    resolver_ask_now(rounds->intake->samples.resolver);
    return round->swept_ns &&
           resolver_oldest_pending_ns(rounds->intake->samples.resolver) > round->swept_ns;
}

static void answer(GArray **waiters, int result)
{
    g_autoptr(GArray) asked = *waiters;

    *waiters = new_waiters();
    for (guint i = 0; i < asked->len; i++) {
        const struct waiter *waiter = &g_array_index(asked, struct waiter, i);

        waiter->done(waiter->context, result);
    }
}

static void round_free(struct round *round)
{
    g_array_unref(round->waiters);
    g_free(round);
}

/* How long a seal waits for stacks. The watermark trails by a bucket and a half when it begins. */
static uint64_t seal_patience_ns(uint64_t bucket_ns)
{
    return MAX(2 * bucket_ns, MIN_TRAIL_NS) - 3 * bucket_ns / 2 - 2 * SEAL_POLL_NS;
}

/* Returns whether the round is over. */
static bool advance_round(struct rounds *rounds, struct round *round, uint64_t now_ns)
{
    const struct journal *journal = rounds->journal;
    bool is_overdue =
        round->seal_ns && now_ns >= round->began_ns + seal_patience_ns(journal->bucket_ns);

    /* A stack that came after the seal would be stored at the wrong time. */
    if (is_overdue)
        resolver_give_up(rounds->intake->samples.resolver, round->swept_ns ?: round->began_ns);

    bool whole = is_whole(rounds, round);
    bool seals = round->seal_ns && (whole || is_overdue);

    if (whole || seals)
        intake_settle(rounds->intake, whole ? round->began_ns : round->seal_ns);
    if (seals) {
        store_writer_seal(journal->writer, journal_time(journal, round->seal_ns));
        round->seal_ns = 0;
    }
    if (round->waiters->len && (whole || now_ns >= round->began_ns + FLUSH_PATIENCE_NS))
        answer(&round->waiters,
               store_writer_flush(journal->writer, journal_time(journal, round->began_ns)));
    return !round->seal_ns && !round->waiters->len;
}

uint64_t rounds_advance(struct rounds *rounds, uint64_t now_ns)
{
    bool is_awaited = false;

    if (rounds->intake->wants_rescope && now_ns >= rounds->rested_ns)
        rounds_rescope(rounds, now_ns);
    if (now_ns >= MIN(seal_due_ns(rounds), rounds->census_ns + CENSUS_INTERVAL_NS) ||
        (rounds->waiters->len && now_ns >= rounds->rested_ns))
        begin_round(rounds, clock_monotonic_ns());
    for (GList *link = rounds->under_way.head, *next; link; link = next) {
        struct round *round = link->data;

        next = link->next;
        if (advance_round(rounds, round, now_ns)) {
            g_queue_delete_link(&rounds->under_way, link);
            round_free(round);
        } else {
            is_awaited |= round->waiters->len > 0;
        }
    }
    is_awaited |= rounds->waiters->len > 0 || rounds->intake->wants_rescope;
    if (is_awaited)
        return now_ns + FLUSH_POLL_NS;
    return MIN(seal_due_ns(rounds), rounds->under_way.length ? now_ns + SEAL_POLL_NS : UINT64_MAX);
}

void rounds_abandon(struct rounds *rounds, int result)
{
    struct round *round;

    while ((round = g_queue_pop_head(&rounds->under_way))) {
        answer(&round->waiters, result);
        round_free(round);
    }
    answer(&rounds->waiters, result);
}
