/* Reads a series from ClickHouse, added up by no more columns than the caller tells apart. */
#include <math.h>

#include "base/clock.h"
#include "store/fleet/conditions.h"
#include "store/fleet/processes.h"
#include "store/fleet/words.h"
#include "store/series/label_text.h"

enum {
    MAX_STACK_ROWS = 50000, /* past this, light ones are resampled */
    MAX_ROWS = 400000
};

/* Which of the columns after a process's a query has. */
struct columns {
    bool thread;
    bool waits; /* state, reason and purpose */
    bool object;
    bool labels;
    bool stack;
    bool step;
};

struct fleet_scanning {
    struct fleet *fleet;
    const struct scan *scan;
    const struct selection *selection;
    enum sample_kind kind;
    struct columns has;
    double carried[ROW_CELLS]; /* what rounding has left over, so that totals stay exact */
};

static bool is_split_by(const struct selection *selection, const char *start)
{
    return selection->by && g_ascii_strncasecmp(selection->by, start, strlen(start)) == 0;
}

static struct columns choose_columns(const struct store_query *query, enum series_id series,
                                     enum sample_kind kind)
{
    const struct selection *selection = query->selection;
    bool has_stacks = series != SERIES_TOTALS && series != SERIES_DELAYS &&
                      series != SERIES_COUNTERS && series != SERIES_LATENCY;
    bool all = !query->is_narrow;

    return (struct columns){
        .thread = all || selection->thread || selection_groups_threads(selection) ||
                  selection->hide_idle || is_split_by(selection, "thread"),
        .waits = all || selection->states || selection->reasons || selection->hide_idle ||
                 kind_is_level(kind) || is_split_by(selection, "state") ||
                 is_split_by(selection, "reason") || is_split_by(selection, "object"),
        .object = series == SERIES_DELAYS ||
                  (has_stacks && (all || selection->object || selection->group_object ||
                                  is_split_by(selection, "object"))),
        .labels =
            has_stacks && series != SERIES_HOLDS &&
            (all || selection_uses_labels(selection) || is_split_by(selection, LABEL_PREFIX) ||
             g_strcmp0(selection->format, "pprof") == 0),
        .stack = has_stacks,
        .step = query->step_ns > 0 && !kind_is_level(kind),
    };
}

/* The keys and figures that every series has, and take_start() reads. */
static void add_start(const struct fleet_scanning *scanning, struct sums *sums, int64_t step_ns)
{
    g_autofree char *step = g_strdup_printf("intDiv(toInt64(time), %" G_GINT64_FORMAT ")",
                                            MAX(step_ns / NS_PER_SECOND, 1));

    sums->step_ns = step_ns;
    processes_add_keys(scanning->fleet, sums);
    if (scanning->has.thread)
        sums_add_key(sums, "thread");
    if (scanning->has.step)
        sums_add_key(sums, step);
    sums_add_figure(sums, "min", "toInt64(time) * 1000000000");
    sums_add_figure(sums, "max", "toInt64(time) * 1000000000 + toInt64(duration_ns)");
}

static struct stored_process *take_start(const struct fleet_scanning *scanning,
                                         struct fleet_rows *rows, struct row *row)
{
    const struct selection *selection = scanning->selection;
    struct stored_process *process = processes_take(rows);

    *row = (struct row){.cells[CELL_PROCESS] = process->id};
    if (scanning->has.thread)
        row->cells[CELL_NAME] = fleet_name(rows);
    if (scanning->has.step)
        fleet_integer(rows);
    int64_t from_ns = fleet_integer(rows);
    int64_t to_ns = fleet_integer(rows);

    row->from_ns = CLAMP(from_ns, selection->from_ns, selection->to_ns - 1);
    row->to_ns = CLAMP(to_ns, row->from_ns, selection->to_ns);
    return process;
}

static uint64_t round_cell(struct fleet_scanning *scanning, unsigned cell, double value)
{
    double whole = CLAMP(round(value + scanning->carried[cell]), 0, 0x1p62);

    scanning->carried[cell] += value - whole;
    return (uint64_t)whole;
}

