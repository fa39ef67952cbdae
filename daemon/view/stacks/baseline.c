/* Chooses a diff's baseline, and the parts of two runs that can be compared. */
#include "view/stacks/baseline.h"

#include "base/clock.h"
#include "format/figures.h"
#include "store/read/runs.h"
#include "view/common/json.h"
#include "view/stacks/service.h"

/* Compilers and caches warm up for this long, or for a quarter of a shorter life. */
#define WARM_UP_NS NS_PER_MINUTE
#define SHUTDOWN_NS NS_PER_SECOND
/* More samples of the baseline mean less noise, so it is at least this long where it can be. */
#define MIN_BASELINE_NS (5 * NS_PER_MINUTE)

enum {
    LISTED_RUNS = 5
};

/* The parameters that select the processes of a service, and what each is for one of them. */
static const struct {
    const char *name;
    size_t offset;
} groupings[] = {
    {"comm", offsetof(struct store_process, name)},
    {"exe", offsetof(struct store_process, exe)},
    {"unit", offsetof(struct store_process, unit)},
    {"cgroup", offsetof(struct store_process, cgroup)},
    {"container", offsetof(struct store_process, container)},
    {"pod", offsetof(struct store_process, pod)},
    {"namespace", offsetof(struct store_process, pod_namespace)},
    {"workload", offsetof(struct store_process, workload)},
};

static bool names_one_process(const struct selection *selection)
{
    return selection->process || selection->pids->len == 1;
}

static bool names_one_service(const struct selection *selection)
{
    guint most = MAX(MAX(selection->comms->len, selection->exes->len),
                     MAX(selection->units->len, selection->containers->len));
    most = MAX(most, MAX(selection->pods->len, selection->workloads->len));
    return selection->pids->len == 0 && MAX(most, selection->cgroups->len) == 1;
}

static struct store_span range_of(const struct selection *selection)
{
    return (struct store_span){selection->from_ns, selection->to_ns};
}

static struct store_span overlap(struct store_span a, struct store_span b)
{
    return (struct store_span){MAX(a.from_ns, b.from_ns), MIN(a.to_ns, b.to_ns)};
}

static int64_t length_ns(struct store_span span)
{
    return span.to_ns - span.from_ns;
}

/* The part of `span` within `bounds`, or all of it if that would leave nothing. */
static struct store_span narrowed(struct store_span span, struct store_span bounds)
{
    return length_ns(overlap(span, bounds)) >= 2 * NS_PER_MS ? overlap(span, bounds) : span;
}

/* A process's life, without its warm-up and its shutdown. */
static struct store_span steady_life(struct store_reader *reader,
                                     const struct stored_process *process)
{
    const struct store_process *about = &process->about;
    struct store_span life = service_life(reader, process);
    int64_t age_ns = life.to_ns - about->started_ns;
    return narrowed(life, (struct store_span){about->started_ns + MIN(WARM_UP_NS, age_ns / 4),
                                              about->exited_ns
                                                  ? life.to_ns - MIN(SHUTDOWN_NS, age_ns / 20)
                                                  : INT64_MAX});
}

struct subject_search {
    int64_t end_ns;
    const struct stored_process *found;
};

/* Of a service's processes, the oldest that outlived the range stands for it, or else the last to
 * exit. */
static void consider_subject(void *context, const struct stored_activity *activity)
{
    struct subject_search *search = context;
    const struct stored_process *process = activity->thread.process;
    const struct stored_process *found = search->found ?: process;
    int64_t end_ns = MIN(process->about.exited_ns ?: INT64_MAX, search->end_ns);
    int64_t found_end_ns = MIN(found->about.exited_ns ?: INT64_MAX, search->end_ns);
    /* A pod's pause container and its monitors are its oldest processes, and do none of its work.
     */
    if (*process->about.pod &&
        (!*process->about.container || g_str_equal(process->about.container_name, "POD")))
        return;
    if (end_ns > found_end_ns ||
        (end_ns == found_end_ns && process->about.started_ns <= found->about.started_ns))
        search->found = process;
}

/* Of the processes that had a PID, the latest that started before the range ended. */
static int find_process(struct store_reader *reader, const struct selection *selection,
                        const struct stored_process **process, struct error *error)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    int result = store_read_named_processes(reader, selection, holders, error);
    for (guint i = 0; i < holders->len; i++) {
        *process = holders->pdata[i];
        if ((*process)->about.started_ns < selection->to_ns)
            break;
    }
    return result;
}

static int find_subject(struct store_reader *reader, const struct selection *selection,
                        const struct stored_process **subject, struct error *error)
{
    if (names_one_process(selection))
        return find_process(reader, selection, subject, error);
    if (!names_one_service(selection))
        return 0;
    struct subject_search search = {selection->to_ns};
    int result = store_read_activity(reader, &(struct store_query){selection}, STORE_COUNTERS,
                                     consider_subject, &search, error);
    /* A slice holds many services. */
    if (search.found && selection->cgroups->len > 0) {
        g_autofree char *asked = selection_cgroup_prefix(selection->cgroups->pdata[0]);
        g_autofree char *own = selection_cgroup_prefix(search.found->about.cgroup);
        search.found = g_str_equal(asked, own) ? search.found : NULL;
    }
    *subject = search.found;
    return result;
}

