/* Makes, merges and finishes the sizes of processes. */
#include "view/memory/memory.h"

#include <math.h>

enum {
    DEFAULT_POINTS = 600,
    MAX_POINTS = 2000
};

static void clear_row(void *data)
{
    struct memory_row *row = data;

    g_free(row->curves);
    g_free(row->suspect.function);
    g_free(row->suspect.type);
}

static void init(void *answer)
{
    struct memory_sizes *sizes = answer;
    const struct selection *selection = sizes->answer.selection;

    sizes->steps = steps_round(selection->from_ns, selection->to_ns,
                               MIN(selection->points ?: DEFAULT_POINTS, MAX_POINTS));
    sizes->rows = ranking_new(sizeof(struct memory_row), clear_row);
}

static void clear(void *answer)
{
    ranking_free(((struct memory_sizes *)answer)->rows);
}

struct memory_row *memory_row_of(struct memory_sizes *sizes, const struct stored_process *process)
{
    struct memory_row *row =
        ranking_row(sizes->rows, (struct row_key){.numbers = {(uintptr_t)process}});

    row->process = process;
    return row;
}

void memory_row_add_curves(const struct memory_sizes *sizes, struct memory_row *row)
{
    size_t count = MEMORY_FIGURES * sizes->steps.count;

    row->curves = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        row->curves[i] = NAN;
}

bool memory_row_was_killed(const struct memory_sizes *sizes, const struct memory_row *row)
{
    const struct store_process *about = &row->process->about;

    return about->oom_killed && about->exited_ns <= sizes->answer.selection->to_ns;
}

GPtrArray *memory_shown_rows(const struct memory_sizes *sizes)
{
    const GPtrArray *rows = ranking_sorted(sizes->rows);
    GPtrArray *shown = g_ptr_array_new();

    for (int killed = 1; killed >= 0; killed--)
        for (guint i = 0; i < rows->len && shown->len < sizes->answer.limit; i++)
            if (memory_row_was_killed(sizes, rows->pdata[i]) == killed)
                g_ptr_array_add(shown, rows->pdata[i]);
    return shown;
}

static void merge_curves(const struct memory_sizes *sum, struct memory_row *row,
                         const struct memory_sizes *term, const struct memory_row *added)
{
    if (!row->curves)
        memory_row_add_curves(sum, row);
    for (size_t from = 0; from < term->steps.count; from++) {
        int64_t time_ns = term->steps.start_ns + (int64_t)from * term->steps.step_ns;
        int64_t to = (time_ns - sum->steps.start_ns) / sum->steps.step_ns;

        for (int figure = 0; figure < MEMORY_FIGURES; figure++) {
            float *peak =
                memory_curve(sum, row, figure) + CLAMP(to, 0, (int64_t)sum->steps.count - 1);

            *peak = fmaxf(*peak, memory_curve(term, added, figure)[from]);
        }
    }
}

/* The evidence is that of the later part. */
static int merge(void *sum, const void *term_data, struct error *error)
{
    const struct memory_sizes *term = term_data;
    const GPtrArray *rows = ranking_rows(term->rows);

    for (guint i = 0; i < rows->len; i++) {
        const struct memory_row *added = rows->pdata[i];
        struct memory_row *row = memory_row_of(sum, added->process);

        row->ranked.weight = MAX(row->ranked.weight, added->ranked.weight);
        if (added->curves)
            merge_curves(sum, row, term, added);
        if (added->last_ns < row->last_ns)
            continue;
        row->last = added->last;
        row->last_ns = added->last_ns;
        row->source = added->source;
        row->inuse_bytes = added->inuse_bytes;
        g_free(row->suspect.function);
        g_free(row->suspect.type);
        row->suspect = added->suspect;
        row->suspect.function = g_strdup(added->suspect.function);
        row->suspect.type = g_strdup(added->suspect.type);
    }
    return 0;
}

static int finish(void *answer, struct error *error)
{
    g_autoptr(GPtrArray) shown = memory_shown_rows(answer);

    for (guint i = 0; i < shown->len; i++) {
        struct memory_row *row = shown->pdata[i];

        if (!row->curves)
            memory_row_add_curves(answer, row);
        memory_find_growth(answer, row);
    }
    return 0;
}

const struct view memory_view = {
    .name = "memory",
    .title = "Processes by peak resident memory",
    .size = sizeof(struct memory_sizes),
    .limits = {[FORM_JSON] = 10, [FORM_TEXT] = 30},
    .init = init,
    .clear = clear,
    .read = memory_read,
    .merge = merge,
    .finish = finish,
    .add_json = memory_add_json,
    .write_text = memory_write_text,
};
