/* Decides which processes and threads a selection means. */
#include "store/read/select.h"

#include <string.h>
#include <xxhash.h>

#include "store/read/stand_in.h"
#include "store/series/aggregate.h"

/* A thread is idle if it slept for all but this part of its time. */
#define IDLE_PARTS 1000
/* What `docker ps` shows of an ID. */
#define SHORT_ID_CHARS 12

static bool is_equal(const char *wanted, const char *actual)
{
    return strcmp(wanted, actual) == 0;
}

static bool is_start(const char *wanted, const char *actual)
{
    return g_str_has_prefix(actual, wanted);
}

static bool is_unit(const char *wanted, const char *actual)
{
    return is_equal(wanted, actual) ||
           (is_start(wanted, actual) && is_equal(".service", actual + strlen(wanted)));
}

static bool is_within(const char *wanted, const char *actual)
{
    g_autofree char *prefix = selection_cgroup_prefix(wanted);
    g_autofree char *path = g_strconcat(actual, "/", NULL);

    return is_start(prefix, path);
}

static bool any(const GPtrArray *wanted, bool (*fits)(const char *, const char *),
                const char *actual)
{
    for (guint i = 0; i < wanted->len; i++)
        if (fits(g_ptr_array_index(wanted, i), actual))
            return true;
    return wanted->len == 0;
}

/* For `host` and `pod`, whose values may exclude. Either of two names may fit. */
static bool is_place(const GPtrArray *wanted, const char *name, const char *other_name)
{
    bool asks = false;
    bool fits = false;

    for (guint i = 0; i < wanted->len; i++) {
        bool excludes = selection_is_exclusion(wanted->pdata[i]);
        const char *value = (const char *)wanted->pdata[i] + excludes;
        bool is_named = is_equal(value, name) || is_equal(value, other_name);

        if (excludes && is_named)
            return false;
        asks |= !excludes;
        fits |= is_named;
    }
    return fits || !asks;
}

static bool has_id(const GArray *ids, uint32_t id)
{
    for (guint i = 0; i < ids->len; i++)
        if (g_array_index(ids, uint32_t, i) == id)
            return true;
    return ids->len == 0;
}

/* The process that `process=` names, or NULL. */
static const struct stored_process *named_process(struct store_reader *reader, const char *text)
{
    guint64 id;

    return g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &id, NULL)
               ? &reader_process(reader, id)->process
               : NULL;
}

/* A process that short runs share in one tier also means those runs in the finer tiers. */
static bool is_run_of(const struct store_process *run, const struct store_process *shared)
{
    return shared->runs && store_process_is_short(run) && run->started_ns >= shared->started_ns &&
           run->exited_ns <= shared->exited_ns && is_equal(run->name, shared->name) &&
           is_equal(run->exe, shared->exe) && is_equal(run->parent_name, shared->parent_name) &&
           is_equal(run->cgroup, shared->cgroup) && is_equal(run->role, shared->role);
}

static bool is_container_name(struct selector *selector, const char *text)
{
    struct store_reader *reader = selector->reader;

    if (!selector->container_names) {
        sqlite3_stmt *rows =
            sql_query(&reader->sql,
                      "SELECT id FROM names WHERE id IN (SELECT container_name FROM processes) "
                      "AND text NOT GLOB '*[^0-9a-f]*'",
                      SQL_NO_VALUES);

        selector->container_names = g_hash_table_new(g_str_hash, g_str_equal);
        while (sql_next(&reader->sql, rows))
            g_hash_table_add(selector->container_names,
                             (void *)reader_name(reader, sqlite3_column_int64(rows, 0))->text);
    }
    return g_hash_table_contains(selector->container_names, text);
}

/* As in Docker, a container called `db` wins over one whose ID begins so. */
static bool is_in_container(struct selector *selector, const GPtrArray *wanted,
                            const struct store_process *about)
{
    for (guint i = 0; i < wanted->len; i++) {
        const char *text = wanted->pdata[i];

        if (is_equal(text, about->container_name) ||
            (is_start(text, about->container) &&
             (strlen(text) >= SHORT_ID_CHARS || !is_container_name(selector, text))))
            return true;
    }
    return wanted->len == 0;
}

