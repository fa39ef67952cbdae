/* Fills timelines and heat maps from a store's samples. */
#include <stddef.h>
#include <string.h>

#include "profile/resampling.h"
#include "view/common/run_groups.h"
#include "view/common/stack_cache.h"
#include "view/timeline/timeline.h"

struct timeline_reading {
    struct timeline *timeline;
    struct store_reader *reader;
    const struct selection *selection;
    struct stack_cache *stacks;
    const struct split *split; /* or NULL */
    char *name;                /* of the last key_by_thread() or key_by_label() */
    /* NULL unless the answer depends on frames: the weight before `match` and `drop`, and the
     * variance that resampling added to it. */
    struct curve *unfiltered;
    struct curve *variance;
};

struct split {
    const char *name;
    struct row_key (*key)(struct timeline_reading *reading, const struct stored_sample *sample);
    size_t field; /* of the string in struct store_process, for key_by_field() */
    bool needs_stacks;
};

static struct row_key key_by_process(struct timeline_reading *reading,
                                     const struct stored_sample *sample)
{
    const struct stored_process *process = sample->thread.process;
    if (reading->selection->merge_short && store_process_is_short(&process->about))
        return run_group_key(&process->about);
    return (struct row_key){.numbers = {(uintptr_t)process}, .text = process->about.name};
}

/* A process without a unit, container or executable goes by its name. */
static struct row_key key_by_field(struct timeline_reading *reading,
                                   const struct stored_sample *sample)
{
    const struct store_process *about = &sample->thread.process->about;
    const char *text = G_STRUCT_MEMBER(const char *, about, reading->split->field);
    bool is_exe = reading->split->field == offsetof(struct store_process, exe);
    const char *fallback = is_exe ? about->name : "(none)";
    return (struct row_key){.text = *text ? text : fallback};
}

static struct row_key key_by_container(struct timeline_reading *reading,
                                       const struct stored_sample *sample)
{
    const char *name = sample->thread.process->about.container_name;
    return *name ? (struct row_key){.text = name} : key_by_field(reading, sample);
}

static struct row_key key_by_pod(struct timeline_reading *reading,
                                 const struct stored_sample *sample)
{
    const char *title = stored_process_pod_title(sample->thread.process);
    return (struct row_key){.text = *title ? title : "(none)"};
}

static struct row_key key_by_title(struct timeline_reading *reading,
                                   const struct stored_sample *sample)
{
    return (struct row_key){.text = stored_process_title(sample->thread.process)};
}

static struct row_key key_by_host(struct timeline_reading *reading,
                                  const struct stored_sample *sample)
{
    return (struct row_key){.text = sample->thread.process->host};
}

static struct row_key key_by_service(struct timeline_reading *reading,
                                     const struct stored_sample *sample)
{
    return (struct row_key){.text = sample->thread.process->service};
}

static struct row_key key_by_thread(struct timeline_reading *reading,
                                    const struct stored_sample *sample)
{
    g_free(reading->name);
    reading->name = selection_group_name(reading->selection, sample->thread.name);
    return (struct row_key){.text = reading->name};
}

static struct row_key key_by_state(struct timeline_reading *reading,
                                   const struct stored_sample *sample)
{
    return (struct row_key){.text = sample->state ? wait_state_names[sample->state] : "running"};
}

static struct row_key key_by_reason(struct timeline_reading *reading,
                                    const struct stored_sample *sample)
{
    return (struct row_key){.text = sample->reason ? wait_reason_names[sample->reason] : "running"};
}

static struct row_key key_by_object(struct timeline_reading *reading,
                                    const struct stored_sample *sample)
{
    return (struct row_key){.text =
                                sample->state ? wait_object_group_name(sample->object) : "running"};
}

static struct row_key key_by_mode(struct timeline_reading *reading,
                                  const struct stored_sample *sample)
{
    bool in_kernel = stack_cache_ends_in_kernel(reading->stacks, sample->stack);
    return (struct row_key){.text = in_kernel ? "kernel" : "user"};
}

static struct row_key key_by_label(struct timeline_reading *reading,
                                   const struct stored_sample *sample)
{
    g_free(reading->name);
    reading->name =
        label_set_group_name(sample->labels, reading->selection->by + strlen(LABEL_PREFIX));
    return (struct row_key){.text = reading->name};
}

