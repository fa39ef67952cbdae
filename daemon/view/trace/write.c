/* Writes a trace as JSON or as text. In JSON a thread's spans are columns, which refer to tables of
 * causes, stacks and wakers by their positions. */
#include "view/common/write.h"
#include "base/clock.h"
#include "format/figures.h"
#include "view/trace/trace.h"

enum span_table {
    FRAMES,
    STACKS,
    CAUSES,
    WAKERS,
    TABLES
};

struct table_position {
    struct ranked ranked;
    json_t *number; /* shared by all that refer to the entry, to save memory */
};

struct span_tables {
    json_t *entries[TABLES];
    struct ranking *positions;
};

static void clear_position(void *position)
{
    json_decref(((struct table_position *)position)->number);
}

/* Returns a new reference to the entry's position. If `*is_new`, the caller appends the entry. */
static json_t *position_in(struct span_tables *tables, enum span_table table, struct row_key key,
                           bool *is_new)
{
    key.numbers[ROW_KEY_NUMBERS - 1] = table;
    struct table_position *position = ranking_row(tables->positions, key);
    *is_new = !position->number;
    if (*is_new)
        position->number = json_integer((json_int_t)json_array_size(tables->entries[table]));
    return json_incref(position->number);
}

static json_t *intern_frame(struct span_tables *tables, const char *text)
{
    bool is_new;
    json_t *position = position_in(tables, FRAMES, (struct row_key){.text = text}, &is_new);
    if (is_new)
        json_array_append_new(tables->entries[FRAMES], json_string(text));
    return position;
}

static json_t *intern_stack(struct span_tables *tables, const struct stack_text *stack)
{
    bool is_new;
    json_t *position = position_in(tables, STACKS, (struct row_key){{stack->hash}}, &is_new);
    if (!is_new)
        return position;
    json_t *frames = json_array();
    for (guint i = 0; i < stack->frames->len; i++)
        json_array_append_new(frames, intern_frame(tables, stack->frames->pdata[i]));
    json_array_append_new(tables->entries[STACKS],
                          json_pack("{so so}", "frames", frames, "function",
                                    intern_frame(tables, stack_text_function(stack))));
    return position;
}

static json_t *intern_cause(struct span_tables *tables, const struct trace_span *span)
{
    const struct stored_wait *wait = &span->timed.wait;
    struct row_key key = {{wait->state, wait->reason, wait->purpose, (uintptr_t)wait->object,
                           span->is_merged + 2 * wait->is_longer}};
    bool is_new;
    json_t *position = position_in(tables, CAUSES, key, &is_new);
    if (!is_new)
        return position;
    json_t *cause = timed_wait_cause_json(wait);
    json_object_update_new(
        cause, json_pack("{sb sb}", "merged", span->is_merged, "at_least", wait->is_longer));
    json_array_append_new(tables->entries[CAUSES], cause);
    return position;
}

static json_t *intern_waker(struct span_tables *tables, const struct timed_wait *wait)
{
    if (!wait->waker_stack)
        return json_null();
    struct row_key key = {
        {(uintptr_t)wait->waker.process, wait->waker.tid, wait->waker_stack->hash}};
    bool is_new;
    json_t *position = position_in(tables, WAKERS, key, &is_new);
    if (!is_new)
        return position;
    json_t *waker = json_waker(&wait->waker, !wait->waker.process);
    json_object_set_new(waker, "stack", intern_stack(tables, wait->waker_stack));
    json_array_append_new(tables->entries[WAKERS], waker);
    return position;
}

static json_t *describe_spans(const struct trace *trace, const struct trace_lane *lane,
                              struct span_tables *tables, int64_t start_ns)
{
    static const char *const names[] = {"start_ns", "length_ns", "weight_ns",
                                        "cause",    "stack",     "waker"};
    json_t *columns = json_object();
    for (size_t column = 0; column < G_N_ELEMENTS(names); column++)
        json_object_set_new(columns, names[column], json_array());
    for (guint i = 0; i < lane->span_count; i++) {
        const struct trace_span *span = trace_span_at(trace, lane->first_span + i);
        const struct stored_wait *wait = &span->timed.wait;
        json_t *cells[G_N_ELEMENTS(names)] = {
            json_integer(wait->from_ns - start_ns), json_integer(wait->length_ns),
            json_integer(wait->weight_ns), intern_cause(tables, span)};
        /* Both add to the table of stacks, so their order must be certain. */
        cells[4] = intern_stack(tables, span->timed.stack);
        cells[5] = intern_waker(tables, &span->timed);
        for (size_t column = 0; column < G_N_ELEMENTS(names); column++)
            json_array_append_new(json_object_get(columns, names[column]), cells[column]);
    }
    return columns;
}