/* Returns the name of their text as a store has it. */
static uint64_t take_labels(struct fleet_rows *rows)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct label));

    for (uint64_t count = cursor_varint(&rows->cursor); count && !rows->cursor.failed; count--) {
        const char *text = fleet_text(rows);
        const char *equals = strchr(text, '=');

        if (!equals)
            continue;
        g_ptr_array_add(keys, g_strndup(text, equals - text));
        g_array_append_val(labels, ((struct label){keys->pdata[keys->len - 1], equals + 1}));
    }
    g_autofree struct label_set *set = label_set_new((const void *)labels->data, labels->len);
    g_autofree char *text = set ? label_text_write(set) : NULL;

    return text ? fleet_add_name(rows->fleet, text, strlen(text)) : 0;
}

/* A row of `samples`, before it is rounded. */
struct sum {
    struct row row;
    double count;
    double amount;
    double step; /* the amount that one draw stood for, or 0 */
};

static void take_sum(const struct fleet_scanning *scanning, struct fleet_rows *rows,
                     struct sum *sum)
{
    uint64_t *cells = sum->row.cells;

    take_start(scanning, rows, &sum->row);
    sum->count = fleet_number(rows);
    sum->amount = fleet_number(rows);
    sum->step = scanning->has.stack ? fleet_number(rows) / MAX(sum->amount, 1) : 0;
    if (scanning->has.waits) {
        const char *state = fleet_text(rows);

        cells[SAMPLE_STATE] = scanning->scan->series == SERIES_DELAYS
                                  ? g_str_equal(state, FLEET_STATE_OWN)
                                  : fleet_word_number(fleet_state_word, scanning->kind, state);
        cells[SAMPLE_REASON] = fleet_word_number(fleet_reason_word, 0, fleet_text(rows));
        cells[SAMPLE_PURPOSE] = fleet_word_number(fleet_purpose_word, 0, fleet_text(rows));
    }
    if (scanning->has.object)
        cells[SAMPLE_OBJECT] = fleet_name(rows);
    if (scanning->has.labels)
        cells[SAMPLE_LABELS] = take_labels(rows);
    if (scanning->has.stack)
        cells[SAMPLE_STACK] = cursor_u64(&rows->cursor);
}

static struct row as_hold(const struct row *sample)
{
    const uint64_t *cells = sample->cells;

    return (struct row){sample->from_ns,
                        sample->to_ns,
                        {
                            [CELL_PROCESS] = cells[CELL_PROCESS],
                            [CELL_NAME] = cells[CELL_NAME],
                            [WAKEUP_STACK] = cells[SAMPLE_STACK],
                            [WAKEUP_CONTEXT] = STORE_WAKER_UNKNOWN,
                            [WAKEUP_REASON] = cells[SAMPLE_REASON],
                            [WAKEUP_WAKER + CELL_NAME] = cells[CELL_NAME],
                            [WAKEUP_WAKER_STACK] = cells[SAMPLE_STACK],
                            [WAKEUP_OBJECT] = cells[SAMPLE_OBJECT],
                            [WAKEUP_PURPOSE] = cells[SAMPLE_PURPOSE],
                            [WAKEUP_COUNT] = cells[SAMPLE_COUNT],
                            [WAKEUP_NS] = cells[SAMPLE_AMOUNT],
                        }};
}

/* Where all processes are selected, none is another's neighbour. */
static struct row as_delay(const struct fleet_scanning *scanning, const struct row *sample)
{
    const uint64_t *cells = sample->cells;
    const char *service = reader_name(scanning->fleet->reader, cells[SAMPLE_OBJECT])->text;
    g_autoptr(GString) chosen = g_string_new(NULL);

