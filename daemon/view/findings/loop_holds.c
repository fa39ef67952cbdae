/* Finds where an event loop was held up, from the times of its thread's samples and waits.
 *
 * A run is a series of those in one callback, with none elsewhere between. Only one long wait shows
 * a hold. Any other run is a spell: it may be many brief calls, with turns of the loop between them
 * that no sample met. On a loop that never rests, each sample is then as likely as any other to end
 * its run, so the runs' lengths fall off geometrically, and such runs do not count. */
#include <math.h>

#include "base/clock.h"
#include "view/findings/task_symptoms.h"

#define MIN_HOLD_NS (100 * NS_PER_MS)
#define MIN_SPELL_NS (50 * NS_PER_MS)
/* Only so much of the range's end is read, since that takes every sample. */
#define MAX_RANGE_NS (15 * NS_PER_MINUTE)
/* A pause this long, and of several periods, is no gap between two samples. */
#define PAUSE_NS (40 * NS_PER_MS)
#define ROUNDING_NS (2 * NS_PER_MS)
#define MIN_DENSITY 0.8
/* In a geometric series 28% are shorter than a third of the mean. */
#define GEOMETRIC_BRIEF_SHARE 0.1

enum {
    PAUSE_PERIODS = 4,
    MIN_RUNS_TO_JUDGE = 8,
    MAX_PROCESSES = 64,
    MAX_EVENTS = 1 << 18, /* of one process */
};

struct loop_stack {
    const struct frame
        *callback; /* the program's first frame past the loop and awaiters; or NULL */
    const struct frame *function;
    bool is_unknown; /* cut off, so it neither adds to a run nor ends one */
};

struct loop_event {
    const struct stored_process *process;
    const struct loop_stack *stack;
    int64_t from_ns;
    int64_t to_ns;
    int64_t long_wait_ns; /* the whole length of the long wait that it is a part of; or 0 */
    uint32_t tid;
    enum wait_state state; /* STATE_NONE on a CPU */
};

struct loop_run {
    const struct loop_event *first;
    const struct loop_event *end;
    int64_t to_ns;
    double own_ns; /* on a CPU or blocked */
    double blocked_ns;
    double queued_ns;
    bool is_alone; /* the loop rested after it */
};

struct loop_reading {
    struct store_reader *reader;
    GHashTable *stacks;   /* struct loop_stack, by ID */
    GHashTable *awaiters; /* identities of the frames at which a task was seen to await a future */
    GPtrArray *frames;
    GArray *events;
    bool is_capped;
};

static bool is_loop(const struct frame *frame)
{
    return g_str_equal(frame->name, "uv_run") ||
           g_str_equal(frame->name, "BaseEventLoop._run_once") || strstr(frame->module, "/uvloop/");
}

static bool is_programs(const struct frame *frame)
{
    return (frame->kind == FRAME_JAVASCRIPT || frame->kind == FRAME_PYTHON) &&
           (frame->category == CATEGORY_APP || frame->category == CATEGORY_DEPS);
}

/* A blocked thread's Python frames are read a moment after the rest, and may be those of the
 * callback that followed the loop's own wait. A callback's own epoll is under a selector. */
static bool is_loops_wait(const GPtrArray *frames)
{
    const struct frame *python = NULL;

    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];

        python = frame->kind == FRAME_PYTHON ? frame : python;
        if (python && frame->kind == FRAME_KERNEL && strstr(frame->name, "epoll_"))
            return !g_str_has_suffix(python->name, "select");
    }
    return false;
}

/* A running task's stack does not mark where its awaiters end, but they are parked tasks too. */
static void add_awaiter(void *context, const struct stored_sample *sample)
{
    const struct loop_reading *reading = context;
    GPtrArray *frames = reading->frames;

    if (store_stack_frames(reading->reader, sample->stack, frames, NULL) >= 0 && frames->len)
        g_hash_table_add(reading->awaiters,
                         (void *)((const struct frame *)frames->pdata[frames->len - 1])->identity);
}

static const struct loop_stack *classify(const struct loop_reading *reading, uint64_t id)
{
    struct loop_stack *stack = g_hash_table_lookup(reading->stacks, (void *)id);
    const GPtrArray *frames = reading->frames;
    bool is_in_loop = false;
    bool follows_awaiter = false;

    if (stack)
        return stack;
    stack = g_new0(struct loop_stack, 1);
    g_hash_table_insert(reading->stacks, (void *)id, stack);
    store_stack_frames(reading->reader, id, reading->frames, NULL);
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];

        stack->is_unknown |= frame->kind == FRAME_MARKER;
        is_in_loop |= is_loop(frame);
        if (is_in_loop && is_programs(frame) && (follows_awaiter || !stack->callback)) {
            stack->callback = stack->function = frame;
            follows_awaiter = false;
        }
        follows_awaiter |= g_hash_table_contains(reading->awaiters, (void *)frame->identity);
        if (!is_in_loop || !is_programs(frame))
            continue;
        if (frame->category == CATEGORY_APP || !stack->function ||
            stack->function->category != CATEGORY_APP)
            stack->function = frame;
    }
    if (is_loops_wait(frames))
        stack->callback = NULL;
    return stack;
}