static const struct split label_split = {LABEL_PREFIX "KEY", key_by_label, .needs_stacks = true};

static const struct split splits[] = {
    {"process", key_by_process},
    {"name", key_by_title},
    {"comm", key_by_field, offsetof(struct store_process, name)},
    {"exe", key_by_field, offsetof(struct store_process, exe)},
    {"unit", key_by_field, offsetof(struct store_process, unit)},
    {"container", key_by_container, offsetof(struct store_process, container)},
    {"pod", key_by_pod},
    {"namespace", key_by_field, offsetof(struct store_process, pod_namespace)},
    {"workload", key_by_field, offsetof(struct store_process, workload)},
    {"cgroup", key_by_field, offsetof(struct store_process, cgroup)},
    {"service", key_by_service},
    {"host", key_by_host},
    {"thread", key_by_thread},
    {"state", key_by_state},
    {"reason", key_by_reason},
    {"object", key_by_object, .needs_stacks = true},
    {"mode", key_by_mode, .needs_stacks = true},
};

static int find_split(const char *name, const struct split **split, struct error *error)
{
    g_autoptr(GString) names = g_string_new("");
    if (name && g_str_has_prefix(name, LABEL_PREFIX) && name[strlen(LABEL_PREFIX)]) {
        *split = &label_split;
        return label_key_is_per_request(name + strlen(LABEL_PREFIX))
                   ? error_set(error, -EINVAL,
                               "by: %s has a value for each request; select one with `label`", name)
                   : 0;
    }
    for (size_t i = 0; name && i < G_N_ELEMENTS(splits); i++) {
        *split = &splits[i];
        if (g_ascii_strcasecmp(name, splits[i].name) == 0)
            return 0;
        g_string_append_printf(names, "%s%s", i ? ", " : "", splits[i].name);
    }
    return name ? error_set(error, -EINVAL, "by: '%.50s' is not one of %s, %s", name, names->str,
                            label_split.name)
                : 0;
}

static double weigh(const struct timeline_reading *reading, const struct stored_sample *sample)
{
    if (!stack_cache_selects(reading->stacks, &sample->thread, sample->stack))
        return 0;
    bool by_count = reading->selection->weight == WEIGHT_COUNT;
    return (double)(by_count ? sample->count : sample->amount);
}

static void rank_sample(void *context, const struct stored_sample *sample)
{
    struct timeline_reading *reading = context;
    double weight = weigh(reading, sample);
    if (weight == 0)
        return;
    struct series_row *row =
        ranking_row(reading->timeline->rows, reading->split->key(reading, sample));
    series_row_add(row, weight,
                   reading->split->key == key_by_process ? sample->thread.process : NULL);
}

static void place_error(struct timeline_reading *reading, const struct stored_sample *sample)
{
    bool by_count = reading->selection->weight == WEIGHT_COUNT;
    double weight = (double)(by_count ? sample->count : sample->amount);
    double draw = (double)(by_count ? sample->count_step : sample->amount_step);
    int64_t step_ns = reading->timeline->steps.step_ns;
    /* A step that has a part of a row has the square of that part of its variance. */
    double part = (double)step_ns / (double)MAX(sample->to_ns - sample->from_ns, step_ns);

    stack_cache_weigh(reading->stacks, sample->stack, weight);
    curve_add(reading->unfiltered, sample->from_ns, sample->to_ns, weight);
    curve_add(reading->variance, sample->from_ns, sample->to_ns, weight * draw * part);
}

static void place_sample(void *context, const struct stored_sample *sample)
{
    struct timeline_reading *reading = context;
    double weight = weigh(reading, sample);
    if (reading->variance)
        place_error(reading, sample);
    if (weight == 0)
        return;
    reading->timeline->answer.quality.samples += (double)sample->count;
    curve_add(reading->timeline->total, sample->from_ns, sample->to_ns, weight);
    if (!reading->split)
        return;
    struct series_row *row =
        ranking_find(reading->timeline->rows, reading->split->key(reading, sample));
    curve_add(row && row->series ? row->series : reading->timeline->other.series, sample->from_ns,
              sample->to_ns, weight);
}

