/* Finds where an event loop was held up, from the times of its thread's samples and waits.
 *
 * A run is a series of those in one callback, with none elsewhere between. A long run may also be
 * many brief calls on a loop that never rests. Each sample is then as likely as any other to end
 * its run, so the runs' lengths fall off geometrically, and such runs do not count. */
#include <math.h>

#include "base/clock.h"
#include "view/findings/task_symptoms.h"

#define MIN_HOLD_NS (100 * NS_PER_MS)
/* Only so much of the range's end is read, since that takes every sample. */
#define MAX_RANGE_NS (15 * NS_PER_MINUTE)
/* A pause this long, and of several periods, is no gap between two samples. */
#define PAUSE_NS (40 * NS_PER_MS)
#define MIN_DENSITY 0.8
/* In a geometric series 28% are shorter than a third of the mean. */
#define GEOMETRIC_BRIEF_SHARE 0.1

enum {
    PAUSE_PERIODS = 4,
    MIN_RUNS_TO_JUDGE = 8,
    MAX_PROCESSES = 64,
    MAX_EVENTS = 1 << 18,
};

struct loop_stack {
    const struct frame *callback; /* the program's outermost frame under the loop; or NULL */
    const struct frame *function;
    bool is_unknown; /* cut off, so it neither adds to a run nor ends one */
};

struct loop_event {
    const struct stored_process *process;
    const struct loop_stack *stack;
    int64_t from_ns;
    int64_t to_ns;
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
    GHashTable *stacks; /* struct loop_stack, by ID */
    GPtrArray *frames;
    GArray *events;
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

static const struct loop_stack *classify(const struct loop_reading *reading, uint64_t id)
{
    struct loop_stack *stack = g_hash_table_lookup(reading->stacks, (void *)id);
    const GPtrArray *frames = reading->frames;
    bool is_in_loop = false;

    if (stack)
        return stack;
    stack = g_new0(struct loop_stack, 1);
    g_hash_table_insert(reading->stacks, (void *)id, stack);
    store_stack_frames(reading->reader, id, reading->frames, NULL);
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];

        stack->is_unknown |= frame->kind == FRAME_MARKER;
        is_in_loop |= is_loop(frame);
        if (!is_in_loop || !is_programs(frame))
            continue;
        stack->callback = stack->callback ?: frame;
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
    const struct loop_reading *reading = context;
    struct loop_event event = {sample->thread.process, NULL,         sample->from_ns, sample->to_ns,
                               sample->thread.tid,     sample->state};

    if (!event.tid || reading->events->len >= MAX_EVENTS)
        return;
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

static struct loop_run take_run(const struct loop_event *first, const struct loop_event *end)
{
    struct loop_run run = {first, first, first->from_ns};

    for (; run.end < end && is_same_function(run.end->stack->callback, first->stack->callback) &&
           !follows_pause(run.end, run.to_ns);
         run.end++) {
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

static void judge_thread(struct ranking *holds, const struct loop_event *event,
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

        if (run->own_ns < MIN_HOLD_NS || run->own_ns + run->queued_ns < MIN_DENSITY * length_ns ||
            (run->own_ns < chance_ns && run->blocked_ns < MIN_HOLD_NS && !run->is_alone))
            continue;

        struct task_symptom *row = task_symptoms_row(holds, run->first->process, find_holder(run));

        row->ranked.weight += length_ns;
        row->blocked_ns += run->blocked_ns;
        row->longest_ns = MAX(row->longest_ns, length_ns);
        row->count++;
    }
}

/* The busiest of the processes that may have a loop. */
static GArray *choose_pids(const struct task_symptoms *symptoms)
{
    const GPtrArray *rows = ranking_sorted(symptoms->processes->rows);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (guint i = 0; i < rows->len && pids->len < MAX_PROCESSES; i++) {
        const struct store_process *about = &((struct process_row *)rows->pdata[i])->latest->about;

        if (g_strv_contains((const char *const[]){"node", "python", NULL}, about->runtime))
            g_array_append_val(pids, about->pid);
    }
    return pids;
}

int task_symptoms_read_holds(struct task_symptoms *symptoms, struct store_reader *reader,
                             struct error *error)
{
    g_autoptr(GArray) pids = choose_pids(symptoms);
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct loop_event));
    struct selection selection = *symptoms->answer.selection;

    if (!pids->len)
        return 0;
    selection.kind = KIND_WALL;
    selection.pids = pids;
    selection.from_ns = MAX(selection.from_ns, selection.to_ns - MAX_RANGE_NS);

    int result =
        store_read_samples(reader, &(struct store_query){&selection, .step_ns = 1}, add_event,
                           &(struct loop_reading){reader, stacks, frames, events}, error);

    g_array_sort(events, compare_events);

    const struct loop_event *all = (const void *)events->data;

    for (guint first = 0, end = 0; first < events->len; first = end) {
        while (end < events->len && compare_threads(&all[first], &all[end]) == 0)
            end++;
        judge_thread(symptoms->holds, all + first, all + end);
    }
    return result;
}
