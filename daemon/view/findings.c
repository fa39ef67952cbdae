/* What stands out in a selection, in plain sentences. Each rule reads other views' answers, so a
 * finding always agrees with the view that it links to, and stays silent on thin evidence. */
#include "base/clock.h"
#include "format/figures.h"
#include "view/answer.h"
#include "view/packages.h"

#define MIN_DELAY_NS (100.0 * NS_PER_MS)
#define LONG_BLOCK_NS (10.0 * NS_PER_SECOND)
#define NOTABLE_SHARE 0.1
#define NOTABLE_KERNEL_SHARE 0.4
#define NOTABLE_LOSS 0.01

/* Idle pools wait on futexes too, so a lock counts only when the stack is acquiring one. */
#define ACQUIRING                                                                                  \
    "(?i)mutex_?(timed|clock)?lock|lll_lock_wait|rwlock_\\w*lock|lock_(contended|slow)|lockSlow|"  \
    "Mutex\\)?(::|\\.)lock|ObjectMonitor::enter|ReentrantLock\\.lock|(Read|Write)Lock\\.lock|"     \
    "take_gil|lock_PyThread_acquire_lock"
#define IDLING                                                                                     \
    "(?i)cond_(timed|clock)?wait|Object\\.wait|\\.await|Queue\\.(take|poll)|"                      \
    "Condition\\.wait"
/* Threads of HotSpot's collectors, and the entry points of V8's, CPython's and Go's. */
#define COLLECTING                                                                                 \
    "^(GC Thread|G1 |ZWorker|ZDirector|ZDriver|Shenandoah)|VM_(G1|Gen|Parallel|Serial)\\w*::doit|" \
    "Heap::(Collect|PerformGarbage)|Scavenger|ConcurrentMarking|Sweeper::|^_?gc_collect|"          \
    "^_PyGC_Collect|^runtime\\.(gcBgMarkWorker|gcAssistAlloc|bgsweep)"

enum {
    MIN_SAMPLES = 100,
    ROWS = 1000
};

struct inquiry {
    struct answer *answer;
    json_t *findings;
    double on_cpu_ns;
};

struct finding {
    const char *type;
    const char *view;
    double share;
    const char *parameter; /* for the view, or NULL */
    const char *value;
};

G_GNUC_PRINTF(3, 4)
static void report(struct inquiry *inquiry, struct finding finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_t *parameters =
        finding.parameter ? json_pack("{ss}", finding.parameter, finding.value) : json_object();
    json_array_append_new(inquiry->findings,
                          json_pack("{ss ss so ss so}", "type", finding.type, "text", text, "share",
                                    json_ratio(MIN(finding.share, 1), 1), "view", finding.view,
                                    "parameters", parameters));
}

/* The inquiry's range, processes and threads, with another kind and no reshaping. */
static struct selection narrow(const struct inquiry *inquiry, enum sample_kind kind)
{
    struct selection selection = *inquiry->answer->selection;
    selection.kind = kind;
    selection.weight = WEIGHT_AMOUNT;
    selection.group = GROUP_THREAD;
    selection.states = selection.reasons = selection.exclude = selection.points = 0;
    selection.include = UINT_MAX;
    selection.hide_idle = selection.merge_short = false;
    return selection;
}

/* Gives the JSON of another view through `*json`. */
static int consult(const struct inquiry *inquiry, int (*make)(struct answer *, struct error *),
                   enum sample_kind kind, json_t **json, struct error *error)
{
    struct selection selection = narrow(inquiry, kind);
    g_auto(Answer) answer = {0};
    int result = answer_begin(&answer, inquiry->answer->reader, &selection, error);
    answer.limit = ROWS;
    if (result == 0)
        result = make(&answer, error);
    *json = json_incref(answer.json);
    return result;
}

static int examine_processes(struct inquiry *inquiry, struct error *error)
{
    json_auto_t *answer = NULL;
    int result = consult(inquiry, processes_answer, KIND_CPU, &answer, error);
    const json_t *processes = json_object_get(answer, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        inquiry->on_cpu_ns += json_number_at(process, "on_cpu_ns");
        if (json_is_true(json_object_get(process, "oom_killed")))
            report(inquiry, (struct finding){"oom_kill", "alloc", 1, "kind", "faults"},
                   "The kernel killed %s (PID %.0f) for lack of memory. Page faults show which "
                   "stacks made it grow.",
                   json_text_at(process, "name"), json_number_at(process, "pid"));
    }
    return result;
}