static bool judge_process(struct selector *selector, const struct selection *selection,
                          const struct stored_process *process)
{
    const struct store_process *about = &process->about;

    if (selection->process) {
        const struct stored_process *named = named_process(selector->reader, selection->process);

        if (!named || (named != process && !is_run_of(about, &named->about)))
            return false;
    }
    if (selection->skip_comm && is_equal(selection->skip_comm, about->name))
        return false;
    return has_id(selection->pids, about->pid) && any(selection->comms, is_equal, about->name) &&
           any(selection->exes, is_equal, about->exe) &&
           any(selection->cgroups, is_within, about->cgroup) &&
           any(selection->units, is_unit, about->unit) &&
           is_in_container(selector, selection->containers, about) &&
           is_place(selection->pods, about->pod, stored_process_pod_title(process)) &&
           any(selection->services, is_equal, process->service) &&
           any(selection->namespaces, is_equal, about->pod_namespace) &&
           any(selection->workloads, is_equal, about->workload);
}

static bool wants_process(void *context, uint64_t id)
{
    struct selector *selector = context;

    if (!selector->process || selector->process->process.id != id)
        selector->process = reader_process(selector->reader, id);
    struct known_process *known = selector->process;

    if (known->verdict.query != selector->query) {
        bool selected =
            judge_process(selector, selector->selection, &known->process) ||
            (selector->also && judge_process(selector, selector->also, &known->process));

        known->verdict = (struct verdict){selector->query, selected};
    }
    /* A stand-in has chosen already, by names that its merged processes no longer have. */
    return known->verdict.selected || selector->reader->stand_in;
}

static bool wants_name(struct selector *selector, uint64_t id)
{
    if (!selector->name || selector->name_id != id)
        selector->name = reader_name(selector->reader, id);
    struct known_name *name = selector->name;
    struct error error;

    selector->name_id = id;
    if (!selector->selection->thread)
        return true;
    if (name->verdict.query != selector->query) {
        int result = pattern_match(selector->selection->thread, name->text, &error);

        if (result < 0)
            sql_fail(&selector->reader->sql, result, error.message);
        name->verdict = (struct verdict){selector->query, result > 0};
    }
    return name->verdict.selected;
}

static void *thread_key(uint64_t process, uint64_t tid, uint64_t name)
{
    const uint64_t cells[] = {process, tid, name};

    return (void *)XXH3_64bits(cells, sizeof(cells));
}

bool selector_takes(struct selector *selector, const uint64_t *cells, struct stored_thread *thread)
{
    if (!has_id(selector->selection->tids, cells[CELL_TID]) ||
        !wants_process(selector, cells[CELL_PROCESS]) || !wants_name(selector, cells[CELL_NAME]))
        return false;
    *thread =
        (struct stored_thread){&selector->process->process, cells[CELL_TID], selector->name->text};
    return !selector->busy_threads ||
           g_hash_table_contains(
               selector->busy_threads,
               thread_key(cells[CELL_PROCESS], cells[CELL_TID], cells[CELL_NAME]));
}

bool selector_takes_labels(struct selector *selector, const uint64_t *cells,
                           const struct label_set **labels)
{
    const GPtrArray *conditions = selector->selection->labels;

    *labels = NULL;
    if (!cells[SAMPLE_LABELS] && !cells[SAMPLE_REQUEST_LABELS] && conditions->len == 0)
        return true;
    struct known_labels *known = reader_labels(selector->reader, cells);

    if (known->verdict.query != selector->query)
        known->verdict =
            (struct verdict){selector->query, label_set_matches(known->set, conditions)};
    *labels = known->set;
    return known->verdict.selected;
}

static bool object_matches(struct selector *selector, const struct wait_object *object)
{
    struct pattern *pattern = selector->selection->object;
    const char *device = object ? wait_object_device(object) : NULL;
    struct error error;
    int result = object ? pattern_match(pattern, object->name, &error) : 0;

    if (result == 0 && device)
        result = pattern_match(pattern, device, &error);
    if (result < 0)
        sql_fail(&selector->reader->sql, result, error.message);
    return result > 0;
}

