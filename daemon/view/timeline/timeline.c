/* Makes, merges and finishes timelines and heat maps. */
#include "view/timeline/timeline.h"

enum {
    DEFAULT_POINTS = 300,
    DEFAULT_TEXT_POINTS = 40,
    MAX_LIFE_MARKS = 50
};

static void clear_row(void *row)
{
    g_free(((struct series_row *)row)->series);
}

static void init_with_steps(struct timeline *timeline, struct steps steps)
{
    timeline->steps = steps;
    timeline->total = curve_new(&steps);
    timeline->rows = ranking_new(sizeof(struct series_row), clear_row);
    timeline->processes = g_hash_table_new(NULL, NULL);
    timeline->shown = g_ptr_array_new();
    timeline->marks = g_array_new(false, false, sizeof(struct timeline_mark));
}

static void init_timeline(void *answer)
{
    struct timeline *timeline = answer;
    const struct selection *selection = timeline->answer.selection;
    size_t usual = timeline->answer.form == FORM_TEXT ? DEFAULT_TEXT_POINTS : DEFAULT_POINTS;
    init_with_steps(timeline,
                    steps_round(selection->from_ns, selection->to_ns, selection->points ?: usual));
    timeline->answer.limit = MIN(timeline->answer.limit, TIMELINE_MAX_SERIES);
    timeline->other =
        (struct series_row){.ranked.key.text = "other", .series = curve_new(&timeline->steps)};
}

static int check_heatmap(const struct selection *selection, struct error *error)
{
    if (selection->to_ns - selection->from_ns > NS_PER_HOUR)
        return error_set(error, -EINVAL, "from, to: a heat map covers at most an hour");
    return 0;
}

static void init_heatmap(void *answer)
{
    const struct selection *selection = ((struct answer *)answer)->selection;
    int64_t start_ns = selection->from_ns - selection->from_ns % NS_PER_SECOND;
    size_t seconds = (size_t)((selection->to_ns - start_ns - 1) / NS_PER_SECOND) + 1;
    init_with_steps(answer, (struct steps){start_ns, HEATMAP_CELL_NS, seconds * HEATMAP_ROWS});
}

static void clear(void *answer)
{
    struct timeline *timeline = answer;
    g_free(timeline->total);
    ranking_free(timeline->rows);
    clear_row(&timeline->other);
    g_hash_table_unref(timeline->processes);
    g_ptr_array_unref(timeline->shown);
    g_free(timeline->covered);
    g_array_unref(timeline->marks);
}

void series_row_add(struct series_row *row, double weight, const struct stored_process *process)
{
    bool is_alone = row->ranked.weight == 0 || row->process == process;
    row->process = is_alone && process && !process->about.runs ? process : NULL;
    row->ranked.weight += weight;
}

static void merge_series(struct timeline *sum, const struct series_row *added)
{
    struct series_row *row = ranking_row(sum->rows, added->ranked.key);
    series_row_add(row, added->ranked.weight, added->process);
    row->is_partial |= added->is_partial || !added->series;
    if (!added->series)
        return;
    row->series = row->series ?: curve_new(&sum->steps);
    curve_merge(row->series, added->series);
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct timeline *sum = sum_data;
    const struct timeline *term = term_data;
    curve_merge(sum->total, term->total);
    if (term->other.series)
        curve_merge(sum->other.series, term->other.series);
    const GPtrArray *rows = ranking_rows(term->rows);
    for (guint i = 0; i < rows->len; i++)
        merge_series(sum, rows->pdata[i]);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, term->processes);
    for (void *process; g_hash_table_iter_next(&iterator, &process, NULL);)
        g_hash_table_add(sum->processes, process);
    return 0;
}

static void choose_series(struct timeline *timeline)
{
    const GPtrArray *rows = ranking_sorted(timeline->rows);
    for (guint i = 0; i < rows->len; i++) {
        struct series_row *row = rows->pdata[i];
        bool has_room = timeline->shown->len < timeline->answer.limit;
        if (has_room && row->is_partial)
            quality_note(
                &timeline->answer.quality,
                "Part of a series is counted under `other`; raise `limit` to see all of it.");
        if (has_room && row->series)
            g_ptr_array_add(timeline->shown, row);
        else if (row->series)
            curve_merge(timeline->other.series, row->series);
    }
    if (timeline->shown->len < rows->len)
        g_ptr_array_add(timeline->shown, &timeline->other);
}

static void add_mark(GArray *marks, const struct selection *selection, struct timeline_mark mark)
{
    if (mark.time_ns > selection->from_ns && mark.time_ns <= selection->to_ns)
        g_array_append_val(marks, mark);
}

static int earlier_first(const void *left_data, const void *right_data)
{
    const struct timeline_mark *left = left_data;
    const struct timeline_mark *right = right_data;
    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns ? -1 : 1;
    return (left->process->id > right->process->id) - (left->process->id < right->process->id);
}

/* Kills are always marked. Starts and exits are left out where there are too many to read. */
static void find_marks(struct timeline *timeline)
{
    const struct selection *selection = timeline->answer.selection;
    g_autoptr(GArray) lives = g_array_new(false, false, sizeof(struct timeline_mark));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, timeline->processes);
    for (void *process; g_hash_table_iter_next(&iterator, &process, NULL);) {
        const struct store_process *about = &((const struct stored_process *)process)->about;
        if (about->oom_killed)
            add_mark(timeline->marks, selection,
                     (struct timeline_mark){about->exited_ns, "oom_kill", process});
        if (lives->len > MAX_LIFE_MARKS)
            continue;
        add_mark(lives, selection, (struct timeline_mark){about->started_ns, "start", process});
        if (!about->oom_killed)
            add_mark(lives, selection, (struct timeline_mark){about->exited_ns, "exit", process});
    }
    g_array_sort(timeline->marks, earlier_first);
    g_array_sort(lives, earlier_first);
    if (lives->len <= MAX_LIFE_MARKS)
        g_array_append_vals(timeline->marks, lives->data, lives->len);
}

static int finish_timeline(void *answer, struct error *error)
{
    struct timeline *timeline = answer;
    const GArray *spans = timeline->answer.quality.covered;
    timeline->covered = curve_new(&timeline->steps);
    for (guint i = 0; i < spans->len; i++) {
        const struct quality_span *span = &g_array_index(spans, struct quality_span, i);
        curve_add(timeline->covered, span->from_ns, span->to_ns,
                  (double)(span->to_ns - span->from_ns));
    }
    choose_series(timeline);
    find_marks(timeline);
    return 0;
}

const struct view timeline_view = {
    .name = "timeline",
    .title = "Timeline",
    .size = sizeof(struct timeline),
    .limits = {[FORM_JSON] = 10, [FORM_TEXT] = 5},
    .init = init_timeline,
    .clear = clear,
    .read = timeline_read,
    .merge = merge,
    .finish = finish_timeline,
    .add_json = timeline_add_json,
    .write_text = timeline_write_text,
};

const struct view heatmap_view = {
    .name = "heatmap",
    .title = "Heat map",
    .size = sizeof(struct timeline),
    .limits = {[FORM_TEXT] = 60},
    .check = check_heatmap,
    .init = init_heatmap,
    .clear = clear,
    .read = heatmap_read,
    .merge = merge,
    .add_json = heatmap_add_json,
    .write_text = heatmap_write_text,
};
