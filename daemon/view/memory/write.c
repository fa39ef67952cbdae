/* Writes the sizes of processes as JSON or as text. */
#include <math.h>

#include "format/figures.h"
#include "view/common/write.h"
#include "view/memory/memory.h"

static const struct {
    const char *name;
    bool may_be_absent; /* 0 means none, or not known */
} figures[MEMORY_FIGURES] = {
    [MEMORY_ANONYMOUS] = {"anonymous"}, [MEMORY_FILE] = {"file"},
    [MEMORY_SHARED] = {"shared"},       [MEMORY_SWAP] = {"swap"},
    [MEMORY_LIMIT] = {"limit", true},   [MEMORY_OTHERS] = {"others"},
    [MEMORY_HEAP] = {"heap", true},     [MEMORY_HEAP_LIMIT] = {"heap_limit", true},
};

static json_t *describe_bytes(enum memory_figure figure, double bytes)
{
    return isnan(bytes) || (bytes == 0 && figures[figure].may_be_absent) ? json_null()
                                                                         : json_rounded(bytes);
}

static json_t *describe_last(const struct memory_row *row)
{
    json_t *json = json_object();

    for (int figure = 0; figure < MEMORY_FIGURES; figure++)
        json_object_set_new(json, figures[figure].name,
                            describe_bytes(figure, (double)row->last.bytes[figure]));
    return json;
}

static json_t *describe_curves(const struct memory_sizes *sizes, const struct memory_row *row)
{
    json_t *json = json_object();

    for (int figure = 0; figure < MEMORY_FIGURES; figure++) {
        json_t *values = json_array();

        for (size_t step = 0; step < sizes->steps.count; step++)
            json_array_append_new(values,
                                  describe_bytes(figure, memory_curve(sizes, row, figure)[step]));
        json_object_set_new(json, figures[figure].name, values);
    }
    return json;
}

static json_t *describe_growth(const struct memory_growth *growth)
{
    bool has_limit = growth->limit_bytes > 0;

    if (!growth->is_steady)
        return json_null();
    return json_pack("{ss so so so so so}", "of", growth->is_heap ? "heap" : "resident", "from",
                     json_time(growth->from_ns), "to", json_time(growth->to_ns), "bytes_per_second",
                     json_rounded(growth->bytes_per_second), "limit_bytes",
                     has_limit ? json_rounded(growth->limit_bytes) : json_null(), "seconds_left",
                     has_limit ? json_rounded(growth->seconds_left) : json_null());
}

static json_t *describe_suspect(const struct memory_row *row)
{
    const struct memory_suspect *suspect = &row->suspect;

    if (!suspect->function && !suspect->type)
        return json_null();
    return json_pack("{ss? ss? so so sb}", "function", suspect->function, "type", suspect->type,
                     "bytes", json_rounded(suspect->type ? suspect->type_bytes : suspect->bytes),
                     "share", json_ratio(suspect->share, 1), "proven",
                     memory_suspect_is_proven(row));
}

static json_t *describe_row(const struct memory_sizes *sizes, const struct memory_row *row)
{
    const struct store_process *about = &row->process->about;
    g_autofree char *advice = memory_describe_advice(row);

    return json_pack(
        "{sI sI ss ss so sb so so ss? so so so ss sb}", "process", (json_int_t)row->process->id,
        "pid", (json_int_t)about->pid, "name", about->name, "runtime", about->runtime, "exited",
        about->exited_ns ? json_time(about->exited_ns) : json_null(), "oom_killed",
        about->oom_killed, "peak_bytes", json_rounded(row->ranked.weight), "last",
        describe_last(row), "source", row->source ? inuse_sources[row->source].name : NULL,
        "inuse_bytes", json_rounded(row->inuse_bytes), "growth", describe_growth(&row->growth),
        "suspect", describe_suspect(row), "advice", advice, "can_follow", memory_can_follow(row));
}

void memory_add_json(const void *answer, json_t *json)
{
    const struct memory_sizes *sizes = answer;
    g_autoptr(GPtrArray) shown = memory_shown_rows(sizes);
    json_t *list = json_array();

    for (guint i = 0; i < shown->len; i++) {
        json_t *row = describe_row(sizes, shown->pdata[i]);

        if (i < MEMORY_WRITTEN_CURVES)
            json_object_set_new(row, "curves", describe_curves(sizes, shown->pdata[i]));
        json_array_append_new(list, row);
    }
    json_object_set_new(json, "start", json_time(sizes->steps.start_ns));
    json_object_set_new(json, "step_ns", json_integer(sizes->steps.step_ns));
    json_object_set_new(json, "processes", list);
    json_object_set_new(json, "omitted", ranking_omitted_json(sizes->rows, sizes->answer.limit));
}

static void add_bytes(struct table *table, double bytes)
{
    table_cell_take(table, bytes > 0 ? figure_bytes(bytes) : g_strdup("-"));
}

static void add_detail(struct table *table, char *sentences)
{
    if (*sentences)
        table_detail(table, "%s", sentences);
    g_free(sentences);
}

void memory_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"PID"},
        {"PROCESS", TABLE_LEFT},
        {"PEAK"},
        {"ANONYMOUS"},
        {"FILE"},
        {"SHARED"},
        {"SWAP"},
        {"HEAP"},
        {"LIMIT"},
        {"SOURCE", TABLE_LEFT},
        {"STATE", TABLE_LEFT},
        {0},
    };
    static const enum memory_figure cells[] = {MEMORY_ANONYMOUS, MEMORY_FILE, MEMORY_SHARED,
                                               MEMORY_SWAP,      MEMORY_HEAP, MEMORY_LIMIT};
    const struct memory_sizes *sizes = answer;
    g_autoptr(GPtrArray) shown = memory_shown_rows(sizes);
    g_autoptr(Table) table = table_new(columns);

    for (guint i = 0; i < shown->len; i++) {
        const struct memory_row *row = shown->pdata[i];
        const struct store_process *about = &row->process->about;

        table_cell(table, "%u", about->pid);
        table_cell(table, "%s", about->name);
        add_bytes(table, row->ranked.weight);
        for (size_t cell = 0; cell < G_N_ELEMENTS(cells); cell++)
            add_bytes(table, (double)row->last.bytes[cells[cell]]);
        table_cell(table, "%s", row->source ? inuse_sources[row->source].name : "-");
        table_cell(table, "%s",
                   about->oom_killed  ? "OOM-killed"
                   : about->exited_ns ? "exited"
                                      : "alive");
        if (!row->growth.is_steady && !memory_row_was_killed(sizes, row))
            continue;
        add_detail(table, memory_describe_growth(sizes, row));
        add_detail(table, memory_describe_suspect(row));
        add_detail(table, memory_describe_advice(row));
    }
    table_write(table, ranking_omitted(sizes->rows, sizes->answer.limit),
                "No process matches the selection.", out);
}