bool selector_takes_object(struct selector *selector, uint64_t id, uint64_t purpose,
                           const struct wait_object **object)
{
    const struct selection *selection = selector->selection;
    struct known_object *known = id ? reader_object(selector->reader, id) : NULL;

    *object = known ? known->object : NULL;
    if (selection->hide_idle && purpose == PURPOSE_IDLE)
        return false;
    if (!selection->object || !known)
        return !selection->object;
    if (known->verdict.query != selector->query)
        known->verdict = (struct verdict){selector->query, object_matches(selector, *object)};
    return known->verdict.selected;
}

static void visit_row(void *context, struct row *row)
{
    struct selector *selector = context;
    struct stored_thread thread;

    if (selector_takes(selector, row->cells, &thread))
        selector->visit(selector->context, &thread, row);
}

struct scan selector_scan(struct selector *selector, enum series_id series, selected_visitor *visit,
                          void *context)
{
    selector->visit = visit;
    selector->context = context;
    return (struct scan){
        .sql = &selector->reader->sql,
        .packer = &selector->reader->packer,
        .series = series,
        .from_ns = selector->selection->from_ns,
        .to_ns = selector->selection->to_ns,
        .min_wait_ns = selector->selection->min_wait_ns,
        .wants_process = wants_process,
        .visit = visit_row,
        .context = selector,
    };
}

void selector_run(struct selector *selector, const struct scan *scan)
{
    struct stand_in *stand_in = selector->reader->stand_in;

    if (stand_in) {
        stand_in->scan(stand_in, selector->asked, scan);
        return;
    }
    if (series_is_level(&series_table[scan->series])) {
        selector_run_level(selector, scan);
        return;
    }
    for (guint i = 0; i < selector->plan->len; i++)
        scan_slice(scan, &g_array_index(selector->plan, struct slice, i));
    scan_waits(scan, selector->plan, NULL);
}

static void add_counters(void *aggregate, const struct stored_thread *thread, const struct row *row)
{
    aggregate_add(aggregate, &series_table[SERIES_COUNTERS], row);
}

static void mark_busy(GHashTable *busy, const uint64_t *cells)
{
    g_hash_table_add(busy, thread_key(cells[CELL_PROCESS], cells[CELL_TID], cells[CELL_NAME]));
    g_hash_table_add(busy, thread_key(cells[CELL_PROCESS], 0, cells[CELL_NAME]));
}

static void mark_if_stalled(void *busy, const struct stored_thread *thread, const struct row *row)
{
    if (row->cells[SAMPLE_PURPOSE] == PURPOSE_STALLED && row->cells[SAMPLE_STATE] != STATE_RUNNABLE)
        mark_busy(busy, row->cells);
}

/* A thread is busy if it ran or stalled. Where rows have no thread ID, a name is busy if any thread
 * that has it is. */
static GHashTable *find_busy_threads(struct selector *selector)
{
    g_autoptr(GHashTable) aggregate = aggregate_new();
    struct scan scan = selector_scan(selector, SERIES_COUNTERS, add_counters, aggregate);
    GHashTable *busy = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    void *entry;

    selector_run(selector, &scan);
    g_hash_table_iter_init(&iterator, aggregate);
    while (g_hash_table_iter_next(&iterator, &entry, NULL)) {
        const uint64_t *cells = ((struct aggregate_entry *)entry)->row.cells;
        uint64_t awake_ns =
            cells[COUNTER_ON_CPU] + cells[COUNTER_RUNNABLE] + cells[COUNTER_UNINTERRUPTIBLE];

        if (awake_ns > (awake_ns + cells[COUNTER_SLEEPING]) / IDLE_PARTS)
            mark_busy(busy, cells);
    }
    scan = selector_scan(selector, SERIES_TOTALS, mark_if_stalled, busy);
    scan.kinds = 1U << KIND_OFFCPU;
    selector_run(selector, &scan);
    return busy;
}

