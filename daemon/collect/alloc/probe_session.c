/* Runs probe discovery for one process, then a prober, and stores estimates between its windows. */
#include "collect/alloc/probe_session.h"

#include "base/clock.h"
#include "base/log.h"
#include "collect/alloc/reservoir.h"
#include "collect/alloc/thread_totals.h"

#define FILL_PAUSE_NS (200 * NS_PER_MS)
#define FILL_PAUSE_NS_PER_THREAD NS_PER_MS
#define PROBED_STEP_NS (10 * NS_PER_MS)
/* The probes of source=live may take this part of the time that was asked for. */
#define LIVE_COST_DIVISOR 10

enum {
    RESERVOIR_SAMPLES = 1024,
    SPARSE_RESERVOIR_SAMPLES = 128
};

struct arm_waiter {
    collector_armed_fn *done;
    void *data;
};

struct probe_session {
    struct probe_session_context *context;
    struct process *process;
    enum alloc_source_kind kind;
    unsigned slot;
    struct probe_discovery *discovery;
    struct probe_plan *plan;
    struct prober *prober;
    struct prober_report report;
    struct reservoir *reservoir;  /* NULL if its probes never rest */
    struct thread_totals *totals; /* with a runtime's USDT; else NULL */
    GArray *waiters;
    bool is_stopping;
    uint64_t armed_ns;    /* 0 until the first window opens */
    uint64_t duration_ns; /* from then */
    uint64_t cost_limit_ns;
    uint64_t keen_until_ns; /* the end of the last request */
    uint64_t probed_ns;     /* the store knows of the probes up to here */
    uint64_t filled_ns;
    uint64_t next_fill_ns;
    struct prober_report filled; /* as it was then */
    struct store_sample pattern; /* of the fill in progress */
};

struct probe_session *probe_session_new(struct probe_session_context *context,
                                        struct process *process, struct probe_discovery *discovery,
                                        enum alloc_source_kind kind, unsigned slot)
{
    struct probe_session *session = g_new(struct probe_session, 1);

    *session = (struct probe_session){
        context,   process_ref(process),
        kind,      slot,
        discovery, .waiters = g_array_new(false, false, sizeof(struct arm_waiter))};
    return session;
}

static void answer_waiters(struct probe_session *session, int result, const struct error *cause)
{
    struct error error;

    if (result < 0)
        error_format(&error, "process %u: %s", session->process->key.pid, cause->message);
    for (guint i = 0; i < session->waiters->len; i++) {
        struct arm_waiter waiter = g_array_index(session->waiters, struct arm_waiter, i);

        waiter.done(waiter.data, result, result < 0 ? NULL : probe_session_describe(session),
                    &error);
    }
    g_array_set_size(session->waiters, 0);
}

void probe_session_free(struct probe_session *session)
{
    const struct alloc_observer *observer = &session->context->observer;

    answer_waiters(session, -ECANCELED, &(struct error){"probing ended before it had begun"});
    g_clear_pointer(&session->discovery, probe_discovery_free);
    g_clear_pointer(&session->prober, prober_free);
    if (session->kind == ALLOC_SOURCE_LIVE && session->armed_ns && observer->on_live_end)
        observer->on_live_end(observer->data, session->process,
                              session->report.closed_ns
                                  ?: (uint64_t)timebase_now(session->context->timebase));
    g_clear_pointer(&session->totals, thread_totals_free);
    g_clear_pointer(&session->plan, probe_plan_free);
    g_array_unref(session->waiters);
    g_clear_pointer(&session->reservoir, reservoir_free);
    process_unref(session->process);
    g_free(session);
}

int probe_session_extend(struct probe_session *session, const struct alloc_source *source,
                         uint64_t duration_ns, collector_armed_fn *done, void *data,
                         struct error *error)
{
    g_autofree char *wanted = alloc_source_format(source);
    g_autofree char *present = session->plan ? alloc_source_format(&session->plan->source) : NULL;
    uint64_t passed_ns =
        session->armed_ns ? timebase_now(session->context->timebase) - session->armed_ns : 0;

    if (session->is_stopping)
        return error_set(error, -EBUSY,
                         "its last probes are still being removed; ask again shortly");
    /* A process that samples its own blocks gives what source=live would, at less cost. */
    if (present && source->kind != ALLOC_SOURCE_AUTO && !g_str_equal(wanted, present) &&
        !(source->kind == ALLOC_SOURCE_LIVE && session->kind == ALLOC_SOURCE_BLOCKS))
        return error_set(error, -EALREADY, "it is being probed with source=%s already", present);
    if (duration_ns != UINT64_MAX)
        session->keen_until_ns =
            MAX(session->keen_until_ns, timebase_now(session->context->timebase) + duration_ns);
    if (!g_uint64_checked_add(&duration_ns, duration_ns, passed_ns))
        duration_ns = UINT64_MAX;
    session->duration_ns = MAX(session->duration_ns, duration_ns);
    if (done)
        g_array_append_vals(session->waiters, &(struct arm_waiter){done, data}, 1);
    return 0;
}