static void set_range(struct selection *selection, const char *prefix, struct store_span span)
{
    int64_t from_ms = MAX(span.from_ns, 0) / NS_PER_MS;
    const int64_t ends_ms[] = {from_ms, MAX(span.to_ns / NS_PER_MS, from_ms + 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(ends_ms); i++) {
        g_autofree char *name = g_strconcat(prefix, i ? "to" : "from", NULL);
        g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT ".%03d", ends_ms[i] / 1000,
                                                (int)(ends_ms[i] % 1000));
        selection_set(selection, name, text, NULL);
    }
}

static void set_ranges(struct baseline *baseline, struct store_span range, struct store_span base)
{
    static const char *const times[] = {"from", "to", "seconds", NULL};
    const GPtrArray *given = baseline->asked->given;
    baseline->selection = selection_new(baseline->asked->now_ns);
    for (guint i = 0; i < given->len; i += 2)
        if (!g_strv_contains(times, given->pdata[i]))
            selection_set(baseline->selection, given->pdata[i], given->pdata[i + 1], NULL);
    set_range(baseline->selection, "", range);
    set_range(baseline->selection, "base_", base);
}

static const char *grouping_of(const struct selection *asked, const struct stored_process *run,
                               size_t index)
{
    if (groupings[index].offset == offsetof(struct store_process, pod))
        return stored_process_pod_title(run);
    /* A name means all replicas, and an ID one. */
    if (groupings[index].offset == offsetof(struct store_process, container) &&
        g_ptr_array_find_with_equal_func(asked->containers, run->about.container_name, g_str_equal,
                                         NULL))
        return run->about.container_name;
    return G_STRUCT_MEMBER(const char *, &run->about, groupings[index].offset);
}

static void set_base_processes(struct baseline *baseline, const struct stored_process *run)
{
    bool is_alone = names_one_process(baseline->asked);
    /* The run may have had no container or no unit. */
    for (size_t i = 0; i < G_N_ELEMENTS(groupings); i++)
        is_alone |= selection_has(baseline->asked, groupings[i].name) &&
                    !*grouping_of(baseline->asked, run, i);
    if (is_alone) {
        g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, run->id);
        selection_set(baseline->selection, "base_process", id, NULL);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(groupings); i++) {
        g_autofree char *name = g_strconcat("base_", groupings[i].name, NULL);
        if (selection_has(baseline->asked, groupings[i].name))
            selection_set(baseline->selection, name, grouping_of(baseline->asked, run, i), NULL);
    }
}

static char *describe_span(struct store_span span)
{
    g_autofree char *length = figure_nanoseconds((double)length_ns(span));
    g_autofree char *start = figure_time(span.from_ns, "%F %T %Z");
    return g_strdup_printf("%s from %s", length, start);
}

static struct store_span last_part(struct store_span life, int64_t wanted_ns)
{
    return (struct store_span){MAX(life.from_ns, life.to_ns - MAX(wanted_ns, MIN_BASELINE_NS)),
                               life.to_ns};
}

static void compare_runs(struct baseline *baseline, struct store_reader *reader,
                         const struct stored_process *subject, const struct stored_process *run)
{
    struct store_span range = narrowed(range_of(baseline->asked), service_life(reader, subject));
    struct store_span steady = steady_life(reader, run);
    range = narrowed(range, steady_life(reader, subject));
    /* While both ran, one name would select the two of them. */
    if (!names_one_process(baseline->asked)) {
        steady = narrowed(steady, (struct store_span){0, subject->about.started_ns});
        range = narrowed(range, (struct store_span){run->about.exited_ns, INT64_MAX});
    }
    struct store_span base = last_part(steady, length_ns(range));
    g_autofree char *span = describe_span(base);
    set_ranges(baseline, range, base);
    set_base_processes(baseline, run);
    baseline->type = "previous_run";
    baseline->text = g_strdup_printf("The baseline is the previous run, PID %u of %s, after its "
                                     "warm-up: %s.",
                                     run->about.pid, run->about.name, span);
}

static void compare_spans(struct baseline *baseline, struct store_reader *reader,
                          const struct stored_process *subject)
{
    struct store_span range = range_of(baseline->asked);
    bool is_one = subject && names_one_process(baseline->asked);
    if (is_one)
        range = narrowed(range, service_life(reader, subject));

    struct store_span base = {range.from_ns - length_ns(range), range.from_ns};
    bool is_first = is_one && subject->about.started_ns + WARM_UP_NS > base.to_ns;
    if (is_one)
        base =
            narrowed(narrowed(base, service_life(reader, subject)), steady_life(reader, subject));
    g_autofree char *span = describe_span(base);
    set_ranges(baseline, range, base);
    baseline->type = "span_before";
    baseline->text = g_strdup_printf(
        "%sThe baseline is the span before: %s.%s",
        subject ? "The store has no earlier run of this service. " : "", span,
        is_first ? " The process had only just started, or not yet, so choose another." : "");
}

