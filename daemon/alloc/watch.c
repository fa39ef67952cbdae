/* A watch has a survey first, and then a prober. */
#include "alloc/watch.h"

#include "alloc/jvm_totals.h"
#include "alloc/mix.h"
#include "base/clock.h"
#include "base/log.h"

#define FILL_PAUSE_NS (200 * NS_PER_MS)
#define FILL_PAUSE_NS_PER_THREAD NS_PER_MS

struct waiter {
    collector_armed_fn *done;
    void *data;
};

struct watch {
    struct watch_context *context;
    struct process *process;
    unsigned slot;
    struct survey *survey;
    struct probe_plan *plan;
    struct prober *prober;
    struct prober_report report;
    struct mix *mix;
    struct jvm_totals *totals; /* a JVM's, once its probe is attached */
    GArray *waiters;
    bool is_stopping;
    uint64_t armed_ns;    /* 0 until the first window opens */
    uint64_t duration_ns; /* from then */
    uint64_t filled_ns;
    uint64_t next_fill_ns;
    struct prober_report filled; /* as it was then */
    struct store_sample pattern; /* of the fill in progress */
};

struct watch *watch_new(struct watch_context *context, struct process *process,
                        struct survey *survey, unsigned slot)
{
    struct watch *watch = g_new(struct watch, 1);

    *watch = (struct watch){
        context, process_ref(process), slot,
        survey,  .mix = mix_new(),     .waiters = g_array_new(false, false, sizeof(struct waiter))};
    return watch;
}

static void answer_waiters(struct watch *watch, int result, const struct error *cause)
{
    struct error error;

    if (result < 0)
        error_format(&error, "process %u: %s", watch->process->key.pid, cause->message);
    for (guint i = 0; i < watch->waiters->len; i++) {
        struct waiter waiter = g_array_index(watch->waiters, struct waiter, i);

        waiter.done(waiter.data, result, result < 0 ? NULL : watch_describe(watch), &error);
    }
    g_array_set_size(watch->waiters, 0);
}

void watch_free(struct watch *watch)
{
    answer_waiters(watch, -ECANCELED, &(struct error){"probing ended before it had begun"});
    g_clear_pointer(&watch->survey, survey_free);
    g_clear_pointer(&watch->prober, prober_free);
    g_clear_pointer(&watch->totals, jvm_totals_free);
    g_clear_pointer(&watch->plan, probe_plan_free);
    g_array_unref(watch->waiters);
    mix_free(watch->mix);
    process_unref(watch->process);
    g_free(watch);
}

int watch_extend(struct watch *watch, const struct alloc_source *source, uint64_t duration_ns,
                 collector_armed_fn *done, void *data, struct error *error)
{
    g_autofree char *wanted = alloc_source_format(source);
    g_autofree char *present = watch->plan ? alloc_source_format(&watch->plan->source) : NULL;
    uint64_t passed_ns = watch->armed_ns ? clock_monotonic_ns() - watch->armed_ns : 0;

    if (watch->is_stopping)
        return error_set(error, -EBUSY,
                         "its last probes are still being removed; ask again shortly");
    if (present && source->kind != ALLOC_SOURCE_AUTO && !g_str_equal(wanted, present))
        return error_set(error, -EALREADY, "it is being probed with source=%s already", present);
    if (!g_uint64_checked_add(&duration_ns, duration_ns, passed_ns))
        duration_ns = UINT64_MAX;
    watch->duration_ns = MAX(watch->duration_ns, duration_ns);
    if (done)
        g_array_append_vals(watch->waiters, &(struct waiter){done, data}, 1);
    return 0;
}

static void fill_thread(pid_t tid, uint64_t bytes, void *data)
{
    struct watch *watch = data;
    struct store_sample sample = watch->pattern;
    struct frame marker = {.name = "[not sampled]", .kind = FRAME_MARKER};

    sample.thread.tid = tid;
    sample.amount = bytes;
    if (mix_share_out(watch->mix, &sample, watch->context->journal->writer))
        return;
    frame_seal(&marker);
    sample.stack = (struct store_stack){(const struct frame *[]){&marker}, 1};
    sample.thread.name =
        resolver_thread_name(watch->context->resolver, watch->process, tid) ?: watch->process->name;
    store_writer_sample(watch->context->journal->writer, &sample);
}