static void fill_thread(pid_t tid, uint64_t bytes, void *data)
{
    struct probe_session *session = data;
    struct store_sample sample = session->pattern;
    struct frame marker = {.name = "[not sampled]", .kind = FRAME_MARKER};

    sample.thread.tid = tid;
    sample.thread.name = resolver_thread_name(session->context->resolver, session->process, tid)
                             ?: session->process->name;
    sample.amount = bytes;
    if (reservoir_share_out(session->reservoir, &sample, session->context->writer))
        return;
    frame_finish(&marker);
    sample.stack = (struct store_stack){(const struct frame *[]){&marker}, 1};
    store_writer_sample(session->context->writer, &sample);
}

/* Stores what was allocated outside windows since the last call. */
static void fill(struct probe_session *session, uint64_t now_ns)
{
    const struct timebase *timebase = session->context->timebase;
    bool has_missed = session->report.unseen_ns > session->filled.unseen_ns;
    size_t threads = 0;

    session->pattern = (struct store_sample){
        .thread = {.process = process_registry_add(session->context->registry, session->process)},
        .kind = KIND_ALLOC,
        .time_ns = timebase_time(timebase, session->filled_ns),
        .duration_ns = now_ns - session->filled_ns,
        .amount = session->report.unseen_bytes - session->filled.unseen_bytes,
        .accuracy =
            session->report.is_lower_bound && !session->totals ? STORE_LOWER_BOUND : STORE_ESTIMATE,
    };
    /* The window's samples may still be waiting for their names. */
    if (!session->totals && session->pattern.amount &&
        !reservoir_share_out(session->reservoir, &session->pattern, session->context->writer))
        return;
    if (session->totals && (has_missed || session->report.windows > 1))
        threads = thread_totals_settle(session->totals, fill_thread, session);
    else if (session->totals)
        threads = thread_totals_settle(session->totals, NULL, NULL);
    session->filled = session->report;
    session->filled_ns = now_ns;
    session->next_fill_ns = now_ns + MAX(FILL_PAUSE_NS, threads * FILL_PAUSE_NS_PER_THREAD);
}

static void store_probed(struct probe_session *session, uint64_t now_ns)
{
    const struct probe_session_context *context = session->context;

    if (session->process->exited_ns)
        now_ns = MIN(now_ns, session->process->exited_ns);
    if (!session->reservoir && session->report.closed_ns)
        now_ns = MIN(now_ns, session->report.closed_ns);
    if (now_ns < session->probed_ns + PROBED_STEP_NS)
        return;
    store_writer_probed(context->writer, process_registry_add(context->registry, session->process),
                        timebase_time(context->timebase, session->probed_ns),
                        timebase_time(context->timebase, now_ns));
    session->probed_ns = now_ns;
}

void probe_session_stop(struct probe_session *session)
{
    if (session->prober)
        prober_stop(session->prober);
    if (session->armed_ns && !session->is_stopping) {
        store_probed(session, timebase_now(session->context->timebase));
        fill(session, timebase_now(session->context->timebase));
    }
    session->is_stopping = true;
}

/* A session that started by itself has nobody to tell why it failed, so the reason is stored
 * with the process. */
static bool fail(struct probe_session *session, int result, const struct error *error)
{
    if (result == -ENOTSUP)
        process_registry_set_note(session->context->registry, session->process, error->message);
    if (!session->waiters->len && result != -ENOENT && result != -ESRCH && result != -EAGAIN)
        log_warning("the allocations of process %u are not profiled: %s", session->process->key.pid,
                    error->message);
    answer_waiters(session, result, error);
    return false;
}

static void note_caveat(struct probe_session *session)
{
    const struct probe_plan *plan = session->plan;
    const char *caveat = plan->source.runtime->allocations->refills_caveat(plan->heap);

    if (caveat)
        process_registry_set_note(session->context->registry, session->process, caveat);
}

