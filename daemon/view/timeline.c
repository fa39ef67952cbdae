/* Weight over time: as a timeline, split or not, and as a heat map of 20 ms cells. */
#include <stddef.h>

#include "base/clock.h"
#include "view/common/ranking.h"
#include "view/common/steps.h"
#include "view/stack_cache.h"

#define CELL_NS (20 * NS_PER_MS)

enum {
    DEFAULT_POINTS = 300,
    MAX_SERIES = 100,
    MAX_LIFE_MARKS = 50
};

struct timeline;

struct split {
    const char *name;
    struct row_key (*key)(struct timeline *timeline, const struct stored_sample *sample);
    size_t label; /* of the string in struct store_process, for key_by_label() */
    bool needs_stacks;
};

struct series_row {
    struct ranked ranked;
    const struct stored_process *process;
    struct curve *series; /* NULL past the limit */
};

struct timeline {
    struct answer *answer;
    struct stack_cache *stacks;
    const struct split *split; /* or NULL */
    struct ranking *rows;
    struct steps steps;
    struct curve *total;
    struct curve *other;
    double samples;
    char *label; /* of the last key_by_thread() */
};

static struct row_key key_by_process(struct timeline *timeline, const struct stored_sample *sample)
{
    const struct stored_process *process = sample->thread.process;
    return (struct row_key){.numbers = {process->id}, .text = process->about.name};
}

/* A process without a unit, container or executable goes by its name. */
static struct row_key key_by_label(struct timeline *timeline, const struct stored_sample *sample)
{
    const struct store_process *about = &sample->thread.process->about;
    const char *label = G_STRUCT_MEMBER(const char *, about, timeline->split->label);
    bool is_exe = timeline->split->label == offsetof(struct store_process, exe);
    const char *unlabelled = is_exe ? about->name : "(none)";
    return (struct row_key){.text = *label ? label : unlabelled};
}

static struct row_key key_by_thread(struct timeline *timeline, const struct stored_sample *sample)
{
    g_free(timeline->label);
    timeline->label = selection_thread_label(timeline->answer->selection, sample->thread.name);
    return (struct row_key){.text = timeline->label};
}

static struct row_key key_by_state(struct timeline *timeline, const struct stored_sample *sample)
{
    return (struct row_key){.text = sample->state ? wait_state_names[sample->state] : "running"};
}

static struct row_key key_by_reason(struct timeline *timeline, const struct stored_sample *sample)
{
    return (struct row_key){.text = sample->reason ? wait_reason_names[sample->reason] : "running"};
}

static struct row_key key_by_mode(struct timeline *timeline, const struct stored_sample *sample)
{
    bool in_kernel = stack_cache_ends_in_kernel(timeline->stacks, sample->stack);
    return (struct row_key){.text = in_kernel ? "kernel" : "user"};
}

static const struct split splits[] = {
    {"process", key_by_process},
    {"comm", key_by_label, offsetof(struct store_process, name)},
    {"exe", key_by_label, offsetof(struct store_process, exe)},
    {"unit", key_by_label, offsetof(struct store_process, unit)},
    {"container", key_by_label, offsetof(struct store_process, container)},
    {"cgroup", key_by_label, offsetof(struct store_process, cgroup)},
    {"thread", key_by_thread},
    {"state", key_by_state},
    {"reason", key_by_reason},
    {"mode", key_by_mode, .needs_stacks = true},
};

static int find_split(const char *name, const struct split **split, struct error *error)
{
    g_autoptr(GString) names = g_string_new("");
    for (size_t i = 0; name && i < G_N_ELEMENTS(splits); i++) {
        *split = &splits[i];
        if (g_ascii_strcasecmp(name, splits[i].name) == 0)
            return 0;
        g_string_append_printf(names, "%s%s", i ? ", " : "", splits[i].name);
    }
    return name ? error_set(error, -EINVAL, "by: '%.50s' is not one of %s", name, names->str) : 0;
}

static double weigh(const struct timeline *timeline, const struct stored_sample *sample)
{
    if (!stack_cache_selects(timeline->stacks, &sample->thread, sample->stack))
        return 0;
    bool by_count = timeline->answer->selection->weight == WEIGHT_COUNT;
    return (double)(by_count ? sample->count : sample->amount);
}

static void rank_sample(void *context, const struct stored_sample *sample)
{
    struct timeline *timeline = context;
    double weight = weigh(timeline, sample);
    if (weight == 0)
        return;
    struct series_row *row = ranking_row(timeline->rows, timeline->split->key(timeline, sample));
    row->ranked.weight += weight;
    row->process = timeline->split->key == key_by_process ? sample->thread.process : NULL;
}