static json_t *describe_lane(const struct trace_lane *lane)
{
    json_t *json = json_owned_thread(&lane->thread);
    json_object_update_new(
        json, json_pack("{so so sI sI sI sI}", "from", json_time(lane->life.from_ns), "to",
                        json_time(lane->life.to_ns), "on_cpu_ns", (json_int_t)lane->on_cpu_ns,
                        "runnable_ns", (json_int_t)lane->runnable_ns, "sleeping_ns",
                        (json_int_t)lane->sleeping_ns, "uninterruptible_ns",
                        (json_int_t)lane->uninterruptible_ns));
    return json;
}

void trace_add_json(const void *answer, json_t *json)
{
    static const char *const names[TABLES] = {"frames", "stacks", "causes", "wakers"};
    const struct trace *trace = answer;
    int64_t start_ns = trace->answer.selection->from_ns / NS_PER_MS * NS_PER_MS;
    g_autoptr(Ranking) positions = ranking_new(sizeof(struct table_position), clear_position);
    struct span_tables tables = {.positions = positions};
    json_t *threads = json_array();
    for (enum span_table table = 0; table < TABLES; table++)
        tables.entries[table] = json_array();
    for (guint i = 0; i < trace->shown->len; i++) {
        json_t *thread = describe_lane(trace->shown->pdata[i]);
        json_object_set_new(thread, "spans",
                            describe_spans(trace, trace->shown->pdata[i], &tables, start_ns));
        json_array_append_new(threads, thread);
    }
    json_object_set_new(json, "step_ns", json_integer(trace->step_ns));
    json_object_set_new(json, "threads", threads);
    json_object_set_new(json, "omitted", ranking_omitted_json(trace->lanes, trace->shown->len));
    for (enum span_table table = 0; table < TABLES; table++)
        json_object_set_new(json, names[table], tables.entries[table]);
}

static void add_row(struct table *table, const struct trace_span *span)
{
    const struct stored_wait *wait = &span->timed.wait;
    const GPtrArray *frames = span->timed.stack->frames;
    const char *function = stack_text_function(span->timed.stack);
    g_autofree char *second = figure_time(wait->from_ns, "%T");
    table_cell(table, "%s.%03d", second, (int)(wait->from_ns / NS_PER_MS % 1000));
    table_cell_take(table,
                    wait->length_ns ? figure_nanoseconds((double)wait->length_ns) : g_strdup("-"));
    table_cell_take(table, stored_wait_is_sampled(wait)
                               ? figure_nanoseconds((double)wait->weight_ns)
                               : g_strdup("-"));
    table_cell(table, "%s", wait->state ? wait_reason_names[wait->reason] : "running");
    table_cell(table, "%s",
               *function || !frames->len ? function : (char *)frames->pdata[frames->len - 1]);
    table_cell(table, "%s", wait->object ? wait->object->name : "-");
    table_cell_take(table, timed_wait_waker_text(&span->timed));
}

void trace_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"FROM", TABLE_LEFT}, {"LENGTH"},         {"STANDS FOR"},           {"REASON", TABLE_LEFT},
        {"IN", TABLE_LEFT},   {"ON", TABLE_LEFT}, {"WOKEN BY", TABLE_LEFT}, {0},
    };
    const struct trace *trace = answer;
    size_t omitted = ranking_omitted(trace->lanes, trace->shown->len);
    for (guint i = 0; i < trace->shown->len; i++) {
        const struct trace_lane *lane = trace->shown->pdata[i];
        g_autoptr(Table) table = table_new(columns);
        for (guint span = 0; span < lane->span_count; span++)
            add_row(table, trace_span_at(trace, lane->first_span + span));
        fputs(i ? "\n" : "", out);
        table_write_line(out, "%s (TID %u) in %s (PID %u)", lane->thread.name, lane->thread.tid,
                         stored_process_title(lane->thread.process),
                         lane->thread.process->about.pid);
        table_write(table, 0, "It has no sample.", out);
    }
    if (omitted)
        table_write_line(out, "and %zu more; `limit` sets the number of threads", omitted);
    if (!trace->shown->len)
        table_write_line(out, "No thread matches the selection.");
}