/* Stores what was allocated outside windows since the last call. */
static void fill(struct watch *watch, uint64_t now_ns)
{
    const struct journal *journal = watch->context->journal;
    bool has_missed = watch->report.unseen_ns > watch->filled.unseen_ns;
    size_t threads = 0;

    watch->pattern = (struct store_sample){
        .thread = {.process = roster_add(watch->context->roster, watch->process)},
        .kind = KIND_ALLOC,
        .time_ns = journal_time(journal, watch->filled_ns),
        .duration_ns = now_ns - watch->filled_ns,
        .amount = watch->report.unseen_bytes - watch->filled.unseen_bytes,
        .accuracy =
            watch->report.is_lower_bound && !watch->totals ? STORE_LOWER_BOUND : STORE_ESTIMATE,
    };
    /* The window's samples may still be waiting for their names. */
    if (!watch->totals && watch->pattern.amount &&
        !mix_share_out(watch->mix, &watch->pattern, journal->writer))
        return;
    if (watch->totals && (has_missed || watch->report.windows > 1))
        threads = jvm_totals_settle(watch->totals, fill_thread, watch);
    else if (watch->totals)
        threads = jvm_totals_settle(watch->totals, NULL, NULL);
    watch->filled = watch->report;
    watch->filled_ns = now_ns;
    watch->next_fill_ns = now_ns + MAX(FILL_PAUSE_NS, threads * FILL_PAUSE_NS_PER_THREAD);
}

void watch_stop(struct watch *watch)
{
    if (watch->prober)
        prober_stop(watch->prober);
    if (watch->armed_ns && !watch->is_stopping)
        fill(watch, clock_monotonic_ns());
    watch->is_stopping = true;
}

/* A JVM's reasons are kept with it, since nobody asked and so nobody else is told. */
static bool fail(struct watch *watch, int result, const struct error *error)
{
    if (result == -ENOTSUP)
        roster_set_note(watch->context->roster, watch->process, error->message);
    if (!watch->waiters->len && result != -ENOENT && result != -ESRCH && result != -EAGAIN)
        log_warning("the allocations of process %u are not profiled: %s", watch->process->key.pid,
                    error->message);
    answer_waiters(watch, result, error);
    return false;
}

static bool advance_survey(struct watch *watch)
{
    struct error error;
    int result = survey_finish(watch->survey, &watch->plan, &error);

    if (result == -EINPROGRESS)
        return true;
    g_clear_pointer(&watch->survey, survey_free);
    if (result < 0)
        return fail(watch, result, &error);
    watch->prober =
        prober_start(&(struct prober_options){&watch->context->probers, watch->plan, watch->slot,
                                              watch->process->key.pid, watch->context->every});
    if (watch->plan->memory)
        watch->totals = jvm_totals_new(&watch->plan->jvm, watch->process->key.pid);
    return true;
}

static void mark_armed(struct watch *watch, uint64_t now_ns)
{
    const struct journal *journal = watch->context->journal;
    g_autofree char *source = alloc_source_format(&watch->plan->source);
    g_autofree char *text =
        g_strdup_printf("allocation probes (%s) armed on %s", source, watch->process->name);

    watch->armed_ns = now_ns;
    watch->filled_ns = now_ns;
    watch->next_fill_ns = now_ns + FILL_PAUSE_NS;
    store_writer_event(journal->writer,
                       &(struct store_event){journal_time(journal, now_ns), STORE_EVENT_PROBE,
                                             watch->process->key.pid, text});
}

bool watch_advance(struct watch *watch, uint64_t now_ns)
{
    if (watch->survey)
        return !watch->is_stopping && advance_survey(watch);
    watch->report = prober_report(watch->prober);
    if (watch->report.has_attached && !watch->armed_ns)
        mark_armed(watch, now_ns);
    if (watch->armed_ns && !watch->is_stopping) {
        bool is_over = watch->process->exited_ns || now_ns - watch->armed_ns >= watch->duration_ns;

        answer_waiters(watch, 0, NULL);
        if (is_over)
            watch_stop(watch);
        else if (now_ns >= watch->next_fill_ns)
            fill(watch, now_ns);
    }
    if (watch->report.result < 0)
        return fail(watch, watch->report.result, &watch->report.error);
    return !watch->report.has_ended;
}

void watch_note_sample(struct watch *watch, const struct store_sample *sample, uint32_t window)
{
    mix_add(watch->mix, sample, window);
    if (watch->totals)
        jvm_totals_note_stored(watch->totals, sample->thread.tid, sample->amount);
}

struct process *watch_process(const struct watch *watch)
{
    return watch->process;
}

json_t *watch_describe(const struct watch *watch)
{
    const struct prober_report *report = &watch->report;
    g_autofree char *source = watch->plan ? alloc_source_format(&watch->plan->source) : NULL;
    uint64_t passed_ns = watch->armed_ns ? clock_monotonic_ns() - watch->armed_ns : 0;
    double left_ns = watch->duration_ns > passed_ns ? watch->duration_ns - passed_ns : 0;

    return json_pack(
        "{si ss? ss so sI sI sI sf}", "pid", watch->process->key.pid, "source", source, "state",
        watch->is_stopping ? "ending"
        : watch->armed_ns  ? "armed"
                           : "starting",
        "seconds_left",
        watch->duration_ns == UINT64_MAX ? json_null() : json_real(left_ns / NS_PER_SECOND),
        "windows", (json_int_t)report->windows, "hits", (json_int_t)report->hits, "hit_cost_ns",
        (json_int_t)report->hit_cost_ns, "attached_share",
        passed_ns ? 1 - MIN((double)report->unseen_ns / passed_ns, 1) : 0.0);
}