static int examine_run_queue(struct inquiry *inquiry, struct error *error)
{
    json_auto_t *answer = NULL;
    int result = consult(inquiry, contenders_answer, KIND_CPU, &answer, error);
    double wanted_ns = inquiry->on_cpu_ns + json_number_at(answer, "runnable_ns");
    double notable_ns = MAX(MIN_DELAY_NS, NOTABLE_SHARE * wanted_ns);
    double quota_ns = json_number_at(answer, "quota_ns");
    g_autofree char *quota = figure_nanoseconds(quota_ns);
    if (quota_ns >= notable_ns)
        report(inquiry, (struct finding){"throttled", "scheduler", quota_ns / wanted_ns},
               "Its own CPU quota held it back for %s, %.0f%% of the time that it wanted a CPU.",
               quota, 100 * quota_ns / wanted_ns);

    const json_t *contenders = json_object_get(answer, "processes");
    for (size_t i = 0; i < json_array_size(contenders); i++) {
        const json_t *contender = json_array_get(contenders, i);
        double delay_ns = json_number_at(contender, "delay_ns");
        if (json_is_true(json_object_get(contender, "own")) || delay_ns < notable_ns)
            continue;
        g_autofree char *delay = figure_nanoseconds(delay_ns);
        report(inquiry, (struct finding){"neighbour", "scheduler", delay_ns / wanted_ns},
               "A neighbour, %s (PID %.0f), had its CPU for %s, %.0f%% of the time that it "
               "wanted one.",
               json_text_at(contender, "name"), json_number_at(contender, "pid"), delay,
               100 * delay_ns / wanted_ns);
        break;
    }
    return result;
}

static char *join_frames(const json_t *stack)
{
    GString *text = g_string_new("");
    for (size_t i = 0; i < json_array_size(stack); i++)
        g_string_append_printf(text, "%s;", json_string_value(json_array_get(stack, i)));
    return g_string_free(text, false);
}

/* The function that is acquiring a lock in this stack, or NULL. */
static const char *lock_taker(const json_t *stack)
{
    g_autofree char *text = join_frames(stack);
    if (!g_regex_match_simple(ACQUIRING, text, 0, 0) ||
        (g_regex_match_simple(IDLING, text, 0, 0) && !strstr(text, "take_gil")))
        return NULL;

    g_autoptr(GRegex) acquiring = g_regex_new(ACQUIRING, 0, 0, NULL);
    const char *caller = "unnamed code";
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const char *frame = json_string_value(json_array_get(stack, i));
        if (g_regex_match(acquiring, frame, 0, NULL))
            break;
        caller = frame;
    }
    return caller;
}

static int examine_locks(struct inquiry *inquiry, struct error *error)
{
    json_auto_t *answer = NULL;
    int result = consult(inquiry, wakers_answer, KIND_OFFCPU, &answer, error);
    const json_t *rows = json_object_get(answer, "wakers");
    const json_t *worst = NULL;
    const char *taker = NULL;
    double wait_ns = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!g_str_equal(json_text_at(row, "reason"), wait_reason_names[REASON_LOCK]))
            continue;
        const char *found = lock_taker(json_object_get(json_object_get(row, "blocked"), "stack"));
        if (found && !worst) {
            worst = row;
            taker = found;
        }
        if (found && g_str_equal(found, taker))
            wait_ns += json_number_at(row, "wait_ns");
    }

    double share = wait_ns / (wait_ns + inquiry->on_cpu_ns + 1);
    g_autofree char *wait = figure_nanoseconds(wait_ns);
    if (wait_ns >= MIN_DELAY_NS && share >= 2 * NOTABLE_SHARE)
        report(inquiry, (struct finding){"lock", "wakers", share, "reason", "lock"},
               "Threads waited %s for a lock in %s. The thread that released it most was %s.", wait,
               taker, json_text_at(json_object_get(worst, "waker"), "name"));
    return result;
}

