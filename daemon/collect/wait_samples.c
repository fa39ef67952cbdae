/* A long wait can arrive twice, in either order: as a blocked stack while it lasts, and from the
 * thread when it ends. It is stored once. */
#include "collect/wait_samples.h"

#include "base/clock.h"
#include "collect/threads/reasons.h"
#include "process/procfs.h"

/* Repeated waits that add up to this are also stored as one. */
#define MIN_REPEATED_NS (100 * NS_PER_MS)

/* The blocked or the runnable part of a wait. */
struct part {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t weight_ns;
    enum wait_state state;
    const struct wait_verdict *verdict; /* of a blocked part; else NULL */
    bool is_repeat;                     /* of a timed wait, which has been counted */
};

static uint64_t part_length(const struct part *part)
{
    return part->end_ns > part->start_ns ? part->end_ns - part->start_ns : 1;
}

/* How many waits the part stands for. */
static uint64_t part_count(const struct part *part)
{
    if (part->is_repeat)
        return 0;
    return MAX((part->weight_ns + part_length(part) / 2) / part_length(part), 1);
}

/* Returns true if the store has this part already, from a blocked stack. */
static bool settle_blocked_stack(const struct samples *samples, struct tracked_thread *thread,
                                 const struct part *part)
{
    if (thread->open_wait.start_ns == part->start_ns) {
        thread_table_close_wait(samples->threads, thread, part->end_ns);
        return true;
    }
    thread->waits_done_ns = MAX(thread->waits_done_ns, part->end_ns);
    return thread->closed_wait_ns == part->start_ns;
}

static void store_part(const struct samples *samples, const struct sample *sample,
                       const struct part *part, enum wait_reason reason, uint64_t amount_ns)
{
    bool is_exact = part->weight_ns == part_length(part);

    if (!amount_ns)
        return;
    store_writer_sample(samples->writer,
                        &(struct store_sample){
                            .thread = sample->stored,
                            .stack = sample->stack,
                            .kind = KIND_OFFCPU,
                            .time_ns = timebase_time(samples->timebase, part->start_ns),
                            .duration_ns = is_exact ? (int64_t)part->weight_ns : 0,
                            .wait_ns = is_exact ? 0 : (int64_t)part_length(part),
                            /* A part that is split between two reasons is counted once. */
                            .count = amount_ns * 2 > part->weight_ns ? part_count(part) : 0,
                            .amount = store_round_wait(amount_ns),
                            .state = part->state,
                            .reason = reason,
                            .labels = sample->labels,
                            .object = part->verdict ? wait_verdict_object(part->verdict) : NULL,
                            .purpose = part->verdict ? part->verdict->purpose : PURPOSE_STALLED,
                        });
}

static const struct wait_target *target_of(const struct sample *sample)
{
    return &((const struct wait_record *)sample->record)->target;
}

static struct store_wait describe_long_wait(const struct samples *samples,
                                            const struct sample *sample,
                                            const struct wait_verdict *verdict)
{
    const struct wait_detail *wait = &sample->record->wait;

    return (struct store_wait){
        .thread = sample->stored,
        .role = STORE_WAIT_STACK,
        .stack = sample->stack,
        .start_ns = timebase_time(samples->timebase, wait->start_ns),
        .since_ns = timebase_time(samples->timebase, wait->start_ns),
        .state = thread_accounting_wait_state(wait->state),
        .reason = verdict->reason,
        .labels = sample->labels,
        .object = wait_verdict_object(verdict),
        .purpose = verdict->purpose,
        .is_older = target_of(sample)->flags & TARGET_IS_OLDER,
        .lock = verdict->lock,
    };
}

static void open_repeats(const struct samples *samples, const struct sample *sample,
                         struct store_wait wait)
{
    uint64_t since_ns = target_of(sample)->repeated_ns;

    wait.role = STORE_WAIT_REPEATED;
    wait.start_ns = wait.since_ns = timebase_time(samples->timebase, since_ns);
    thread_table_open_repeats(samples->threads, sample->thread, &wait, since_ns,
                              sample->record->header.time_ns);
}

