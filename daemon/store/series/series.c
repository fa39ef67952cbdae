/* The table of series, which must agree with the tables in schema/, and arithmetic on rows. */
#include "store/series/series.h"

#include <xxhash.h>

#include "store/series/records.h"

/* clang-format off */
#define BY_NAME {0, "process", ROLE_PROCESS}, {1, NULL, ROLE_KEY}, {2, "name", ROLE_NAME}
#define BY_TID {0, "process", ROLE_PROCESS}, {1, "tid", ROLE_KEY}, {2, "name", ROLE_NAME}
#define BY_PROCESS {0, "process", ROLE_PROCESS}, {1, NULL, ROLE_KEY}, {2, NULL, ROLE_NAME}
#define STACK {3, "stack", ROLE_STACK}
#define WAITS(state, reason, labels, object, purpose) \
    {4, state, ROLE_KEY}, {5, reason, ROLE_KEY}, {40, labels, ROLE_NAME}, {41, NULL, ROLE_NAME}, \
    {42, object, ROLE_NAME}, {43, purpose, ROLE_KEY}, {6, "count", ROLE_SUM}, {7, "amount", ROLE_SUM}
#define SAMPLES(state, reason, labels) WAITS(state, reason, labels, NULL, NULL)
#define WAKEUPS BY_NAME, STACK, {4, "context", ROLE_KEY}, {5, "reason", ROLE_KEY}, \
    {6, "waker_process", ROLE_PROCESS}, {7, NULL, ROLE_KEY}, {8, "waker_name", ROLE_NAME}, \
    {9, "waker_stack", ROLE_STACK}, {42, "object", ROLE_NAME}, {43, "purpose", ROLE_KEY}, \
    {10, "count", ROLE_SUM}, {11, "waited_ns", ROLE_SUM}
#define STEPS {32, "count_step", ROLE_MAXIMUM}, {33, "amount_step", ROLE_MAXIMUM}, \
    {34, NULL, ROLE_MAXIMUM}

const struct series series_table[SERIES_COUNT] = {
    [SERIES_CPU] = {"cpu_rows", SAMPLE_COUNT, SAMPLE_CELLS, 12,
        {BY_NAME, STACK, SAMPLES(NULL, NULL, "labels"), STEPS}, "cpu_rows_1",
        &sample_kinds[KIND_CPU]},
    [SERIES_OFFCPU] = {"offcpu_rows", SAMPLE_COUNT, SAMPLE_CELLS, 4,
        {BY_NAME, STACK, WAITS("state", "reason", "labels", "object", "purpose"), STEPS},
        "offcpu_rows_1", &sample_kinds[KIND_OFFCPU]},
    [SERIES_ALLOC] = {"alloc_rows", SAMPLE_COUNT, SAMPLE_CELLS, 1,
        {BY_NAME, STACK, SAMPLES("accuracy", NULL, "labels"), STEPS}, "alloc_rows_1",
        &sample_kinds[KIND_ALLOC]},
    [SERIES_FAULTS] = {"fault_rows", SAMPLE_COUNT, SAMPLE_CELLS, 1,
        {BY_NAME, STACK, SAMPLES(NULL, NULL, "labels"), STEPS}, "fault_rows_1",
        &sample_kinds[KIND_FAULTS]},
    [SERIES_INUSE] = {"inuse_rows", SAMPLE_COUNT, SAMPLE_CELLS, 1,
        {BY_NAME, STACK, SAMPLES("source", "read_ns", "labels"), STEPS},
        .kind = &sample_kinds[KIND_INUSE]},
    [SERIES_TASKS] = {"task_rows", SAMPLE_COUNT, SAMPLE_CELLS, 2,
        {BY_NAME, STACK, SAMPLES("state", "reason", "labels"), STEPS},
        .kind = &sample_kinds[KIND_TASKS]},
    [SERIES_TOTALS] = {"total_rows", SAMPLE_COUNT, SAMPLE_AMOUNT + 1, 0,
        {BY_NAME, {3, "kind", ROLE_KEY}, WAITS("state", "reason", NULL, NULL, "purpose")},
        "total_rows_1"},
    [SERIES_WAKEUPS] = {"wakeup_rows", WAKEUP_COUNT, WAKEUP_NS + 1, 2, {WAKEUPS}, "wakeup_rows_1"},
    [SERIES_HOLDS] = {"hold_rows", WAKEUP_COUNT, WAKEUP_NS + 1, 1, {WAKEUPS}},
    [SERIES_DELAYS] = {"delay_rows", DELAY_COUNT, DELAY_NS + 1, 0,
        {BY_NAME, {3, "cause", ROLE_KEY}, {4, "contender", ROLE_PROCESS},
         {5, "count", ROLE_SUM}, {6, "delay_ns", ROLE_SUM}}},
    [SERIES_COUNTERS] = {"counter_rows", CELL_OWN, ROW_CELLS, 0,
        {BY_TID, {3, "on_cpu_ns", ROLE_SUM}, {4, "runnable_ns", ROLE_SUM},
         {5, "sleeping_ns", ROLE_SUM}, {6, "uninterruptible_ns", ROLE_SUM},
         {7, "quota_ns", ROLE_SUM}, {8, "switches_preempted", ROLE_SUM},
         {9, "switches_sleeping", ROLE_SUM}, {10, "switches_uninterruptible", ROLE_SUM},
         {11, "switches_other", ROLE_SUM}, {12, "migrations", ROLE_SUM},
         {13, "latency_max_ns", ROLE_MAXIMUM}, {14, "named_ms", ROLE_MAXIMUM},
         {32, "stolen_ns", ROLE_SUM}}},
    [SERIES_LATENCY] = {"latency_rows", SPLIT_VALUE, SPLIT_VALUE + 1, 0,
        {BY_TID, {3, "bin", ROLE_KEY}, {4, "count", ROLE_SUM}}},
    [SERIES_TENANCY] = {"tenancy_rows", SPLIT_VALUE, SPLIT_VALUE + 1, 0,
        {BY_TID, {3, "cpu", ROLE_KEY}, {4, "on_cpu_ns", ROLE_SUM}}},
    [SERIES_CPU_BUSY] = {"cpu_busy_rows", SPLIT_VALUE, SPLIT_VALUE + 1, 0,
        {BY_NAME, {3, "cpu", ROLE_KEY}, {4, "busy_ns", ROLE_SUM}}},
    [SERIES_MEMORY] = {"memory_rows", CELL_OWN, CELL_OWN + MEMORY_FIGURES, 0,
        {BY_PROCESS, {3, "anonymous_bytes", ROLE_MAXIMUM}, {4, "file_bytes", ROLE_MAXIMUM},
         {5, "shared_bytes", ROLE_MAXIMUM}, {6, "swap_bytes", ROLE_MAXIMUM},
         {7, "limit_bytes", ROLE_MAXIMUM}, {8, "others_bytes", ROLE_MAXIMUM},
         {9, "heap_bytes", ROLE_MAXIMUM}, {10, "heap_limit_bytes", ROLE_MAXIMUM}}},
    [SERIES_PROBED] = {"probed_rows", CELL_OWN, PROBED_NS + 1, 0,
        {BY_PROCESS, {3, "probed_ns", ROLE_SUM}}},
    [SERIES_LOSSES] = {"loss_rows", CELL_OWN, LOSS_KEPT + 1, 0,
        {BY_NAME, {3, "lost", ROLE_SUM}, {4, "kept", ROLE_SUM}}},
};
/* clang-format on */