static void place_sample(void *context, const struct stored_sample *sample)
{
    struct timeline *timeline = context;
    double weight = weigh(timeline, sample);
    if (weight == 0)
        return;
    timeline->samples += (double)sample->count;
    curve_add(timeline->total, sample->from_ns, sample->to_ns, weight);
    if (!timeline->split)
        return;
    struct series_row *row = ranking_find(timeline->rows, timeline->split->key(timeline, sample));
    curve_add(row && row->series ? row->series : timeline->other, sample->from_ns, sample->to_ns,
              weight);
}

static int visit_samples(struct timeline *timeline, int64_t step_ns, store_sample_visitor *visit,
                         struct error *error)
{
    const struct selection *selection = timeline->answer->selection;
    struct store_reader *reader = timeline->answer->reader;
    struct store_query query = {.selection = selection, .step_ns = step_ns};
    unsigned kinds =
        selection->kind == KIND_WALL ? 1U << KIND_CPU | 1U << KIND_OFFCPU : 1U << selection->kind;
    bool needs_stacks = selection->match->len || selection->drop->len ||
                        (timeline->split && timeline->split->needs_stacks);
    int result = needs_stacks ? store_read_samples(reader, &query, visit, timeline, error)
                              : store_read_totals(reader, &query, kinds, visit, timeline, error);
    g_clear_pointer(&timeline->label, g_free);
    return result < 0 ? result : stack_cache_status(timeline->stacks, error);
}

/* Fills the series, and sets what timelines and heat maps have in common. */
static int place_samples(struct timeline *timeline, struct error *error)
{
    struct answer *answer = timeline->answer;
    int result = visit_samples(timeline, timeline->steps.step_ns, place_sample, error);
    answer->quality.samples = timeline->samples;
    answer_set_kind(answer);
    answer_set(answer, "start", json_time(timeline->steps.start_ns));
    return result;
}

static json_t *describe_values(json_t *json, struct curve *series, size_t count)
{
    const double *amounts = curve_amounts(series);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += amounts[i];
    json_object_set_new(json, "total", json_rounded(total));
    json_object_set_new(json, "values", curve_to_json(series));
    return json;
}

static json_t *describe_series(const void *data, const void *context)
{
    const struct series_row *row = data;
    const struct timeline *timeline = context;
    const struct stored_process *process = row->process;
    json_t *json = json_pack("{ss so so sb}", "name", row->ranked.key.text, "process",
                             process ? json_integer((json_int_t)process->id) : json_null(), "pid",
                             process ? json_integer(process->about.pid) : json_null(), "other",
                             row->series == timeline->other);
    return describe_values(json, row->series, timeline->steps.count);
}

static json_t *describe_coverage(const struct answer *answer, const struct steps *steps)
{
    g_autofree struct curve *covered = curve_new(steps);
    const GArray *spans = answer->quality.covered;
    for (guint i = 0; i < spans->len; i++) {
        const struct quality_span *span = &g_array_index(spans, struct quality_span, i);
        curve_add(covered, span->from_ns, span->to_ns, (double)(span->to_ns - span->from_ns));
    }
    return curve_to_json(covered);
}

static void add_mark(json_t *marks, const struct selection *selection, const char *type,
                     int64_t time_ns, const struct stored_process *process)
{
    if (time_ns > selection->from_ns && time_ns <= selection->to_ns)
        json_array_append_new(marks, json_pack("{so ss sI sI ss}", "time", json_time(time_ns),
                                               "type", type, "process", (json_int_t)process->id,
                                               "pid", (json_int_t)process->about.pid, "name",
                                               process->about.name));
}

static void collect_process(void *processes, const struct stored_activity *activity)
{
    g_hash_table_add(processes, (void *)activity->thread.process);
}

static int add_marks(struct answer *answer, struct error *error)
{
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    int result = store_read_activity(answer->reader, &answer->query, STORE_COUNTERS,
                                     collect_process, found, error);
    json_t *marks = json_array();
    json_auto_t *lives = json_array();
    g_autoptr(GList) processes = g_hash_table_get_keys(found);
    for (const GList *item = processes; item; item = item->next) {
        const struct stored_process *process = item->data;
        const struct store_process *about = &process->about;
        if (about->oom_killed)
            add_mark(marks, answer->selection, "oom_kill", about->exited_ns, process);
        if (json_array_size(lives) > MAX_LIFE_MARKS)
            continue;
        add_mark(lives, answer->selection, "start", about->started_ns, process);
        if (!about->oom_killed)
            add_mark(lives, answer->selection, "exit", about->exited_ns, process);
    }
    if (json_array_size(lives) <= MAX_LIFE_MARKS)
        json_array_extend(marks, lives);
    answer_set(answer, "marks", marks);
    return result;
}

