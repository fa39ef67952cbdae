/* Writes a timeline as JSON or as text. */
#include <math.h>

#include "format/figures.h"
#include "view/common/write.h"
#include "view/timeline/timeline.h"

enum {
    BAR_COLUMNS = 30
};

static json_t *describe_series(const struct timeline *timeline, const struct series_row *row)
{
    const struct stored_process *process = row->process;
    return json_pack("{ss so so sb so so}", "name", row->ranked.key.text, "process",
                     process ? json_integer((json_int_t)process->id) : json_null(), "pid",
                     process ? json_integer(process->about.pid) : json_null(), "other",
                     row == &timeline->other, "total", json_rounded(curve_total(row->series)),
                     "values", curve_to_json(row->series));
}

static json_t *describe_mark(const struct timeline_mark *mark)
{
    const struct stored_process *process = mark->process;
    return json_pack("{so ss sI sI ss}", "time", json_time(mark->time_ns), "type", mark->type,
                     "process", (json_int_t)process->id, "pid", (json_int_t)process->about.pid,
                     "name", process->about.name);
}

void timeline_add_json(const void *answer, json_t *json)
{
    const struct timeline *timeline = answer;
    json_t *series = json_array();
    for (guint i = 0; i < timeline->shown->len; i++)
        json_array_append_new(series, describe_series(timeline, timeline->shown->pdata[i]));
    json_t *marks = json_array();
    for (guint i = 0; i < timeline->marks->len; i++)
        json_array_append_new(
            marks, describe_mark(&g_array_index(timeline->marks, struct timeline_mark, i)));

    answer_add_kind(answer, json);
    json_object_set_new(json, "start", json_time(timeline->steps.start_ns));
    json_object_set_new(json, "step_ns", json_integer(timeline->steps.step_ns));
    json_object_set_new(json, "covered_ns", curve_to_json(timeline->covered));
    json_object_set_new(json, "total", curve_to_json(timeline->total));
    json_object_set_new(json, "series", series);
    json_object_set_new(json, "marks", marks);
}

/* With the date if the steps span half a day, and with tenths if they are under a second. */
static char *format_step(const struct steps *steps, size_t step)
{
    int64_t time_ns = steps->start_ns + (int64_t)step * steps->step_ns;
    bool is_long = steps->step_ns * (int64_t)steps->count > 12 * NS_PER_HOUR;
    g_autofree char *time = figure_time(time_ns, is_long ? "%F %T" : "%T");
    if (steps->step_ns >= NS_PER_SECOND)
        return g_steal_pointer(&time);
    return g_strdup_printf("%s.%d", time, (int)(time_ns % NS_PER_SECOND / (100 * NS_PER_MS)));
}

static struct table *new_table(const struct timeline *timeline)
{
    struct table *table = table_new(
        (const struct table_column[]){{"TIME", TABLE_LEFT}, {"COLLECTED"}, {"TOTAL"}, {0}});
    for (guint i = 0; i < timeline->shown->len; i++) {
        const struct series_row *row = timeline->shown->pdata[i];
        g_autofree char *heading =
            row->process ? g_strdup_printf("%s (%u)", row->ranked.key.text, row->process->about.pid)
                         : g_strdup(row->ranked.key.text);
        table_add_column(table, (struct table_column){heading});
    }
    table_add_column(table, (struct table_column){"", TABLE_LEFT});
    return table;
}

static void write_steps(const struct timeline *timeline, FILE *out)
{
    const struct steps *steps = &timeline->steps;
    const double *total = curve_amounts(timeline->total);
    const double *covered = curve_amounts(timeline->covered);
    g_autofree const double **series = g_new(const double *, timeline->shown->len + 1);
    for (guint i = 0; i < timeline->shown->len; i++)
        series[i] = curve_amounts(((struct series_row *)timeline->shown->pdata[i])->series);
    double highest = 0;
    for (size_t step = 0; step < steps->count; step++)
        highest = MAX(highest, total[step]);

    g_autoptr(Table) table = new_table(timeline);
    for (size_t step = 0; highest > 0 && step < steps->count; step++) {
        /* A zero in a gap would read as idleness. */
        bool is_gap = covered[step] < 1 && total[step] < 0.5;
        table_cell_take(table, format_step(steps, step));
        table_cell_percent(table, MAX(covered[step], 0), (double)steps->step_ns);
        for (guint i = 0; i <= timeline->shown->len; i++)
            table_cell_take(table, is_gap ? g_strdup("-")
                                          : answer_figure(&timeline->answer,
                                                          i ? series[i - 1][step] : total[step]));
        table_cell_take(
            table, g_strnfill((gsize)lround(BAR_COLUMNS * MAX(total[step], 0) / highest), '#'));
    }
    g_autofree char *step = figure_nanoseconds((double)steps->step_ns);
    if (highest > 0)
        fprintf(out, "Each row is %s of kind=%s.\n", step,
                sample_kinds[timeline->answer.selection->kind].name);
    table_write(table, 0, "No sample matches the selection.", out);
}

void timeline_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"TIME", TABLE_LEFT}, {"EVENT", TABLE_LEFT}, {"PID"}, {"PROCESS", TABLE_LEFT}, {0},
    };
    const struct timeline *timeline = answer;
    write_steps(timeline, out);
    if (timeline->marks->len == 0)
        return;

    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < timeline->marks->len; i++) {
        const struct timeline_mark *mark = &g_array_index(timeline->marks, struct timeline_mark, i);
        table_cell_take(table, figure_time(mark->time_ns, "%F %T"));
        table_cell(table, "%s", mark->type);
        table_cell_count(table, mark->process->about.pid);
        table_cell(table, "%s", mark->process->about.name);
    }
    fputc('\n', out);
    table_write(table, 0, "", out);
}