static int examine_blocked(struct inquiry *inquiry, struct error *error)
{
    json_auto_t *answer = NULL;
    int result = consult(inquiry, blocked_answer, KIND_OFFCPU, &answer, error);
    const json_t *threads = json_object_get(answer, "threads");
    const json_t *longest = NULL;
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        bool is_stuck =
            g_str_equal(json_text_at(thread, "state"), wait_state_names[STATE_UNINTERRUPTIBLE]) ||
            lock_taker(json_object_get(thread, "stack"));
        if (is_stuck && json_number_at(thread, "wait_ns") >= LONG_BLOCK_NS && count++ == 0)
            longest = thread;
    }
    if (!longest)
        return result;

    const char *taker = lock_taker(json_object_get(longest, "stack"));
    g_autofree char *wait = figure_nanoseconds(json_number_at(longest, "wait_ns"));
    g_autofree char *more = g_strdup_printf(" %u threads are stuck in all.", count);
    report(inquiry,
           (struct finding){"blocked", "offcpu", 1, "reason", json_text_at(longest, "reason")},
           "The thread %s has been blocked for %s %s%s.%s", json_text_at(longest, "name"), wait,
           taker ? "on a lock in " : "in an uninterruptible wait", taker ? taker : "",
           count > 1 ? more : "");
    return result;
}

/* The share of the weight whose stack has a frame in the kernel, or one that collects garbage. */
static void weigh_overheads(const struct profile *profile, double *kernel, double *collecting)
{
    g_autoptr(GRegex) collects = g_regex_new(COLLECTING, G_REGEX_OPTIMIZE, 0, NULL);
    g_autofree bool *frame_collects = g_new0(bool, profile->frames->len + 1);
    g_autofree bool *stack_collects = g_new0(bool, profile->stacks->len);
    for (uint32_t id = 0; id < profile->frames->len; id++)
        frame_collects[id] = g_regex_match(collects, profile_frame(profile, id)->name, 0, NULL);

    double total = profile_total(profile).weight;
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        stack_collects[id] = stack_collects[stack->parent] || frame_collects[stack->frame];
        *collecting += stack_collects[id] ? stack->self.weight / total : 0;
        *kernel += profile_leaf(profile, id)->kind == FRAME_KERNEL ? stack->self.weight / total : 0;
    }
}

static void report_unnamed(struct inquiry *inquiry, const json_t *quality)
{
    double share = json_number_at(quality, "unnamed");
    const json_t *worst = json_array_get(json_object_get(quality, "unnamed_modules"), 0);
    const char *module = json_text_at(worst, "module");
    if (share < NOTABLE_SHARE)
        return;
    g_autofree char *advice = packages_symbol_advice(module);
    report(inquiry, (struct finding){"unnamed", "cpu", share},
           "%.0f%% of its CPU time is in code without names, most of it in %s. %s", 100 * share,
           *module ? module : "generated code", advice);
}

static int examine_cpu(struct inquiry *inquiry, struct error *error)
{
    struct selection selection = narrow(inquiry, KIND_CPU);
    g_auto(Answer) answer = {0};
    g_autoptr(Profile) profile = profile_new();
    int result = answer_begin(&answer, inquiry->answer->reader, &selection, error);
    if (result == 0)
        result = answer_read_profile(&answer, profile, error);
    if (result < 0)
        return result;
    quality_clear(&inquiry->answer->quality);
    quality_init(&inquiry->answer->quality);
    quality_merge(&inquiry->answer->quality, &answer.quality);
    json_auto_t *quality = quality_to_json(&answer.quality);
    if (profile_total(profile).count < MIN_SAMPLES)
        return 0;

    double kernel = 0;
    double collecting = 0;
    double lost = json_number_at(quality, "lost");
    weigh_overheads(profile, &kernel, &collecting);
    if (collecting >= NOTABLE_SHARE)
        report(inquiry, (struct finding){"gc", "cpu", collecting, "group", "pool"},
               "Garbage collection takes %.0f%% of its CPU time.", 100 * collecting);
    if (kernel >= NOTABLE_KERNEL_SHARE)
        report(inquiry, (struct finding){"kernel", "cpu", kernel, "match", "_\\[k\\]$"},
               "%.0f%% of its CPU time is spent in the kernel.", 100 * kernel);
    report_unnamed(inquiry, quality);
    if (lost >= NOTABLE_LOSS)
        report(inquiry, (struct finding){"lost", "cpu", lost},
               "%.0f%% of the host's samples in this range were lost, so totals are too low.",
               100 * lost);
    return 0;
}

int findings_answer(struct answer *answer, struct error *error)
{
    /* The first sets `on_cpu_ns`; the order is that of the findings. */
    static int (*const rules[])(struct inquiry *, struct error *) = {
        examine_processes, examine_blocked, examine_run_queue, examine_locks, examine_cpu,
    };
    struct inquiry inquiry = {answer, json_array()};
    answer_set(answer, "findings", inquiry.findings);
    int result = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(rules) && result == 0; i++)
        result = rules[i](&inquiry, error);
    return result;
}