/* When the short processes began that the selection names by ID or by PID. */
static GArray *find_short_starts(struct store_reader *reader, const struct selection *selection)
{
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const struct stored_process *named =
        selection->process ? named_process(reader, selection->process) : NULL;

    if (named && store_process_is_short(&named->about))
        g_array_append_vals(starts, &named->about.started_ns, 1);
    for (guint i = 0; !selection->process && i < selection->pids->len; i++) {
        sqlite3_stmt *rows = sql_query(&reader->sql, "SELECT id FROM processes WHERE pid = ?",
                                       SQL_VALUES(g_array_index(selection->pids, uint32_t, i)));

        while (sql_next(&reader->sql, rows)) {
            const struct store_process *about =
                &reader_process(reader, sqlite3_column_int64(rows, 0))->process.about;

            if (store_process_is_short(about))
                g_array_append_vals(starts, &about->started_ns, 1);
        }
    }
    return starts;
}

static bool shares_runs(const GArray *plan)
{
    for (guint i = 0; i < plan->len; i++)
        if (g_array_index(plan, struct slice, i).shares_runs)
            return true;
    return false;
}

static bool takes_all_stacks(const struct selection *selection)
{
    return !(selection->pids->len || selection->comms->len || selection->exes->len ||
             selection->cgroups->len || selection->units->len || selection->containers->len ||
             selection->services->len || selection->pods->len || selection->namespaces->len ||
             selection->workloads->len || selection->process || selection->thread ||
             selection->labels->len || selection->states || selection->reasons ||
             selection->object || selection->match->len || selection->function);
}

GArray *reader_plan(struct store_reader *reader, const struct store_query *query, bool needs_stacks)
{
    const GPtrArray *hosts = query->selection->hosts;
    int64_t usual_rows =
        takes_all_stacks(query->selection) ? PLAN_WHOLE_HOST_ROWS : PLAN_USUAL_ROWS;
    int64_t max_rows = query->max_rows ?: usual_rows;
    bool needs_buckets = selection_needs_buckets(query->selection) ||
                         selection_needs_single_samples(query->selection) ||
                         query->selection->stripe_ns;
    int64_t step_ns = needs_buckets ? 1 : query->step_ns;
    struct store_info info;

    if (reader->stand_in || (hosts->len && store_read_info(reader, &info, NULL) == 0 &&
                             !is_place(hosts, info.host, info.host)))
        return g_array_new(FALSE, FALSE, sizeof(struct slice));
    if (query->bucket)
        return slices_load(&reader->sql, "SELECT * FROM slices WHERE id = ? AND parent >= 0",
                           SQL_VALUES(query->bucket));
    struct plan_request request = {query->selection->from_ns, query->selection->to_ns, step_ns,
                                   needs_stacks ? max_rows : 0};
    g_autoptr(GArray) plan = slices_plan(&reader->sql, &request);
    /* PIDs have no index, so they are looked for only where it matters. */
    g_autoptr(GArray) starts =
        shares_runs(plan) ? find_short_starts(reader, query->selection) : NULL;

    request.short_starts = starts;
    return starts && starts->len ? slices_plan(&reader->sql, &request) : g_steal_pointer(&plan);
}

void selector_init(struct selector *selector, struct store_reader *reader,
                   const struct store_query *query, bool needs_stacks)
{
    *selector = (struct selector){
        .reader = reader,
        .selection = query->selection,
        .asked = query,
        .query = ++reader->queries,
        .plan = reader_plan(reader, query, needs_stacks),
    };
    /* Tasks belong to no thread. */
    if (query->selection->hide_idle && query->selection->kind != KIND_TASKS)
        selector->busy_threads = find_busy_threads(selector);
}

void selector_clear(struct selector *selector)
{
    g_clear_pointer(&selector->plan, g_array_unref);
    g_clear_pointer(&selector->busy_threads, g_hash_table_unref);
    g_clear_pointer(&selector->container_names, g_hash_table_unref);
}

static bool in_mask(unsigned mask, uint64_t bit)
{
    return !mask || (bit < 32 && (mask & (1U << bit)));
}

bool selection_takes_wait(const struct selection *selection, uint64_t state, uint64_t reason)
{
    return in_mask(selection->states, state) && in_mask(selection->reasons, reason);
}