/* Rows without a thread's ID are of minutes and hours, which have no times. */
static void add_event(void *context, const struct stored_sample *sample)
{
    struct loop_reading *reading = context;
    struct loop_event event = {sample->thread.process, .from_ns = sample->from_ns,
                               .to_ns = sample->to_ns, .tid = sample->thread.tid,
                               .state = sample->state};
    int64_t wait_ns = MAX(sample->wait_ns, sample->to_ns - sample->from_ns);

    if (!event.tid)
        return;
    if (reading->events->len >= MAX_EVENTS) {
        reading->is_capped = true;
        return;
    }
    if ((event.state == STATE_SLEEPING || event.state == STATE_UNINTERRUPTIBLE) &&
        wait_ns >= MIN_HOLD_NS)
        event.long_wait_ns = wait_ns;
    event.stack = classify(reading, sample->stack);
    if (sample->kind == KIND_CPU) {
        event.from_ns -= (int64_t)sample->amount / 2;
        event.to_ns += (int64_t)sample->amount / 2;
    } else if (event.to_ns == event.from_ns) {
        event.to_ns += sample->wait_ns;
    }
    /* A wait for a CPU is no sign that the loop has gone on. */
    if (!event.stack->is_unknown && (event.stack->callback || event.state != STATE_RUNNABLE))
        g_array_append_val(reading->events, event);
}

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_threads(const struct loop_event *left, const struct loop_event *right)
{
    return COMPARE(left->process->id, right->process->id) ?: COMPARE(left->tid, right->tid);
}

static int compare_events(const void *a, const void *b)
{
    const struct loop_event *left = a;
    const struct loop_event *right = b;

    return compare_threads(left, right) ?: COMPARE(left->from_ns, right->from_ns);
}

static bool is_same_function(const struct frame *left, const struct frame *right)
{
    return left && right && g_str_equal(left->name, right->name) &&
           g_str_equal(left->file, right->file) && left->first_line == right->first_line;
}

static bool follows_pause(const struct loop_event *event, int64_t last_ns)
{
    int64_t period_ns = event->state == STATE_NONE ? event->to_ns - event->from_ns : 0;

    return event->from_ns - last_ns >= MAX(PAUSE_NS, PAUSE_PERIODS * period_ns);
}

/* A long wait is a run of its own, in as many parts as it has buckets. */
static bool continues(const struct loop_run *run, const struct loop_event *event)
{
    if (!is_same_function(event->stack->callback, run->first->stack->callback) ||
        follows_pause(event, run->to_ns))
        return false;
    if (!run->first->long_wait_ns)
        return !event->long_wait_ns;
    return event->long_wait_ns &&
           event->to_ns - run->first->from_ns <= event->long_wait_ns + ROUNDING_NS;
}

static struct loop_run take_run(const struct loop_event *first, const struct loop_event *end)
{
    struct loop_run run = {first, first, first->from_ns};

    for (; run.end < end && (run.end == first || continues(&run, run.end)); run.end++) {
        double length_ns = (double)(run.end->to_ns - run.end->from_ns);

        *(run.end->state == STATE_RUNNABLE ? &run.queued_ns : &run.own_ns) += length_ns;
        if (run.end->state == STATE_SLEEPING || run.end->state == STATE_UNINTERRUPTIBLE)
            run.blocked_ns += length_ns;
        run.to_ns = MAX(run.to_ns, run.end->to_ns);
    }

    int64_t idle_ns = 0;

    for (const struct loop_event *next = run.end; next < end && !next->stack->callback; next++)
        idle_ns += next->state == STATE_SLEEPING ? next->to_ns - next->from_ns : 0;
    run.is_alone = idle_ns >= PAUSE_NS;
    return run;
}

/* The longest that a run could be by chance, if the runs are like those of brief calls; or 0. */
static double longest_by_chance(const GArray *runs)
{
    double mean_ns = 0;
    double shortest_ns = INFINITY;
    double brief = 0;

    for (guint i = 0; i < runs->len; i++) {
        mean_ns += g_array_index(runs, struct loop_run, i).own_ns / runs->len;
        shortest_ns = MIN(shortest_ns, g_array_index(runs, struct loop_run, i).own_ns);
    }
    for (guint i = 0; i < runs->len; i++)
        brief +=
            g_array_index(runs, struct loop_run, i).own_ns < MAX(mean_ns / 3, 1.5 * shortest_ns);
    if (runs->len < MIN_RUNS_TO_JUDGE || brief < GEOMETRIC_BRIEF_SHARE * runs->len ||
        shortest_ns >= MIN_HOLD_NS)
        return 0;
    return mean_ns * (log(runs->len) + 6);
}