enum series_id series_of_kind(enum sample_kind kind)
{
    for (enum series_id id = 0; id < SERIES_COUNT; id++)
        if (series_kind(id) == kind)
            return id;
    g_assert_not_reached();
}

unsigned series_of_kinds(unsigned kinds)
{
    unsigned stored = stored_kinds(kinds);
    unsigned mask = 0;

    for (enum series_id id = 0; id < SERIES_COUNT; id++)
        if (stored & 1U << series_kind(id))
            mask |= 1U << id;
    return mask;
}

GArray *series_new_rows(const struct series *series)
{
    return g_array_new(FALSE, FALSE, series_row_bytes(series));
}

char *series_select_sql(const struct series *series, bool format_1)
{
    GString *text = g_string_new("SELECT process");

    for (unsigned i = CELL_PROCESS + 1; i < series->width; i++) {
        const struct column *column = &series->columns[i];

        if (column->name)
            g_string_append_printf(
                text, ", %s", format_1 && column->id >= FIRST_ADDED_COLUMN ? "0" : column->name);
    }
    g_string_append_printf(text, " FROM %s WHERE slice = ? AND process >= ? ORDER BY process",
                           format_1 ? series->format_1_table : series->table);
    return g_string_free(text, FALSE);
}

char *series_insert_sql(const struct series *series)
{
    g_autoptr(GString) names = g_string_new("slice");
    g_autoptr(GString) values = g_string_new("?");

    for (unsigned i = 0; i < series->width; i++) {
        if (series->columns[i].name) {
            g_string_append_printf(names, ", %s", series->columns[i].name);
            g_string_append(values, ", ?");
        }
    }
    return g_strdup_printf("INSERT INTO %s (%s) VALUES (%s)", series->table, names->str,
                           values->str);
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
    /* A count of 1 cannot be split. Rounding down would always give it to the last part, so the
     * rounding is random, but the same each time for one row. */
    uint64_t rounding =
        XXH3_64bits_withSeed(row->cells, series->keys * sizeof(uint64_t), row->from_ns) % whole;

    for (unsigned i = series->keys; i < series->width && !series_is_level(series); i++)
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