    conditions_add_processes(chosen, scanning->selection);
    return (struct row){
        sample->from_ns,
        sample->to_ns,
        {
            [CELL_PROCESS] = cells[CELL_PROCESS],
            [CELL_NAME] = cells[CELL_NAME],
            [DELAY_CAUSE] = STORE_CONTENTION_TASK,
            [DELAY_CONTENDER] = cells[SAMPLE_STATE] || !chosen->len
                                    ? cells[CELL_PROCESS]
                                    : processes_find_service(scanning->fleet, service)->id,
            [DELAY_COUNT] = cells[SAMPLE_COUNT],
            [DELAY_NS] = cells[SAMPLE_AMOUNT],
        }};
}

static void visit_sum(struct fleet_scanning *scanning, struct sum *sum)
{
    const struct scan *scan = scanning->scan;
    struct row *row = &sum->row;

    row->cells[SAMPLE_COUNT] = round_cell(scanning, SAMPLE_COUNT, sum->count);
    row->cells[SAMPLE_AMOUNT] = round_cell(scanning, SAMPLE_AMOUNT, sum->amount);
    row->cells[SAMPLE_AMOUNT_STEP] = llround(MIN(sum->step, 0x1p62));
    row->cells[SAMPLE_COUNT_STEP] =
        (uint64_t)ceil(MIN(sum->step * sum->count / MAX(sum->amount, 1), 0x1p62));
    if (scan->series == SERIES_TOTALS)
        row->cells[TOTAL_KIND] = scanning->kind;
    else if (scan->series == SERIES_HOLDS)
        *row = as_hold(row);
    else if (scan->series == SERIES_DELAYS)
        *row = as_delay(scanning, row);
    else if (kind_is_level(scanning->kind))
        row->from_ns = row->to_ns = scanning->selection->to_ns - 1;
    scan->visit(scan->context, row);
}

static void refuse_rows(struct fleet *fleet)
{
    sql_fail(&fleet->reader->sql, -EFBIG,
             "the answer has too many rows; select one service, or ask for fewer points");
}

static void visit_all(struct fleet_scanning *scanning, const char *select)
{
    g_auto(FleetRows) rows = fleet_ask(scanning->fleet, "%s LIMIT %d", select, MAX_ROWS + 1);
    struct sum sum;

    for (unsigned count = 0; count < MAX_ROWS && fleet_next(&rows); count++) {
        take_sum(scanning, &rows, &sum);
        visit_sum(scanning, &sum);
    }
    if (fleet_next(&rows))
        refuse_rows(scanning->fleet);
}

static double weight_of(const struct fleet_scanning *scanning, const struct sum *sum)
{
    return scanning->selection->weight == WEIGHT_COUNT ? sum->count : sum->amount;
}

/* Priority sampling: rows above the priority of the first that was left out keep their weight, and
 * the others share what is left of the total. */
static void resample(const struct fleet_scanning *scanning, GArray *sums, double threshold,
                     double total)
{
    double light = 0;

    for (guint i = 0; i < sums->len; i++) {
        double weight = weight_of(scanning, &g_array_index(sums, struct sum, i));

        light += weight < threshold;
        total -= weight < threshold ? 0 : weight;
    }
    for (guint i = 0; i < sums->len && total > 0; i++) {
        struct sum *sum = &g_array_index(sums, struct sum, i);
        double weight = weight_of(scanning, sum);

        if (weight >= threshold || weight == 0)
            continue;
        sum->count = MIN(sum->count * total / light / weight, 0x1p62);
        sum->amount = MIN(sum->amount * total / light / weight, 0x1p62);
        sum->step += sum->amount;
    }
}