/* The function that has more than half of the run's time, if any has. Else its callback. */
static const struct frame *find_holder(const struct loop_run *run)
{
    const struct frame *leader = NULL;
    double lead_ns = 0;
    double own_ns = 0;
    double all_ns = 0;

    for (const struct loop_event *event = run->first; event < run->end; event++) {
        double length_ns = (double)(event->to_ns - event->from_ns);

        lead_ns += is_same_function(leader, event->stack->function) ? length_ns : -length_ns;
        if (lead_ns < 0) {
            leader = event->stack->function;
            lead_ns = -lead_ns;
        }
    }
    for (const struct loop_event *event = run->first; event < run->end; event++) {
        all_ns += (double)(event->to_ns - event->from_ns);
        if (is_same_function(leader, event->stack->function))
            own_ns += (double)(event->to_ns - event->from_ns);
    }
    return own_ns > all_ns / 2 ? leader : run->first->stack->callback;
}

static void judge_thread(struct task_symptoms *symptoms, const struct loop_event *event,
                         const struct loop_event *end)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct loop_run));

    while (event < end) {
        struct loop_run run = event->stack->callback ? take_run(event, end) : (struct loop_run){0};

        if (run.own_ns > 0)
            g_array_append_val(runs, run);
        event = run.end ?: event + 1;
    }

    double chance_ns = longest_by_chance(runs);

    for (guint i = 0; i < runs->len; i++) {
        const struct loop_run *run = &g_array_index(runs, struct loop_run, i);
        double length_ns = (double)(run->to_ns - run->first->from_ns);

        if (run->own_ns < (run->is_alone ? MIN_SPELL_NS : MIN_HOLD_NS) ||
            run->own_ns + run->queued_ns < MIN_DENSITY * length_ns ||
            (run->own_ns < chance_ns && run->blocked_ns < MIN_HOLD_NS && !run->is_alone))
            continue;

        struct task_symptom *row =
            task_symptoms_row(run->first->long_wait_ns ? symptoms->holds : symptoms->spells,
                              run->first->process, find_holder(run));

        row->ranked.weight += length_ns;
        row->blocked_ns += run->blocked_ns;
        row->longest_ns = MAX(row->longest_ns, length_ns);
        row->count++;
    }
}

static bool has_pid(const GArray *pids, uint32_t pid)
{
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, uint32_t, i) == pid)
            return true;
    return false;
}

/* The busiest of the processes that may have a loop. */
static GArray *choose_pids(struct task_symptoms *symptoms)
{
    const GPtrArray *rows = ranking_sorted(symptoms->processes->rows);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (guint i = 0; i < rows->len; i++) {
        const struct store_process *about = &((struct process_row *)rows->pdata[i])->latest->about;

        if (!g_strv_contains((const char *const[]){"node", "python", NULL}, about->runtime) ||
            has_pid(pids, about->pid))
            continue;
        if (pids->len < MAX_PROCESSES)
            g_array_append_val(pids, about->pid);
        else
            symptoms->has_unread_loops = true;
    }
    return pids;
}

static int read_process(struct task_symptoms *symptoms, struct store_reader *reader, uint32_t pid,
                        struct error *error)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) awaiters = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct loop_event));
    struct selection selection = *symptoms->answer.selection;
    struct loop_reading reading = {reader, stacks, awaiters, frames, events};

    selection.pids = g_array_append_val(pids, pid);
    selection.from_ns = MAX(selection.from_ns, selection.to_ns - MAX_RANGE_NS);

    struct selection awaiting = selection;

    awaiting.reasons = 1U << REASON_OTHER;
    selection.kind = KIND_WALL;

    int result =
        store_read_samples(reader, &(struct store_query){&awaiting}, add_awaiter, &reading, error)
            ?: store_read_samples(reader, &(struct store_query){&selection, .step_ns = 1},
                                  add_event, &reading, error);

    symptoms->has_unread_loops |= reading.is_capped;
    g_array_sort(events, compare_events);

    const struct loop_event *all = (const void *)events->data;

    for (guint first = 0, end = 0; first < events->len; first = end) {
        while (end < events->len && compare_threads(&all[first], &all[end]) == 0)
            end++;
        judge_thread(symptoms, all + first, all + end);
    }
    return result;
}

int task_symptoms_read_holds(struct task_symptoms *symptoms, struct store_reader *reader,
                             struct error *error)
{
    g_autoptr(GArray) pids = choose_pids(symptoms);
    int result = 0;

    for (guint i = 0; i < pids->len && result == 0; i++)
        result = read_process(symptoms, reader, g_array_index(pids, uint32_t, i), error);
    return result;
}