/* Two runs that overlap in the range are compared there. */
static int compare_given_run(struct baseline *baseline, struct store_reader *reader,
                             const struct stored_process *subject, struct error *error)
{
    const struct stored_process *run = NULL;
    int result = find_process(reader, baseline->asked->base, &run, error);
    if (result < 0 || !run || length_ns(service_life(reader, run)) <= 0)
        return result;

    struct store_span range = range_of(baseline->asked);
    if (subject && names_one_process(baseline->asked))
        range =
            narrowed(narrowed(range, service_life(reader, subject)), steady_life(reader, subject));
    struct store_span steady = steady_life(reader, run);
    struct store_span base = overlap(range, steady);
    if (2 * length_ns(base) < length_ns(range))
        base = last_part(steady, length_ns(range));
    g_autofree char *span = describe_span(base);
    set_ranges(baseline, range, base);
    baseline->text = g_strdup_printf("The baseline is PID %u of %s, after its warm-up: %s.",
                                     run->about.pid, run->about.name, span);
    return 0;
}

static int choose(struct baseline *baseline, struct store_reader *reader, bool lists_runs,
                  struct error *error)
{
    const struct selection *base = baseline->asked->base;
    const struct stored_process *subject = NULL;
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    /* A fleet has no runs. */
    int result = reader && !store_is_fleet(reader)
                     ? find_subject(reader, baseline->asked, &subject, error)
                     : 0;
    if (result == 0 && subject && (lists_runs || !base))
        result = service_earlier_runs(reader, subject, lists_runs ? LISTED_RUNS : 1, runs, error);
    if (result < 0)
        return result;

    baseline->runs = subject && lists_runs ? g_ptr_array_ref(runs) : NULL;
    /* An earlier run had other thread IDs. */
    if (!base && subject && runs->len > 0 && baseline->asked->tids->len == 0)
        compare_runs(baseline, reader, subject, runs->pdata[0]);
    else if (!base)
        compare_spans(baseline, reader, subject);
    else if (reader && names_one_process(base) && !selection_has(base, "from") &&
             !selection_has(base, "to"))
        result = compare_given_run(baseline, reader, subject, error);
    return result == 0 && baseline->selection ? selection_finish(baseline->selection, error)
                                              : result;
}

/* Such as ", on all but web-1", if the baseline names hosts or pods. For g_free(). */
static char *describe_places(const struct selection *base)
{
    const GPtrArray *places = selection_has(base, "pod")    ? base->pods
                              : selection_has(base, "host") ? base->hosts
                                                            : NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; places && i < places->len; i++) {
        const char *place = places->pdata[i];
        bool excludes = selection_is_exclusion(place);
        g_string_append_printf(text, ", %s%s%s", i ? "" : "on ", excludes ? "all but " : "",
                               place + excludes);
    }
    return g_string_free(text, false);
}

int baseline_choose(const struct selection *selection, struct store_reader *reader, bool lists_runs,
                    struct baseline **baseline, struct error *error)
{
    *baseline = g_new0(struct baseline, 1);
    (*baseline)->type = "given";
    (*baseline)->asked = selection;
    int result = choose(*baseline, reader, lists_runs, error);
    if (result == 0 && !(*baseline)->text) {
        g_autofree char *span = describe_span(range_of(selection->base));
        g_autofree char *places = describe_places(selection->base);
        (*baseline)->text = g_strdup_printf("The baseline is %s%s.", span, places);
    }
    return result;
}

void baseline_free(struct baseline *baseline)
{
    selection_free(baseline->selection);
    g_clear_pointer(&baseline->runs, g_ptr_array_unref);
    g_free(baseline->text);
    g_free(baseline);
}

static json_t *describe_run(const struct stored_process *run)
{
    const struct store_process *about = &run->about;
    return json_pack("{sI sI ss ss so so}", "id", (json_int_t)run->id, "pid",
                     (json_int_t)about->pid, "name", about->name, "exe", about->exe, "started",
                     json_time(about->started_ns), "exited",
                     about->exited_ns ? json_time(about->exited_ns) : json_null());
}

json_t *baseline_to_json(const struct baseline *baseline)
{
    const GPtrArray *given = (baseline->selection ?: baseline->asked)->given;
    json_t *parameters = json_object();
    for (guint i = 0; i < given->len; i += 2) {
        const char *name = given->pdata[i];
        if (g_str_has_prefix(name, "base_") || g_str_equal(name, "from") || g_str_equal(name, "to"))
            json_object_set_new(parameters, name, json_string(given->pdata[i + 1]));
    }
    json_t *json = json_pack("{ss ss so}", "type", baseline->type, "text", baseline->text,
                             "parameters", parameters);
    if (!baseline->runs)
        return json;
    json_t *runs = json_array();
    for (guint i = 0; i < baseline->runs->len; i++)
        json_array_append_new(runs, describe_run(baseline->runs->pdata[i]));
    json_object_set_new(json, "runs", runs);
    return json;
}