static bool advance_discovery(struct probe_session *session)
{
    struct error error;
    int result = probe_discovery_finish(session->discovery, &session->plan, &error);

    if (result == -EINPROGRESS)
        return true;
    g_clear_pointer(&session->discovery, probe_discovery_free);
    if (result < 0)
        return fail(session, result, &error);
    session->kind = session->plan->source.kind;
    if (session->kind == ALLOC_SOURCE_BLOCKS)
        session->duration_ns = UINT64_MAX;
    if (session->kind == ALLOC_SOURCE_LIVE)
        session->cost_limit_ns = MAX(session->duration_ns / LIVE_COST_DIVISOR, 1);
    if (!probe_plan_follows_frees(session->plan))
        session->reservoir = reservoir_new(session->plan->has_refills ? SPARSE_RESERVOIR_SAMPLES
                                                                      : RESERVOIR_SAMPLES);
    session->prober = prober_start(&(struct prober_options){
        &session->context->probers, session->plan, session->slot, session->process->key.pid,
        session->context->every, session->cost_limit_ns});
    if (session->plan->has_refills)
        note_caveat(session);
    else if (session->plan->heap)
        session->totals = thread_totals_new(session->plan->source.runtime->allocations,
                                            session->plan->heap, session->process->key.pid);
    return true;
}

static void mark_armed(struct probe_session *session, uint64_t now_ns)
{
    const struct timebase *timebase = session->context->timebase;
    g_autofree char *source = alloc_source_format(&session->plan->source);
    g_autofree char *text =
        g_strdup_printf("allocation probes (%s) armed on %s", source, session->process->name);

    session->armed_ns = now_ns;
    session->filled_ns = session->probed_ns = now_ns;
    session->next_fill_ns = now_ns + FILL_PAUSE_NS;
    store_writer_event(session->context->writer,
                       &(struct store_event){timebase_time(timebase, now_ns), STORE_EVENT_PROBE,
                                             session->process->key.pid, text});
}

bool probe_session_advance(struct probe_session *session, uint64_t now_ns)
{
    if (session->discovery)
        return !session->is_stopping && advance_discovery(session);
    session->report = prober_report(session->prober);
    if (session->report.has_attached && !session->armed_ns)
        mark_armed(session, now_ns);
    if (session->armed_ns && !session->is_stopping) {
        bool is_over =
            session->process->exited_ns || now_ns - session->armed_ns >= session->duration_ns;

        answer_waiters(session, 0, NULL);
        prober_set_keen(session->prober,
                        session->context->is_keen || now_ns < session->keen_until_ns);
        store_probed(session, now_ns);
        if (is_over)
            probe_session_stop(session);
        else if (now_ns >= session->next_fill_ns)
            fill(session, now_ns);
    }
    if (session->report.result < 0)
        return fail(session, session->report.result, &session->report.error);
    return !session->report.has_ended;
}

void probe_session_note_sample(struct probe_session *session, const struct store_sample *sample,
                               uint32_t window)
{
    if (session->reservoir)
        reservoir_add(session->reservoir, sample, window);
    if (session->totals)
        thread_totals_note_stored(session->totals, sample->thread.tid, sample->amount);
}

enum alloc_source_kind probe_session_kind(const struct probe_session *session)
{
    return session->kind;
}

bool probe_session_is_speculative(const struct probe_session *session)
{
    return session->discovery && !session->waiters->len && session->kind == ALLOC_SOURCE_BLOCKS;
}

bool probe_session_is_busy(const struct probe_session *session)
{
    return !session->armed_ns || session->is_stopping || !probe_plan_is_sparse(session->plan);
}

struct process *probe_session_process(const struct probe_session *session)
{
    return session->process;
}

json_t *probe_session_describe(const struct probe_session *session)
{
    const struct prober_report *report = &session->report;
    g_autofree char *source = session->plan ? alloc_source_format(&session->plan->source) : NULL;
    uint64_t passed_ns =
        session->armed_ns ? timebase_now(session->context->timebase) - session->armed_ns : 0;
    double left_ns = session->duration_ns > passed_ns ? session->duration_ns - passed_ns : 0;
    json_t *json = json_pack(
        "{si ss? ss so sI sI sI sf}", "pid", session->process->key.pid, "source", source, "state",
        session->is_stopping ? "ending"
        : session->armed_ns  ? "armed"
                             : "starting",
        "seconds_left",
        session->duration_ns == UINT64_MAX ? json_null() : json_real(left_ns / NS_PER_SECOND),
        "windows", (json_int_t)report->windows, "hits", (json_int_t)report->hits, "hit_cost_ns",
        (json_int_t)report->hit_cost_ns, "attached_share",
        passed_ns ? 1 - MIN((double)report->unseen_ns / passed_ns, 1) : 0.0);

    if (session->cost_limit_ns)
        json_object_set_new(json, "cost_limit_ns",
                            json_integer((json_int_t)session->cost_limit_ns));
    return json;
}
