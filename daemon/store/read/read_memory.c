/* Hands the selected rows of SERIES_MEMORY and SERIES_PROBED to a caller. */
#include "store/read/read_memory.h"

#include "base/clock.h"
#include "store/read/select.h"

/* Rows are kept to the millisecond, so spans that touch may lie this far apart. */
#define TOUCHING_NS (2 * NS_PER_MS)

struct memory_reading {
    store_memory_visitor *visit;
    void *context;
};

struct selection selection_of_processes(const struct selection *selection)
{
    static const GArray no_tids;
    struct selection whole = *selection;

    whole.tids = (GArray *)&no_tids;
    whole.thread = NULL;
    whole.hide_idle = false;
    return whole;
}

static void scan_processes(struct store_reader *reader, const struct store_query *query,
                           enum series_id series, selected_visitor *visit, void *context)
{
    struct selection selection = selection_of_processes(query->selection);
    struct store_query whole_processes = *query;
    g_auto(Selector) selector = {0};

    whole_processes.selection = &selection;
    selector_init(&selector, reader, &whole_processes, false);

    struct scan scan = selector_scan(&selector, series, visit, context);

    for (guint i = 0; i < selector.plan->len; i++)
        scan_slice(&scan, &g_array_index(selector.plan, struct slice, i));
}

static void visit_memory(void *context, const struct stored_thread *thread, const struct row *row)
{
    const struct memory_reading *reading = context;
    struct stored_memory stored = {thread->process, row->from_ns, row->to_ns};

    memcpy(stored.memory.bytes, row->cells + CELL_OWN, sizeof(stored.memory.bytes));
    reading->visit(reading->context, &stored);
}

int store_read_memory(struct store_reader *reader, const struct store_query *query,
                      store_memory_visitor *visit, void *context, struct error *error)
{
    scan_processes(reader, query, SERIES_MEMORY, visit_memory,
                   &(struct memory_reading){visit, context});
    return sql_status(&reader->sql, error);
}

static void add_span(void *spans_data, const struct stored_thread *thread, const struct row *row)
{
    GArray *spans = spans_data;
    int64_t length_ns = (int64_t)MIN(row->cells[PROBED_NS], (uint64_t)(row->to_ns - row->from_ns));
    struct store_span span = {row->from_ns, row->from_ns + length_ns};
    struct store_span *last =
        spans->len ? &g_array_index(spans, struct store_span, spans->len - 1) : NULL;

    if (last && span.from_ns >= last->from_ns && span.from_ns <= last->to_ns + TOUCHING_NS)
        last->to_ns = MAX(last->to_ns, span.to_ns);
    else if (length_ns > 0)
        g_array_append_val(spans, span);
}

static int earlier_first(const void *left_data, const void *right_data)
{
    const struct store_span *left = left_data;
    const struct store_span *right = right_data;

    return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

int store_read_probed(struct store_reader *reader, const struct store_query *query, GArray *spans,
                      struct error *error)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct store_span));

    scan_processes(reader, query, SERIES_PROBED, add_span, parts);
    g_array_sort(parts, earlier_first);
    for (guint i = 0; i < parts->len; i++) {
        const struct store_span *part = &g_array_index(parts, struct store_span, i);

        add_span(spans, NULL,
                 &(struct row){part->from_ns, part->to_ns, .cells[PROBED_NS] = UINT64_MAX});
    }
    return sql_status(&reader->sql, error);
}