/* The wait that a holder ends is the last of its repeats. The GIL's are too many to keep. */
static void follow_repeats(const struct samples *samples, const struct sample *sample,
                           const struct part *part)
{
    const struct wait_target *target = target_of(sample);
    bool is_last = target->held_weight_ns;

    if (part->is_repeat && is_last && part->verdict->reason != REASON_GIL &&
        part->end_ns - target->repeated_ns >= MIN_REPEATED_NS &&
        sample->thread->repeats.since_ns != target->repeated_ns)
        open_repeats(samples, sample, describe_long_wait(samples, sample, part->verdict));
    thread_table_extend_repeats(samples->threads, sample->thread, target->repeated_ns, part->end_ns,
                                is_last);
}

/* Where the kernel sees no lock, as in PostgreSQL, the waker is taken to have had it throughout.
 * The GIL's holders are known from CPU samples. */
static uint64_t held_ns(const struct sample *sample, const struct part *part)
{
    const struct wait_target *target = target_of(sample);

    if (!part->verdict->lock || part->verdict->reason == REASON_GIL)
        return 0;
    return store_round_wait(target->flags & TARGET_HOLD_KNOWN ? target->held_weight_ns
                                                              : part->weight_ns);
}

static void store_blocked(const struct samples *samples, const struct sample *sample)
{
    const struct wait_detail *wait = &sample->record->wait;
    uint64_t repeated_ns = target_of(sample)->repeated_ns;
    struct wait_verdict verdict;

    wait_judge_decide(samples->judge, sample->resolved, sample->stack, &verdict);

    struct part part = {wait->start_ns,
                        wait->woken_ns,
                        wait->blocked_weight_ns,
                        thread_accounting_wait_state(wait->state),
                        &verdict,
                        verdict.purpose == PURPOSE_STALLED && repeated_ns &&
                            repeated_ns < wait->start_ns};
    struct wakeup_key key = {sample->thread->key, wait->start_ns};
    struct store_wakeup wakeup = {
        .thread = sample->stored,
        .stack = sample->stack,
        .reason = verdict.reason,
        .context = STORE_WAKER_UNKNOWN,
        .time_ns = timebase_time(samples->timebase, part.end_ns),
        .count = part_count(&(struct part){part.start_ns, part.end_ns, part.weight_ns}),
        .waited_ns = store_round_wait(part.weight_ns),
        .object = wait_verdict_object(&verdict),
        .purpose = verdict.purpose,
        .held_ns = held_ns(sample, &part),
    };

    if (sample->thread->open_wait.start_ns == part.start_ns) {
        struct store_wait known = describe_long_wait(samples, sample, &verdict);

        store_writer_wait_complete(samples->writer, &known);
    }
    if (!settle_blocked_stack(samples, sample->thread, &part))
        store_part(samples, sample, &part, wakeup.reason, part.weight_ns);
    follow_repeats(samples, sample, &part);
    if (samples->wakeups && wait->has_waker)
        wakeups_add_wakee(samples->wakeups, &key, &wakeup, timebase_now(samples->timebase));
    else if (samples->wakeups)
        store_writer_wakeup(samples->writer, &wakeup);
}

static void store_delay(const struct samples *samples, const struct sample *sample,
                        const struct part *part, enum store_contention cause, uint64_t delay_ns)
{
    struct store_delay delay = {
        .thread = sample->stored,
        .cause = cause,
        .from_ns = timebase_time(samples->timebase, part->start_ns),
        .to_ns = timebase_time(samples->timebase, part->end_ns),
        .count = delay_ns * 2 > part->weight_ns ? part_count(part) : 0,
        .delay_ns = delay_ns,
    };

    if (!delay_ns)
        return;
    if (cause == STORE_CONTENTION_TASK)
        delay.contender = process_registry_add_neighbour(
            samples->registry, &sample->record->wait.contender, part->end_ns);
    store_writer_delay(samples->writer, &delay);
}

static void store_runnable(const struct samples *samples, const struct sample *sample)
{
    const struct wait_detail *wait = &sample->record->wait;
    struct part part = {wait->woken_ns, sample->record->header.time_ns, wait->runnable_weight_ns,
                        STATE_RUNNABLE};
    double throttled_share = (double)wait->throttled_ns / (double)part_length(&part);
    uint64_t quota_ns = MIN((uint64_t)(throttled_share * (double)part.weight_ns), part.weight_ns);
    bool has_contender = wait->contender.comm[0] || wait->contender.process.pid;

    if (!settle_blocked_stack(samples, sample->thread, &part)) {
        store_part(samples, sample, &part, REASON_QUOTA, quota_ns);
        store_part(samples, sample, &part, REASON_PREEMPTED, part.weight_ns - quota_ns);
    }
    store_delay(samples, sample, &part, STORE_CONTENTION_QUOTA, quota_ns);
    store_delay(samples, sample, &part,
                has_contender ? STORE_CONTENTION_TASK : STORE_CONTENTION_UNKNOWN,
                part.weight_ns - quota_ns);
}