/* A sampled wait stands for others around it, which can be far more time than its step has. */
static void place_wait(void *context, const struct stored_sample *sample)
{
    const struct selection *selection = ((struct timeline_reading *)context)->selection;
    struct stored_sample spread = *sample;

    if (sample->kind == KIND_OFFCPU && sample->from_ns == sample->to_ns) {
        int64_t length_ns =
            (int64_t)MIN(sample->amount, (uint64_t)(selection->to_ns - selection->from_ns));
        spread.from_ns = CLAMP(sample->from_ns - length_ns / 2, selection->from_ns,
                               selection->to_ns - length_ns);
        spread.to_ns = spread.from_ns + length_ns;
    }
    place_sample(context, &spread);
}

static int visit_samples(struct timeline_reading *reading, int64_t step_ns,
                         store_sample_visitor *visit, struct error *error)
{
    const struct selection *selection = reading->selection;
    struct store_reader *reader = reading->reader;
    struct store_query query = {.selection = selection, .step_ns = step_ns, .is_narrow = true};
    unsigned kinds = stored_kinds(1U << selection->kind);
    bool needs_stacks = selection->match->len || selection->drop->len ||
                        (reading->split && reading->split->needs_stacks);
    int result = needs_stacks ? store_read_samples(reader, &query, visit, reading, error)
                              : store_read_totals(reader, &query, kinds, visit, reading, error);
    g_clear_pointer(&reading->name, g_free);
    return result < 0 ? result : stack_cache_status(reading->stacks, error);
}

/* A level is read anew at the end of each step, where other kinds are spread over the steps. */
static int visit_steps(struct timeline_reading *reading, int64_t step_ns,
                       store_sample_visitor *visit, struct error *error)
{
    const struct selection *whole = reading->selection;
    const struct steps *steps = &reading->timeline->steps;
    struct selection part = *whole;
    int result = 0;

    if (!kind_is_level(whole->kind))
        return visit_samples(reading, step_ns, visit, error);
    reading->selection = &part;
    for (size_t i = 0; i < steps->count && result == 0; i++) {
        int64_t from_ns = steps->start_ns + (int64_t)i * steps->step_ns;
        part.from_ns = MAX(from_ns, whole->from_ns);
        part.to_ns = MIN(from_ns + steps->step_ns, whole->to_ns);
        result = visit_samples(reading, step_ns, visit, error);
    }
    reading->selection = whole;
    return result;
}

/* Fills the curves. If they depend on frames, the error stated is that of the least sure step. */
static int place_samples(struct timeline_reading *reading, store_sample_visitor *place,
                         struct error *error)
{
    const struct selection *selection = reading->selection;
    const struct steps *steps = &reading->timeline->steps;
    struct stack_shares *shares = &reading->timeline->answer.quality.stacks;

    if (!selection->match->len && !selection->drop->len &&
        !(reading->split && reading->split->key == key_by_mode))
        return visit_steps(reading, steps->step_ns, place, error);
    g_autofree struct curve *unfiltered = reading->unfiltered = curve_new(steps);
    g_autofree struct curve *variance = reading->variance = curve_new(steps);
    int result = visit_steps(reading, steps->step_ns, place, error);
    const double *weights = curve_amounts(unfiltered);
    const double *variances = curve_amounts(variance);
    double worst = 0;

    for (size_t i = 0; i < steps->count; i++) {
        /* Spreading leaves rounding errors in steps that have nothing. */
        if (weights[i] >= 0.5 && variances[i] > 0) {
            struct resampling step = {weights[i], variances[i], variances[i] / weights[i]};
            worst = MAX(worst, resampling_share_error(&step, weights[i]));
        }
    }
    stack_cache_report_quality(reading->stacks, shares);
    shares->sampling_error = MIN(shares->sampling_error + worst, 1);
    reading->unfiltered = reading->variance = NULL;
    return result;
}

struct living {
    GHashTable *processes;
    GHashTable *tids;
};