static void clear_row(void *row)
{
    g_free(((struct series_row *)row)->series);
}

int timeline_answer(struct answer *answer, struct error *error)
{
    const struct selection *selection = answer->selection;
    struct steps steps = steps_round(selection->from_ns, selection->to_ns,
                                     selection->points ? selection->points : DEFAULT_POINTS);
    g_autoptr(StackCache) stacks = stack_cache_new(answer);
    g_autoptr(Ranking) rows = ranking_new(sizeof(struct series_row), clear_row);
    g_autofree struct curve *total = curve_new(&steps);
    g_autofree struct curve *other = curve_new(&steps);
    struct timeline timeline = {answer, stacks, NULL, rows, steps, total, other};

    /* Ranking in a pass of its own keeps memory to the series shown, however many there are. */
    int result = find_split(selection->by, &timeline.split, error);
    if (result == 0 && timeline.split)
        result = visit_samples(&timeline, 0, rank_sample, error);
    if (result < 0)
        return result;
    const GPtrArray *ranked = ranking_sorted(rows);
    size_t shown = MIN(ranked->len, MIN(answer->limit, MAX_SERIES));
    for (size_t i = 0; i < shown; i++)
        ((struct series_row *)ranked->pdata[i])->series = curve_new(&steps);
    result = place_samples(&timeline, error);
    if (result < 0)
        return result;

    json_t *series = ranking_to_json(rows, shown, describe_series, &timeline);
    struct series_row rest = {.ranked.key.text = "other", .series = other};
    if (shown < ranked->len)
        json_array_append_new(series, describe_series(&rest, &timeline));
    answer_set(answer, "step_ns", json_integer(steps.step_ns));
    answer_set(answer, "covered_ns", describe_coverage(answer, &steps));
    answer_set(answer, "total", curve_to_json(total));
    answer_set(answer, "series", series);
    return add_marks(answer, error);
}

static void add_columns(struct answer *answer, const json_t *cells, size_t rows)
{
    json_t *columns = json_array();
    json_int_t max = 0;
    for (size_t first = 0; first < json_array_size(cells); first += rows) {
        json_t *column = json_array();
        json_int_t column_max = 0;
        for (size_t i = first; i < first + rows; i++) {
            json_array_append(column, json_array_get(cells, i));
            column_max = MAX(column_max, json_integer_value(json_array_get(cells, i)));
        }
        if (column_max == 0)
            json_array_clear(column);
        max = MAX(max, column_max);
        json_array_append_new(columns, column);
    }
    answer_set(answer, "cell_ns", json_integer(CELL_NS));
    answer_set(answer, "rows", json_integer((json_int_t)rows));
    answer_set(answer, "max", json_integer(max));
    answer_set(answer, "columns", columns);
}

int heatmap_answer(struct answer *answer, struct error *error)
{
    const struct selection *selection = answer->selection;
    if (selection->to_ns - selection->from_ns > NS_PER_HOUR)
        return error_set(error, -EINVAL, "from, to: a heat map covers at most an hour");

    size_t rows = NS_PER_SECOND / CELL_NS;
    int64_t start_ns = selection->from_ns - selection->from_ns % NS_PER_SECOND;
    size_t seconds = (size_t)((selection->to_ns - start_ns - 1) / NS_PER_SECOND) + 1;
    struct steps steps = {start_ns, CELL_NS, seconds * rows};
    g_autoptr(StackCache) stacks = stack_cache_new(answer);
    g_autofree struct curve *total = curve_new(&steps);
    struct timeline timeline = {answer, stacks, .steps = steps, .total = total};
    /* The answer's own coverage is that of the coarsest slices that fit, not of the finest. */
    struct store_query finest = {.selection = selection, .step_ns = CELL_NS};
    struct store_coverage coverage;
    int result = store_read_coverage(answer->reader, &finest, &coverage, error);
    if (result == 0)
        result = place_samples(&timeline, error);
    if (result < 0)
        return result;

    answer->quality.resolution_ns = coverage.resolution_ns;
    if (coverage.resolution_ns > CELL_NS)
        quality_note(&answer->quality,
                     "Part of the range has lost its detail, and shows as an even average.");
    json_auto_t *cells = curve_to_json(total);
    add_columns(answer, cells, rows);
    return 0;
}
