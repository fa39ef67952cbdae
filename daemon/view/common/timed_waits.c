/* Pairs waits with wake-ups, which the store keeps apart. A wake-up that has its own time belongs
 * to the wait of its thread that ended then. Others are merged over a span of time, and name a
 * wait's waker only where all that could be it agree. */
#include "view/common/timed_waits.h"

#include "base/clock.h"

/* Both times are cut to the millisecond. */
#define SLACK_NS (3 * NS_PER_MS / 2)
/* How far past the range the ends of its waits are looked for. */
#define LOOK_AHEAD_NS NS_PER_MINUTE

enum certainty {
    UNPAIRED,
    BY_SPAN,
    AMBIGUOUS,
    BY_TIME,
    BY_TIME_AND_STACK,
};

struct pairing_wait {
    struct timed_wait *wait;
    int64_t end_ns;
    enum certainty certainty;
    enum store_waker_context context;
    uint64_t waker_stack;
};

static void clear_wait(void *data)
{
    struct timed_wait *wait = data;
    g_clear_pointer(&wait->stack, stack_text_unref);
    g_clear_pointer(&wait->waker_stack, stack_text_unref);
}

GArray *timed_waits_new(size_t element_bytes)
{
    GArray *waits = g_array_new(false, false, element_bytes);
    g_array_set_clear_func(waits, clear_wait);
    return waits;
}

static int compare_to(const struct pairing_wait *candidate, const struct stored_thread *thread,
                      int64_t time_ns)
{
    const struct stored_thread *own = &candidate->wait->wait.thread;
    if (own->process != thread->process)
        return own->process->id < thread->process->id ? -1 : 1;
    if (own->tid != thread->tid)
        return own->tid < thread->tid ? -1 : 1;
    return (candidate->end_ns > time_ns) - (candidate->end_ns < time_ns);
}

static int by_thread_and_end(const void *left, const void *right_data)
{
    const struct pairing_wait *right = right_data;
    return compare_to(left, &right->wait->wait.thread, right->end_ns);
}

static guint first_from(const GArray *candidates, const struct stored_thread *thread,
                        int64_t time_ns)
{
    guint low = 0;
    for (guint high = candidates->len; low < high;) {
        guint middle = (low + high) / 2;
        if (compare_to(&g_array_index(candidates, struct pairing_wait, middle), thread, time_ns) <
            0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The stack of a long wait is read apart from that of its wake-up, and differs in the kernel. */
static enum certainty judge(const struct stored_wait *wait, const struct stored_wakeup *wakeup)
{
    bool is_timed = wakeup->from_ns == wakeup->to_ns;
    if (wait->stack == wakeup->stack)
        return is_timed ? BY_TIME_AND_STACK : BY_SPAN;
    bool is_as_long = ABS((int64_t)wakeup->waited_ns - wait->length_ns) < wait->length_ns / 100;
    return is_timed && (is_as_long || wait->length_ns >= NS_PER_SECOND) ? BY_TIME : UNPAIRED;
}

static void pair(void *candidates_data, const struct stored_wakeup *wakeup)
{
    const GArray *candidates = candidates_data;
    for (guint i = first_from(candidates, &wakeup->thread, wakeup->from_ns - SLACK_NS);
         i < candidates->len; i++) {
        struct pairing_wait *candidate = &g_array_index(candidates, struct pairing_wait, i);
        if (compare_to(candidate, &wakeup->thread, wakeup->to_ns + SLACK_NS) > 0)
            break;
        enum certainty certainty = judge(&candidate->wait->wait, wakeup);
        if (certainty == BY_SPAN && candidate->certainty == BY_SPAN &&
            (candidate->wait->waker.tid != wakeup->waker.tid ||
             candidate->waker_stack != wakeup->waker_stack))
            candidate->certainty = AMBIGUOUS;
        if (certainty <= candidate->certainty)
            continue;
        candidate->certainty = certainty;
        candidate->context = wakeup->context;
        candidate->waker_stack = wakeup->waker_stack;
        candidate->wait->waker = wakeup->waker;
    }
}

static int read_wakeups(GArray *candidates, const struct selection *selection,
                        struct store_reader *reader, struct error *error)
{
    struct selection ends = *selection;
    ends.from_ns = INT64_MAX;
    ends.to_ns = 0;
    ends.reasons = 0;
    ends.object = NULL;
    ends.hide_idle = false;
    for (guint i = 0; i < candidates->len; i++) {
        int64_t end_ns = g_array_index(candidates, struct pairing_wait, i).end_ns;
        ends.from_ns = MIN(ends.from_ns, end_ns - SLACK_NS);
        if (end_ns - LOOK_AHEAD_NS < selection->to_ns)
            ends.to_ns = MAX(ends.to_ns, end_ns + SLACK_NS);
    }
    g_array_sort(candidates, by_thread_and_end);
    return store_read_wakeups(reader, &(struct store_query){&ends, .step_ns = 1}, pair, candidates,
                              error);
}

int timed_waits_complete(GArray *waits, const struct answer *answer, struct store_reader *reader,
                         struct stack_cache *stacks, struct error *error)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct pairing_wait));
    for (guint i = 0; i < waits->len; i++) {
        struct timed_wait *timed =
            (void *)(waits->data + (size_t)i * g_array_get_element_size(waits));
        const struct stored_wait *wait = &timed->wait;
        struct pairing_wait candidate = {timed, wait->from_ns + wait->length_ns};
        timed->stack = stack_text_ref(stack_cache_text(stacks, wait->stack));
        if (wait->length_ns && wait->state != STATE_RUNNABLE)
            g_array_append_val(candidates, candidate);
    }
    int result = read_wakeups(candidates, answer->selection, reader, error);
    for (guint i = 0; i < candidates->len; i++) {
        const struct pairing_wait *candidate = &g_array_index(candidates, struct pairing_wait, i);
        if (candidate->certainty == UNPAIRED || candidate->certainty == AMBIGUOUS ||
            candidate->context == STORE_WAKER_UNKNOWN)
            candidate->wait->waker = (struct stored_thread){0};
        else
            candidate->wait->waker_stack =
                stack_text_ref(stack_cache_text(stacks, candidate->waker_stack));
    }
    return result ?: stack_cache_status(stacks, error);
}

int timed_waits_check_detail(struct answer *answer, struct store_reader *reader,
                             struct error *error)
{
    struct store_coverage coverage;
    int result = store_read_coverage(reader, &(struct store_query){answer->selection, .step_ns = 1},
                                     &coverage, error);
    if (result < 0)
        return result;
    answer->quality.resolution_ns = coverage.resolution_ns;
    if (coverage.resolution_ns > NS_PER_MS)
        quality_note(&answer->quality,
                     "Part of the range has lost its detail, and has only its longest waits left.");
    return 0;
}

char *timed_wait_waker_text(const struct timed_wait *wait)
{
    const struct stored_process *process = wait->waker.process;
    if (!process)
        return g_strdup(wait->waker_stack ? "[interrupt]" : "-");
    return g_strdup_printf("%s in %s (PID %u)", wait->waker.name, stored_process_title(process),
                           process->about.pid);
}

json_t *timed_wait_cause_json(const struct stored_wait *wait)
{
    const struct wait_object *object = wait->object;
    return json_pack("{ss ss sb ss? ss?}", "state",
                     wait->state ? wait_state_names[wait->state] : "running", "reason",
                     wait_reason_names[wait->reason], "idle", wait->purpose == PURPOSE_IDLE,
                     "object", object ? object->name : NULL, "object_type",
                     object ? object_type_names[object->type] : NULL);
}
