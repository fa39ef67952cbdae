/* Makes and merges tables of processes. */
#include "view/processes/processes.h"

#include "view/common/run_groups.h"

enum {
    MAX_SPARKLINE_POINTS = 60
};

static void clear_row(void *row)
{
    g_free(((struct process_row *)row)->sparkline);
}

static void init(void *answer)
{
    struct processes *processes = answer;
    const struct selection *selection = processes->answer.selection;
    processes->rows = ranking_new(sizeof(struct process_row), clear_row);
    processes->by_process = g_hash_table_new(NULL, NULL);
    if (selection->points)
        processes->steps = steps_exact(selection->from_ns, selection->to_ns,
                                       MIN(selection->points, MAX_SPARKLINE_POINTS));
}

static void clear(void *answer)
{
    struct processes *processes = answer;
    ranking_free(processes->rows);
    g_hash_table_unref(processes->by_process);
}

static struct row_key key_of(const struct selection *selection,
                             const struct stored_process *process)
{
    const struct store_process *about = &process->about;
    if (selection_merges_processes(selection))
        return (struct row_key){.text = stored_process_name(process, selection)};
    if (selection->merge_short && store_process_is_short(about))
        return run_group_key(about);
    return (struct row_key){.numbers = {(uintptr_t)process}};
}

struct process_row *processes_row(struct processes *processes, const struct stored_process *process)
{
    struct process_row *row = g_hash_table_lookup(processes->by_process, process);
    if (row)
        return row;
    row = ranking_row(processes->rows, key_of(processes->answer.selection, process));
    g_hash_table_insert(processes->by_process, (void *)process, row);
    if (row->count == 0 && processes->steps.count)
        row->sparkline = curve_new(&processes->steps);
    if (row->count == 0 || process->about.started_ns < row->first_started_ns)
        row->first_started_ns = process->about.started_ns;
    row->count += MAX(process->about.runs, 1);
    if (!row->latest || process->about.started_ns > row->latest->about.started_ns)
        row->latest = process;
    return row;
}

static int merge(void *sum, const void *term_data, struct error *error)
{
    const struct processes *term = term_data;
    const GPtrArray *rows = ranking_rows(term->rows);
    for (guint i = 0; i < rows->len; i++) {
        const struct process_row *added = rows->pdata[i];
        struct process_row *row = processes_row(sum, added->latest);
        row->ranked.weight += added->ranked.weight;
        row->runnable_ns += added->runnable_ns;
        row->quota_ns += added->quota_ns;
        row->stolen_ns += added->stolen_ns;
        row->blocked_ns += added->blocked_ns;
        row->switches += added->switches;
        for (size_t kind = 0; kind < KIND_COUNT; kind++)
            row->bytes[kind] += added->bytes[kind];
        if (row->sparkline && added->sparkline)
            curve_merge(row->sparkline, added->sparkline);
    }

    /* Counts do not add up, since a process may be in both. */
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, term->by_process);
    for (void *process; g_hash_table_iter_next(&iterator, &process, NULL);)
        processes_row(sum, process);
    return 0;
}

const struct view processes_view = {
    .name = "processes",
    .sources = STORE_FROM_SAMPLES | STORE_FROM_COUNTERS,
    .title = "Processes by time on CPU",
    .size = sizeof(struct processes),
    .limits = {[FORM_JSON] = 10000, [FORM_TEXT] = 30},
    .init = init,
    .clear = clear,
    .read = processes_read,
    .merge = merge,
    .add_json = processes_add_json,
    .write_text = processes_write_text,
};