static void collect_living(void *context, const struct stored_activity *activity)
{
    struct living *living = context;
    g_hash_table_add(living->processes, (void *)activity->thread.process);
    g_hash_table_add(living->tids, GUINT_TO_POINTER(activity->thread.tid));
}

static bool weighs_threads_waits(const struct selection *selection)
{
    return stored_kinds(1U << selection->kind) & 1U << KIND_OFFCPU &&
           selection->weight != WEIGHT_COUNT;
}

/* Sampled waits can overlap, so that a step would have more time than all the threads had. */
static void level_to_threads(struct timeline *timeline, guint threads)
{
    const struct selection *selection = timeline->answer.selection;
    const GPtrArray *rows = ranking_rows(timeline->rows);
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    g_autofree struct curve *room = curve_new(&timeline->steps);

    curve_add(room, selection->from_ns, selection->to_ns,
              (double)(selection->to_ns - selection->from_ns) * threads);
    for (guint i = 0; i <= rows->len; i++) {
        const struct series_row *row = i < rows->len ? rows->pdata[i] : &timeline->other;
        if (row->series)
            g_ptr_array_add(parts, row->series);
    }
    curve_level(timeline->total, room, (struct curve **)parts->pdata, parts->len);
}

/* Finds the processes that lived in the range, and holds waits to the number of their threads. */
static int read_living(struct timeline_reading *reading, struct error *error)
{
    g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);
    struct living living = {reading->timeline->processes, tids};
    int result = store_read_activity(reading->reader, &(struct store_query){reading->selection},
                                     STORE_COUNTERS, collect_living, &living, error);

    /* Without counters, or with a row that has no TID, the number of threads is unknown. */
    if (result == 0 && weighs_threads_waits(reading->selection) && g_hash_table_size(tids) > 0 &&
        !g_hash_table_contains(tids, NULL))
        level_to_threads(reading->timeline, g_hash_table_size(tids));
    return result;
}

int timeline_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct timeline *timeline = answer;
    const struct selection *selection = timeline->answer.selection;
    g_autoptr(StackCache) stacks = stack_cache_new(source->reader, selection);
    struct timeline_reading reading = {timeline, source->reader, selection, stacks};

    answer_charge_rows(answer, source, timeline->rows, 0, 0);
    /* Ranking in a pass of its own keeps memory to the series shown, however many there are. */
    int result = find_split(selection->by, &reading.split, error);
    if (result == 0 && reading.split)
        result = visit_steps(&reading, 0, rank_sample, error);
    if (result < 0)
        return result;
    const GPtrArray *rows = ranking_sorted(timeline->rows);
    for (guint i = 0; i < MIN(rows->len, timeline->answer.limit); i++)
        ((struct series_row *)rows->pdata[i])->series = curve_new(&timeline->steps);

    result = place_samples(&reading, selection->weight == WEIGHT_COUNT ? place_sample : place_wait,
                           error);
    /* A fleet has no threads to count, and its processes no starts or exits to mark. */
    return result < 0 || store_is_fleet(source->reader) ? result : read_living(&reading, error);
}

int heatmap_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct timeline *heatmap = answer;
    struct quality *quality = &heatmap->answer.quality;
    const struct selection *selection = heatmap->answer.selection;
    /* The answer's own coverage is that of the coarsest slices that fit, not of the finest. */
    const struct store_query finest = {selection, HEATMAP_CELL_NS};
    struct store_coverage coverage;
    if (kind_is_level(selection->kind))
        return error_set(error, -EINVAL,
                         "kind: %s is a level, which has no heat map; see its timeline",
                         sample_kinds[selection->kind].name);
    int result = store_read_coverage(source->reader, &finest, &coverage, error);
    if (result < 0)
        return result;
    quality->resolution_ns = coverage.resolution_ns;
    if (coverage.resolution_ns > HEATMAP_CELL_NS)
        quality_note(quality,
                     "Part of the range has lost its detail, and shows as an even average.");

    g_autoptr(StackCache) stacks = stack_cache_new(source->reader, selection);
    struct timeline_reading reading = {heatmap, source->reader, selection, stacks};
    if (weighs_threads_waits(selection))
        return place_samples(&reading, place_wait, error) ?: read_living(&reading, error);
    return place_samples(&reading, place_sample, error);
}