/* All the stacks are noted before the first visit, so that they are fetched together. */
static void visit_stacks(struct fleet_scanning *scanning, const char *select, const char *keys)
{
    const char *weight = scanning->selection->weight == WEIGHT_COUNT ? "v2" : "v3";
    g_autoptr(GArray) sums = g_array_new(false, false, sizeof(struct sum));
    g_auto(FleetRows) rows = fleet_ask(
        scanning->fleet,
        "SELECT *, %s * 4294967296 / (intHash32(cityHash64(%s)) + 1) AS priority FROM (%s) "
        "ORDER BY priority DESC LIMIT %d",
        weight, keys, select, MAX_STACK_ROWS + 1);
    double priority = 0;

    while (sums->len <= MAX_STACK_ROWS && fleet_next(&rows)) {
        g_array_set_size(sums, sums->len + 1);
        take_sum(scanning, &rows, &g_array_index(sums, struct sum, sums->len - 1));
        priority = fleet_number(&rows);
    }
    if (sums->len > MAX_STACK_ROWS) {
        g_auto(FleetRows) total =
            fleet_ask(scanning->fleet, "SELECT sum(%s) FROM (%s)", weight, select);

        resample(scanning, g_array_set_size(sums, MAX_STACK_ROWS), priority, fleet_number(&total));
    }
    for (guint i = 0; i < sums->len; i++) {
        uint64_t *stack = &g_array_index(sums, struct sum, i).row.cells[SAMPLE_STACK];

        *stack = fleet_add_stack(scanning->fleet, *stack);
    }
    for (guint i = 0; i < sums->len && !scanning->fleet->reader->sql.failure; i++)
        visit_sum(scanning, &g_array_index(sums, struct sum, i));
}

/* A level is what each host pushed last, unless that host had gone by the end of the range. */
static void keep_last_batches(struct fleet *fleet, struct sums *sums)
{
    struct extent extent = sums_find_extent(fleet, sums->from_ns, sums->to_ns);
    int64_t from_ns = extent.last_start_ns - extent.longest_ns - STORE_LEVEL_HOLD_NS;

    sums->is_level = sums->needs_batches = true;
    sums->from_ns = CLAMP(from_ns, sums->from_ns, sums->to_ns - 1);
    g_autofree char *times = sums_write_times(sums->from_ns - extent.longest_ns, sums->to_ns);

    g_string_append_printf(sums->where,
                           " AND (host, batch) GLOBAL IN (SELECT host, argMax(batch, from_ns) "
                           "FROM batches WHERE %s GROUP BY host)",
                           times);
}

static void scan_samples(struct fleet_scanning *scanning, const char *kind, int64_t step_ns)
{
    const struct selection *selection = scanning->selection;
    const struct columns *has = &scanning->has;
    g_auto(Sums) sums = sums_new(selection, false);
    g_auto(GStrv) keys = conditions_label_keys(selection);
    const struct {
        bool is_wanted;
        const char *name;
    } columns[] = {{has->waits, "state"},   {has->waits, "reason"},  {has->waits, "purpose"},
                   {has->object, "object"}, {has->labels, "labels"}, {has->stack, "stack"}};

    g_string_append_printf(sums.where, " AND kind = '%s'", kind);
    if (scanning->kind < KIND_COUNT && sample_kinds[scanning->kind].has_waits)
        conditions_add_waits(sums.where, selection);
    for (char **key = keys; has->labels && *key; key++)
        conditions_add_label(sums.where, selection, *key);
    if (kind_is_level(scanning->kind))
        keep_last_batches(scanning->fleet, &sums);
    add_start(scanning, &sums, step_ns);
    sums_add_total(&sums, "count");
    sums_add_total(&sums, "amount");
    if (has->stack)
        sums_add_total(&sums, "toFloat64(amount) * step");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (columns[i].is_wanted)
            sums_add_key(&sums, columns[i].name);
    g_autofree char *select = sums_write(scanning->fleet, &sums);

    if (has->stack)
        visit_stacks(scanning, select, sums.keys->str + 2);
    else
        visit_all(scanning, select);
}

static void visit_latency(struct fleet_scanning *scanning, struct fleet_rows *rows, struct row *row)
{
    uint64_t bins = cursor_varint(&rows->cursor);

    for (uint64_t bin = 0; bin < bins && !rows->cursor.failed; bin++) {
        row->cells[SPLIT_KEY] = bin;
        row->cells[SPLIT_VALUE] = round_cell(scanning, SPLIT_VALUE, fleet_number(rows));
        if (row->cells[SPLIT_VALUE])
            scanning->scan->visit(scanning->scan->context, row);
    }
}

