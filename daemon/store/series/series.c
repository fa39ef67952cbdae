/* The table of series, which must agree with the tables in schema/, and arithmetic on rows. */
#include "store/series/series.h"

#include <xxhash.h>

/* clang-format off */
#define BY_NAME {"process", ROLE_PROCESS}, {NULL, ROLE_KEY}, {"name", ROLE_NAME}
#define BY_TID {"process", ROLE_PROCESS}, {"tid", ROLE_KEY}, {"name", ROLE_NAME}
#define SAMPLES(state, reason) \
    {state, ROLE_KEY}, {reason, ROLE_KEY}, {"count", ROLE_SUM}, {"amount", ROLE_SUM}

const struct series series_table[SERIES_COUNT] = {
    [SERIES_CPU] = {"cpu_rows", SAMPLE_COUNT, SAMPLE_AMOUNT + 1, 12,
        {BY_NAME, {"stack", ROLE_STACK}, SAMPLES(NULL, NULL)}},
    [SERIES_OFFCPU] = {"offcpu_rows", SAMPLE_COUNT, SAMPLE_AMOUNT + 1, 4,
        {BY_NAME, {"stack", ROLE_STACK}, SAMPLES("state", "reason")}},
    [SERIES_ALLOC] = {"alloc_rows", SAMPLE_COUNT, SAMPLE_AMOUNT + 1, 1,
        {BY_NAME, {"stack", ROLE_STACK}, SAMPLES("accuracy", NULL)}},
    [SERIES_FAULTS] = {"fault_rows", SAMPLE_COUNT, SAMPLE_AMOUNT + 1, 1,
        {BY_NAME, {"stack", ROLE_STACK}, SAMPLES(NULL, NULL)}},
    [SERIES_TOTALS] = {"total_rows", SAMPLE_COUNT, SAMPLE_AMOUNT + 1, 0,
        {BY_NAME, {"kind", ROLE_KEY}, SAMPLES("state", "reason")}},
    [SERIES_WAKEUPS] = {"wakeup_rows", WAKEUP_COUNT, WAKEUP_NS + 1, 2,
        {BY_NAME, {"stack", ROLE_STACK}, {"context", ROLE_KEY}, {"reason", ROLE_KEY},
         {"waker_process", ROLE_PROCESS}, {NULL, ROLE_KEY}, {"waker_name", ROLE_NAME},
         {"waker_stack", ROLE_STACK}, {"count", ROLE_SUM}, {"waited_ns", ROLE_SUM}}},
    [SERIES_DELAYS] = {"delay_rows", DELAY_COUNT, DELAY_NS + 1, 0,
        {BY_NAME, {"cause", ROLE_KEY}, {"contender", ROLE_PROCESS},
         {"count", ROLE_SUM}, {"delay_ns", ROLE_SUM}}},
    [SERIES_COUNTERS] = {"counter_rows", CELL_OWN, ROW_CELLS, 0,
        {BY_TID, {"on_cpu_ns", ROLE_SUM}, {"runnable_ns", ROLE_SUM}, {"sleeping_ns", ROLE_SUM},
         {"uninterruptible_ns", ROLE_SUM}, {"quota_ns", ROLE_SUM},
         {"switches_preempted", ROLE_SUM}, {"switches_sleeping", ROLE_SUM},
         {"switches_uninterruptible", ROLE_SUM}, {"switches_other", ROLE_SUM},
         {"migrations", ROLE_SUM}, {"latency_max_ns", ROLE_MAXIMUM}, {"named_ms", ROLE_MAXIMUM}}},
    [SERIES_LATENCY] = {"latency_rows", SPLIT_VALUE, SPLIT_VALUE + 1, 0,
        {BY_TID, {"bin", ROLE_KEY}, {"count", ROLE_SUM}}},
    [SERIES_TENANCY] = {"tenancy_rows", SPLIT_VALUE, SPLIT_VALUE + 1, 0,
        {BY_TID, {"cpu", ROLE_KEY}, {"on_cpu_ns", ROLE_SUM}}},
    [SERIES_LOSSES] = {"loss_rows", CELL_OWN, LOSS_KEPT + 1, 0,
        {BY_NAME, {"lost", ROLE_SUM}, {"kept", ROLE_SUM}}},
};
/* clang-format on */

GArray *series_new_rows(const struct series *series)
{
    return g_array_new(FALSE, FALSE, series_row_bytes(series));
}

char *series_select_sql(const struct series *series)
{
    GString *text = g_string_new("SELECT process");

    for (unsigned i = CELL_PROCESS + 1; i < series->width; i++)
        if (series->columns[i].name)
            g_string_append_printf(text, ", %s", series->columns[i].name);
    g_string_append_printf(text, " FROM %s WHERE slice = ? AND process >= ? ORDER BY process",
                           series->table);
    return g_string_free(text, FALSE);
}

char *series_insert_sql(const struct series *series)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "INSERT INTO %s VALUES (?", series->table);
    for (unsigned i = 0; i < series->width; i++)
        if (series->columns[i].name)
            g_string_append(text, ", ?");
    g_string_append_c(text, ')');
    return g_string_free(text, FALSE);
}

static uint64_t share_until(uint64_t value, uint64_t part, uint64_t whole, uint64_t rounding)
{
    return ((unsigned __int128)value * part + rounding) / whole;
}

bool row_cut(const struct series *series, struct row *row, int64_t from_ns, int64_t to_ns)
{
    if (row->from_ns >= from_ns && row->to_ns <= to_ns)
        return row->from_ns < to_ns;
    from_ns = MAX(from_ns, row->from_ns);
    to_ns = MIN(to_ns, row->to_ns);
    if (from_ns >= to_ns)
        return false;
    uint64_t whole = (uint64_t)row->to_ns - row->from_ns;
    /* Always rounding down would give every row that counts 1 to the last part. */
    uint64_t rounding =
        XXH3_64bits_withSeed(row->cells, series->keys * sizeof(uint64_t), row->from_ns) % whole;

    for (unsigned i = series->keys; i < series->width; i++)
        if (series->columns[i].role == ROLE_SUM)
            row->cells[i] =
                share_until(row->cells[i], (uint64_t)to_ns - row->from_ns, whole, rounding) -
                share_until(row->cells[i], (uint64_t)from_ns - row->from_ns, whole, rounding);
    row->from_ns = from_ns;
    row->to_ns = to_ns;
    return true;
}

void row_coarsen(const struct series *series, struct row *row)
{
    for (unsigned i = 0; i < series->keys; i++)
        if (!series->columns[i].name)
            row->cells[i] = 0;
}

void row_merge(const struct series *series, struct row *sum, const struct row *term)
{
    for (unsigned i = series->keys; i < series->width; i++)
        if (series->columns[i].role == ROLE_SUM)
            sum->cells[i] += term->cells[i];
        else
            sum->cells[i] = MAX(sum->cells[i], term->cells[i]);
    sum->from_ns = MIN(sum->from_ns, term->from_ns);
    sum->to_ns = MAX(sum->to_ns, term->to_ns);
}