void wait_samples_store_ended(const struct samples *samples, const struct sample *sample)
{
    if (sample->record->wait.blocked_weight_ns)
        store_blocked(samples, sample);
    if (sample->record->wait.runnable_weight_ns)
        store_runnable(samples, sample);
}

/* Whether this is a better stack for the wait that is open, to stand for the rest of it. */
static bool is_retake(const struct open_wait *known, const struct sample *sample)
{
    return known->start_ns == sample->record->wait.start_ns && !known->end_ns &&
           known->was_hurried && !sample->was_hurried;
}

/* For g_free(); NULL if there is no holder. That of a file lock is another process. */
static char *name_holder(const struct samples *samples, const struct sample *sample, uint32_t tid)
{
    if (!tid)
        return NULL;
    const char *name =
        target_of(sample)->call == CALL_FILE_LOCK
            ? NULL
            : resolver_thread_name(samples->resolver, sample->resolved->process, tid);

    return name ? g_strdup(name) : g_strchomp(procfs_read((pid_t)tid, "comm") ?: g_strdup(""));
}

void wait_samples_store_waiting(const struct samples *samples, const struct sample *sample)
{
    const struct wait_detail *wait = &sample->record->wait;
    struct tracked_thread *thread = sample->thread;
    const struct open_wait *known = &thread->open_wait;
    struct wait_verdict verdict = {wait->throttled_ns ? REASON_QUOTA : REASON_PREEMPTED,
                                   PURPOSE_STALLED};

    /* Nothing would close the wait of a thread that has been forgotten. */
    if (!thread->accounting.counting && !thread->ended_ns)
        return;
    if (wait->state != THREAD_RUNNABLE)
        wait_judge_decide(samples->judge, sample->resolved, sample->stack, &verdict);

    struct store_wait open = describe_long_wait(samples, sample, &verdict);
    g_autofree char *holder_name = name_holder(samples, sample, verdict.holder);

    open.holder = (struct store_thread){.tid = verdict.holder, .name = holder_name};
    open.is_held_by_process = verdict.is_held_by_process;
    if (target_of(sample)->repeated_ns && verdict.purpose == PURPOSE_STALLED)
        open_repeats(samples, sample, open);
    if (is_retake(known, sample))
        open.start_ns = timebase_time(samples->timebase, sample->record->header.time_ns);
    else if (wait->start_ns < thread->waits_done_ns || wait->start_ns <= known->start_ns)
        return;
    else if (known->start_ns)
        thread_table_close_wait(samples->threads, thread, known->end_ns ?: wait->start_ns);
    store_writer_wait_begin(samples->writer, &open);
    /* The thread may have left the scope while its stack was being named. */
    thread->open_wait = (struct open_wait){wait->start_ns, thread->ended_ns, sample->was_hurried};
}

void wait_samples_store_waker(const struct samples *samples, const struct resolved_stack *resolved,
                              struct store_stack stack)
{
    const struct sample_record *record = resolved->header;
    const struct waker_detail *detail = &record->waker;
    struct wakeup_key key = {record->header.thread, detail->wait_start_ns};
    struct store_wakeup half = {.waker_stack = stack};
    g_autofree char *comm = g_strndup(detail->comm, COMM_BYTES);

    half.context = reasons_of_wakeup(&half.waker_stack);
    if (detail->is_idle)
        half.context = STORE_WAKER_INTERRUPT;
    if (half.context == STORE_WAKER_TASK) {
        half.waker.tid = detail->tid;
        if (detail->in_scope)
            half.waker.name =
                resolver_thread_name(samples->resolver, resolved->process, detail->tid);
        half.waker.name = half.waker.name ?: comm;
        half.waker.process = detail->in_scope
                                 ? process_registry_add(samples->registry, resolved->process)
                                 : process_registry_add_neighbour(samples->registry, &detail->waker,
                                                                  record->header.time_ns);
    }
    wakeups_add_waker(samples->wakeups, &key, &half, timebase_now(samples->timebase));
}
