/* Fills the sizes of processes from a store: first their peaks, then the curves of those shown. */
#include <math.h>

#include "store/read/read_memory.h"
#include "view/memory/memory.h"

enum {
    MAX_SUSPECTS = 8,
    JSON_NUMBER_BYTES = 40
};

static size_t step_at(const struct steps *steps, int64_t time_ns)
{
    return (size_t)CLAMP((time_ns - steps->start_ns) / steps->step_ns, 0,
                         (int64_t)steps->count - 1);
}

/* A reading from before the range may still hold in it, unless its process had ended. */
static bool is_relevant(const struct memory_sizes *sizes, const struct stored_memory *stored)
{
    int64_t exited_ns = stored->process->about.exited_ns;

    return !exited_ns || exited_ns > sizes->answer.selection->from_ns;
}

static void rank(void *context, const struct stored_memory *stored)
{
    const struct memory_sizes *sizes = context;
    const uint64_t *bytes = stored->memory.bytes;
    double resident = (double)bytes[MEMORY_ANONYMOUS] + bytes[MEMORY_FILE] + bytes[MEMORY_SHARED];

    if (!is_relevant(sizes, stored))
        return;

    struct memory_row *row = memory_row_of(context, stored->process);
    bool is_first_in_range = row->last_ns < sizes->answer.selection->from_ns;

    row->ranked.weight = is_first_in_range ? resident : MAX(row->ranked.weight, resident);
    if (stored->to_ns >= row->last_ns) {
        row->last = stored->memory;
        row->last_ns = stored->to_ns;
    }
}

/* Gives the steps after the last reading its figures, for as long as it holds before `until_ns`. */
static void hold(const struct memory_sizes *sizes, struct memory_row *row, int64_t until_ns)
{
    const struct steps *steps = &sizes->steps;
    int64_t exited_ns = row->process->about.exited_ns;

    until_ns = MIN(until_ns, MIN(row->last_ns + STORE_LEVEL_HOLD_NS, exited_ns ?: INT64_MAX));
    if (!row->last_ns || until_ns <= steps->start_ns)
        return;
    for (size_t step = step_at(steps, row->last_ns); step <= step_at(steps, until_ns - 1); step++)
        for (int figure = 0; figure < MEMORY_FIGURES; figure++)
            if (isnan(memory_curve(sizes, row, figure)[step]))
                memory_curve(sizes, row, figure)[step] = (float)row->last.bytes[figure];
}

static void place(void *context, const struct stored_memory *stored)
{
    const struct memory_sizes *sizes = context;
    const struct steps *steps = &sizes->steps;
    struct memory_row *row =
        ranking_find(sizes->rows, (struct row_key){.numbers = {(uintptr_t)stored->process}});
    const struct store_process *about = &stored->process->about;
    int64_t from_ns = MAX(stored->from_ns, MIN(about->started_ns, stored->to_ns));
    int64_t to_ns = MAX(MIN(stored->to_ns, about->exited_ns ?: INT64_MAX), from_ns + 1);

    if (!row || !row->curves)
        return;
    hold(sizes, row, steps->start_ns + (int64_t)step_at(steps, from_ns) * steps->step_ns);
    for (size_t step = step_at(steps, from_ns);
         to_ns > steps->start_ns && step <= step_at(steps, to_ns - 1); step++) {
        for (int figure = 0; figure < MEMORY_FIGURES; figure++) {
            float *peak = memory_curve(sizes, row, figure) + step;

            *peak = fmaxf(*peak, (float)stored->memory.bytes[figure]);
        }
    }
    if (stored->to_ns >= row->last_ns) {
        row->last = stored->memory;
        row->last_ns = stored->to_ns;
    }
}

/* No reading holds through time that was not collected. */
static void blank_gaps(const struct memory_sizes *sizes, struct memory_row *row)
{
    const struct steps *steps = &sizes->steps;
    const GArray *gaps = sizes->answer.quality.gaps;

    for (guint i = 0; i < gaps->len; i++) {
        const struct quality_span *gap = &g_array_index(gaps, struct quality_span, i);

        for (size_t step = step_at(steps, gap->from_ns); step <= step_at(steps, gap->to_ns);
             step++) {
            int64_t from_ns = steps->start_ns + (int64_t)step * steps->step_ns;
            bool is_inside =
                MAX(from_ns, sizes->answer.selection->from_ns) >= gap->from_ns &&
                MIN(from_ns + steps->step_ns, sizes->answer.selection->to_ns) <= gap->to_ns;

            for (int figure = 0; is_inside && figure < MEMORY_FIGURES; figure++)
                memory_curve(sizes, row, figure)[step] = NAN;
        }
    }
}

static void add_inuse(void *context, const struct stored_sample *sample)
{
    const struct memory_sizes *sizes = context;
    struct memory_row *row =
        ranking_find(sizes->rows, (struct row_key){.numbers = {(uintptr_t)sample->thread.process}});

    if (row) {
        row->source = sample->source;
        row->inuse_bytes += (double)sample->amount;
    }
}

static int read_evidence(struct memory_sizes *sizes, const GPtrArray *shown,
                         struct store_reader *reader, struct error *error)
{
    const GArray *covered = sizes->answer.quality.covered;
    struct selection whole = selection_of_processes(sizes->answer.selection);
    size_t suspects = 0;
    int result = store_read_totals(reader, &(struct store_query){&whole}, 1U << KIND_INUSE,
                                   add_inuse, sizes, error);

    for (guint i = 0; i < shown->len && covered->len && result == 0; i++) {
        struct memory_row *row = shown->pdata[i];

        hold(sizes, row, g_array_index(covered, struct quality_span, covered->len - 1).to_ns);
        blank_gaps(sizes, row);
        memory_find_growth(sizes, row);
        if ((row->growth.is_steady || memory_row_was_killed(sizes, row)) &&
            suspects++ < MAX_SUSPECTS)
            result = memory_find_suspect(sizes, row, reader, error);
    }
    return result;
}

int memory_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct memory_sizes *sizes = answer;
    struct selection earlier = *sizes->answer.selection;
    const struct store_query query = {&earlier, sizes->steps.step_ns};
    size_t values = MEMORY_FIGURES * sizes->steps.count;

    earlier.from_ns -= MIN(earlier.from_ns, STORE_LEVEL_HOLD_NS);
    answer_charge_rows(answer, source, sizes->rows, 0, values * sizeof(float));

    int result = store_read_memory(source->reader, &query, rank, sizes, error);
    g_autoptr(GPtrArray) shown = memory_shown_rows(sizes);

    for (guint i = 0; i < shown->len && result == 0; i++) {
        struct memory_row *row = shown->pdata[i];

        if (sizes->answer.form == FORM_JSON && i < MEMORY_WRITTEN_CURVES)
            store_reader_charge(source->reader, values * JSON_NUMBER_BYTES);
        memory_row_add_curves(sizes, row);
        row->last_ns = 0;
    }
    return result ?: store_read_memory(source->reader, &query, place, sizes, error)
                         ?: read_evidence(sizes, shown, source->reader, error);
}