/* The table's columns have the names of the store's. */
static void scan_counters(struct fleet_scanning *scanning, int64_t step_ns)
{
    const struct column *columns = series_table[SERIES_COUNTERS].columns;
    bool is_latency = scanning->scan->series == SERIES_LATENCY;
    g_auto(Sums) sums = sums_new(scanning->selection, true);

    add_start(scanning, &sums, step_ns);
    if (is_latency) {
        sums_add_figure(&sums, "sumForEach", "arrayMap(bin -> bin * part, latency)");
    } else {
        sums_add_figure(&sums, "max", "runtime");
        sums_add_figure(&sums, "max", "note");
        sums_add_figure(&sums, "max", columns[COUNTER_LATENCY_MAX].name);
        for (unsigned cell = CELL_OWN; cell < ROW_CELLS; cell++)
            if (columns[cell].role == ROLE_SUM)
                sums_add_total(&sums, columns[cell].name);
    }
    g_autofree char *select = sums_write(scanning->fleet, &sums);
    g_auto(FleetRows) rows = fleet_ask(scanning->fleet, "%s LIMIT %d", select, MAX_ROWS + 1);
    struct row row;

    for (unsigned count = 0; count < MAX_ROWS && fleet_next(&rows); count++) {
        struct store_process *about = &take_start(scanning, &rows, &row)->about;

        if (is_latency) {
            visit_latency(scanning, &rows, &row);
            continue;
        }
        const char *runtime = fleet_text(&rows);
        const char *note = fleet_text(&rows);

        about->runtime = *runtime ? runtime : about->runtime;
        about->note = *note ? note : about->note;
        row.cells[COUNTER_LATENCY_MAX] = fleet_integer(&rows);
        for (unsigned cell = CELL_OWN; cell < ROW_CELLS; cell++)
            if (columns[cell].role == ROLE_SUM)
                row.cells[cell] = round_cell(scanning, cell, fleet_number(&rows));
        scanning->scan->visit(scanning->scan->context, &row);
    }
    if (fleet_next(&rows))
        refuse_rows(scanning->fleet);
}

/* A view that follows the processes that it has met selects them by their PIDs, which here are 0.
 * They are among those that the reader was opened for. */
static struct selection resolve_pids(const struct fleet *fleet, const struct selection *selection)
{
    struct selection resolved = *fleet->selection;

    if (!selection->pids->len || g_array_index(selection->pids, uint32_t, 0) != 0 ||
        selection->pids == fleet->selection->pids)
        return *selection;
    resolved.from_ns = selection->from_ns;
    resolved.to_ns = selection->to_ns;
    resolved.states = selection->states;
    resolved.reasons = selection->reasons;
    return resolved;
}

void fleet_scan(struct stand_in *self, const struct store_query *query, const struct scan *scan)
{
    struct fleet *fleet = (struct fleet *)self;
    const struct selection selection = resolve_pids(fleet, query->selection);
    enum sample_kind kind = series_kind(scan->series);
    struct fleet_scanning scanning = {fleet, scan, &selection, kind,
                                      choose_columns(query, scan->series, kind)};

    /* Whoever asks for steps this fine wants single samples, and must not take sums for them. */
    if (query->step_ns == 1)
        return;
    if (scan->series == SERIES_LOSSES)
        fleet_scan_losses(fleet, &selection, scan);
    else if (scan->series == SERIES_COUNTERS || scan->series == SERIES_LATENCY)
        scan_counters(&scanning, query->step_ns);
    else if (scan->series == SERIES_HOLDS || scan->series == SERIES_DELAYS)
        scan_samples(&scanning, scan->series == SERIES_HOLDS ? FLEET_KIND_HOLD : FLEET_KIND_DELAY,
                     query->step_ns);
    else if (kind < KIND_COUNT)
        scan_samples(&scanning, sample_kinds[kind].name, query->step_ns);
    for (kind = 0; scan->series == SERIES_TOTALS && kind < KIND_COUNT; kind++) {
        scanning.kind = kind;
        if (scan->kinds & 1U << kind && !kind_is_level(kind))
            scan_samples(&scanning, sample_kinds[kind].name, query->step_ns);
    }
}
