/* Builds and runs the queries that read a profile back from ClickHouse. Users' text goes into them
 * in hexadecimal, and answers come as RowBinary, so that neither needs escaping. */
#include "export/clickhouse_query.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/cursor.h"

enum {
    MAX_ANSWER_BYTES = 1 << 30,
    IDS_EACH_QUERY = 10000, /* within the default max_query_size */
};

struct clickhouse_read {
    struct endpoint *endpoint;
    const struct selection *selection;
    struct profile *profile;
    GHashTable *stacks; /* GArray of frame IDs by ID; empty until it is fetched */
    GHashTable *frames; /* the profile's frame plus 1, by ID; 0 until it is fetched */
    uint64_t period_ns;
    uint32_t slices;
};

struct sum {
    uint64_t stack;
    uint32_t root;
    uint32_t labels;
    uint32_t slice;
    uint64_t count;
    uint64_t amount;
};

static void append_text(GString *sql, const char *text)
{
    g_string_append(sql, "unhex('");
    for (; *text; text++)
        g_string_append_printf(sql, "%02X", (unsigned char)*text);
    g_string_append(sql, "')");
}

/* In `test`, each ? stands for the value. */
static void append_any(GString *sql, const char *test, const GPtrArray *values)
{
    for (guint i = 0; i < values->len; i++) {
        g_string_append(sql, i ? " OR " : " AND (");
        for (const char *letter = test; *letter; letter++)
            if (*letter == '?')
                append_text(sql, values->pdata[i]);
            else
                g_string_append_c(sql, *letter);
    }
    g_string_append(sql, values->len ? ")" : "");
}

static void append_waits(GString *sql, const char *column, unsigned mask, const char *const *names,
                         unsigned count)
{
    if (!mask)
        return;
    g_string_append_printf(sql, " AND (kind = 'cpu'");
    for (unsigned i = 1; i < count; i++)
        if (mask & (1U << i))
            g_string_append_printf(sql, " OR %s = '%s'", column, names[i]);
    g_string_append_c(sql, ')');
}

static uint32_t to_seconds(int64_t time_ns)
{
    return CLAMP(time_ns / NS_PER_SECOND, 0, UINT32_MAX);
}

static uint32_t end_seconds(const struct selection *selection)
{
    return to_seconds(selection->to_ns + NS_PER_SECOND - 1);
}

static void append_range_and_hosts(GString *sql, const struct selection *selection)
{
    g_string_append_printf(sql, " WHERE time >= toDateTime(%u) AND time < toDateTime(%u)",
                           to_seconds(selection->from_ns), end_seconds(selection));
    append_any(sql, "host = ?", selection->hosts);
}

static void append_conditions(GString *sql, const struct selection *selection)
{
    g_autoptr(GPtrArray) cgroups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();

    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        if (stored_kinds(1U << selection->kind) & 1U << kind)
            g_ptr_array_add(kinds, (char *)sample_kinds[kind].name);
    append_range_and_hosts(sql, selection);
    append_any(sql, "kind = ?", kinds);
    for (guint i = 0; i < selection->pids->len; i++)
        g_string_append_printf(sql, "%s%u%s", i ? ", " : " AND pid IN (",
                               g_array_index(selection->pids, uint32_t, i),
                               i + 1 == selection->pids->len ? ")" : "");
    if (selection->process) {
        g_string_append(sql, " AND toString(process) = ");
        append_text(sql, selection->process);
    }
    for (guint i = 0; i < selection->cgroups->len; i++)
        g_ptr_array_add(cgroups, selection_cgroup_prefix(selection->cgroups->pdata[i]));
    append_any(sql, "comm = ?", selection->comms);
    append_any(sql, "exe = ?", selection->exes);
    append_any(sql, "unit = ? OR unit = concat(?, '.service')", selection->units);
    append_any(sql, "position(container, ?) = 1", selection->containers);
    append_any(sql, "position(concat(cgroup, '/'), ?) = 1", cgroups);
    append_waits(sql, "state", selection->states, wait_state_names, STATE_COUNT);
    append_waits(sql, "reason", selection->reasons, wait_reason_names, REASON_COUNT);
}

/* Runs a query, and hands each row to `take`. */
static int ask(struct clickhouse_read *reading, GString *sql,
               int (*take)(struct clickhouse_read *reading, struct cursor *row, void *context,
                           struct error *error),
               void *context, struct error *error)
{
    g_string_append(sql, " FORMAT RowBinary");
    g_autoptr(GBytes) body = g_bytes_new(sql->str, sql->len);
    g_auto(Reply) reply = {0};
    int result = 0;

    /* Without this, an error could arrive in the middle of an answer whose status was 200. */
    if (!endpoint_post(reading->endpoint,
                       &(struct post){NULL, "wait_end_of_query=1", "text/plain", body},
                       MAX_ANSWER_BYTES, &reply))
        return error_set(error, -EIO, "ClickHouse: %s", reply.problem.message);
    struct cursor rows = cursor_over(reply.body->data, reply.body->len);

    while (cursor_remaining(&rows) && result == 0)
        result = take(reading, &rows, context, error);
    if (rows.failed)
        return error_set(error, -EIO, "the answer is not from ClickHouse with pilotlight's tables");
    return result;
}

static char *take_text(struct cursor *row)
{
    uint64_t size = cursor_varint(row);
    const uint8_t *bytes = cursor_bytes(row, size);

    return bytes ? g_utf8_make_valid((const char *)bytes, size) : g_strdup("");
}

/* Returns a set for g_free(), or NULL. */
static struct label_set *take_labels(struct cursor *row)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(struct label));

    for (uint64_t count = cursor_varint(row); count && !row->failed; count--) {
        char *text = take_text(row);
        char *equals = strchr(text, '=');

        g_ptr_array_add(texts, text);
        if (!equals)
            continue;
        *equals = '\0';
        g_array_append_val(labels, ((struct label){text, equals + 1}));
    }
    return label_set_new((const void *)labels->data, labels->len);
}

/* Adding up by labels too takes longer, so it is done only where they show. */
static bool needs_labels(const struct selection *selection)
{
    return selection_uses_labels(selection) || g_strcmp0(selection->format, "pprof") == 0;
}

static int take_sum(struct clickhouse_read *reading, struct cursor *row, void *sums,
                    struct error *error)
{
    const struct selection *selection = reading->selection;
    struct profile *profile = reading->profile;
    g_autofree char *comm = take_text(row);
    g_autofree char *thread = take_text(row);
    struct sum sum = {.stack = cursor_u64(row)};

    sum.slice = cursor_u32(row);
    sum.count = cursor_u64(row);
    sum.amount = cursor_u64(row);
    uint64_t period_ns = cursor_u64(row);
    g_autofree struct label_set *labels = needs_labels(selection) ? take_labels(row) : NULL;

    reading->period_ns = MIN(reading->period_ns, period_ns);
    /* This filter runs here, since ClickHouse's regular expressions differ from ours. */
    int matches = selection->thread ? pattern_match(selection->thread, thread, error) : 1;

    if (matches <= 0 || !label_set_matches(labels, selection->labels))
        return MIN(matches, 0);
    sum.labels = profile_intern_labels(profile, labels);
    sum.root = profile_push(profile, STACK_ROOT, profile_intern_name(profile, FRAME_PROCESS, comm));
    if (selection_groups_threads(selection)) {
        g_autofree char *root_name = selection_group_name(selection, thread);

        sum.root =
            profile_push(profile, sum.root, profile_intern_name(profile, FRAME_THREAD, root_name));
    }
    if (selection->group_label) {
        g_autofree char *value = label_set_group_name(labels, selection->group_label);

        sum.root =
            profile_push(profile, sum.root, profile_intern_name(profile, FRAME_LABEL, value));
    }
    g_array_append_val(sums, sum);
    if (!g_hash_table_contains(reading->stacks, (void *)sum.stack))
        g_hash_table_insert(reading->stacks, (void *)sum.stack,
                            g_array_new(FALSE, FALSE, sizeof(uint64_t)));
    return 0;
}

static int take_stack(struct clickhouse_read *reading, struct cursor *row, void *unused,
                      struct error *error)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    g_hash_table_insert(reading->stacks, (void *)cursor_u64(row), frames);
    for (uint64_t depth = cursor_varint(row); depth && !row->failed; depth--) {
        uint64_t frame = cursor_u64(row);

        g_array_append_val(frames, frame);
        g_hash_table_insert(reading->frames, (void *)frame, NULL);
    }
    return 0;
}

static uint8_t take_below(struct cursor *row, unsigned limit)
{
    uint8_t value = cursor_u8(row);

    return value < limit ? value : 0;
}

static int take_frame(struct clickhouse_read *reading, struct cursor *row, void *unused,
                      struct error *error)
{
    uint64_t id = cursor_u64(row);
    g_autofree char *name = take_text(row);
    g_autofree char *signature = take_text(row);
    g_autofree char *file = take_text(row);
    g_autofree char *module = take_text(row);
    struct frame frame = {name, signature, file, module};

    frame.line = cursor_u32(row);
    frame.first_line = cursor_u32(row);
    frame.kind = take_below(row, FRAME_KIND_COUNT);
    frame.category = take_below(row, CATEGORY_COUNT);
    frame.tier = take_below(row, TIER_COUNT);
    frame.flags = cursor_u8(row);
    if (frame.kind == FRAME_JAVASCRIPT) {
        frame.offset = (uint32_t)g_ascii_strtoull(signature, NULL, 10);
        frame.signature = "";
    }
    frame_finish(&frame);
    g_hash_table_insert(reading->frames, (void *)id,
                        GUINT_TO_POINTER(profile_intern(reading->profile, &frame) + 1));
    return 0;
}

static int compare_ids(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

/* IDs are fetched in order, so that each query reads one stretch of the table. */
static int fetch(struct clickhouse_read *reading, const char *select, GHashTable *wanted,
                 int (*take)(struct clickhouse_read *, struct cursor *, void *, struct error *),
                 struct error *error)
{
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(wanted), compare_ids);
    g_autoptr(GString) sql = g_string_new(NULL);
    int result = 0;

    for (GList *id = ids; id && result == 0;) {
        g_string_printf(sql, "%s WHERE id IN (", select);
        for (int i = 0; id && i < IDS_EACH_QUERY; i++, id = id->next)
            g_string_append_printf(sql, "%s%" PRIuPTR, i ? "," : "", (uintptr_t)id->data);
        result = ask(reading, g_string_append_c(sql, ')'), take, NULL, error);
    }
    return result;
}

static void add_sum(const struct clickhouse_read *reading, const struct sum *sum)
{
    struct profile *profile = reading->profile;
    const GArray *frames = g_hash_table_lookup(reading->stacks, (void *)sum->stack);
    uint32_t stack = sum->root;

    for (guint i = 0; i < frames->len; i++) {
        uint32_t known = GPOINTER_TO_UINT(
            g_hash_table_lookup(reading->frames, (void *)g_array_index(frames, uint64_t, i)));

        stack = profile_push(profile, stack,
                             known ? known - 1
                                   : profile_intern_name(profile, FRAME_MARKER, "[unknown]"));
    }
    if (!frames->len)
        stack = profile_push(profile, stack,
                             profile_intern_name(profile, FRAME_MARKER, FRAME_NAME_INCOMPLETE));
    double slice_ns = (double)(profile->info.to_ns - profile->info.from_ns) / reading->slices;

    profile_add_labelled_at(profile, stack, sum->labels,
                            profile_weigh(profile, sum->count, sum->amount),
                            profile->info.from_ns + (int64_t)((sum->slice + 0.5) * slice_ns));
}

static void write_sums_query(GString *sql, const struct selection *selection, uint32_t slices)
{
    bool by_thread = selection->thread || selection_groups_threads(selection);
    const char *labels = needs_labels(selection) ? ", labels" : "";
    uint32_t from = to_seconds(selection->from_ns);

    g_string_printf(sql,
                    "SELECT comm, %s, stack, toUInt32(intDiv((toUInt32(time) - %u) * %u, %u)) AS "
                    "slice, sum(count), sum(amount), min(period_ns)%s FROM samples FINAL",
                    by_thread ? "thread" : "''", from, slices,
                    MAX(end_seconds(selection) - from, 1), labels);
    append_conditions(sql, selection);
    g_string_append_printf(sql, " GROUP BY comm, stack, slice%s%s", by_thread ? ", thread" : "",
                           labels);
}

int clickhouse_read_profile(void *endpoint, const struct selection *selection,
                            struct profile *profile, struct error *error)
{
    g_autoptr(GHashTable) stacks =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct sum));
    g_autoptr(GString) sql = g_string_new(NULL);
    uint32_t slices = profile->info.keeps_times ? selection->slices : 1;
    struct clickhouse_read reading = {endpoint, selection,     profile, stacks,
                                      frames,   NS_PER_SECOND, slices};

    if (selection->hide_idle)
        return error_set(error, -EINVAL, "--hide-idle needs a daemon, not --clickhouse");
    if (selection->stripe_ns)
        return error_set(error, -EINVAL, "--stripe needs a daemon, not --clickhouse");
    if (selection->tids->len || selection->min_wait_ns)
        return error_set(error, -EINVAL, "--tid and --min-wait need a daemon, not --clickhouse");
    if (selection->object || selection->group_object)
        return error_set(error, -EINVAL,
                         "--object and --group object need a daemon, not --clickhouse");
    if (selection_needs_buckets(selection))
        return error_set(error, -EINVAL, "trace and span IDs need a daemon: they are not pushed");
    write_sums_query(sql, selection, slices);
    int result = ask(&reading, sql, take_sum, sums, error);

    result = result ?: fetch(&reading, "SELECT id, frames FROM stacks", stacks, take_stack, error);
    result = result
                 ?: fetch(&reading,
                          "SELECT id, name, signature, file, module, line, first_line, kind, "
                          "category, tier, flags FROM frames",
                          frames, take_frame, error);
    profile_set_kind(profile, selection->kind, selection->weight == WEIGHT_COUNT,
                     MAX(reading.period_ns, 1));
    profile->info.from_ns = selection->from_ns;
    profile->info.to_ns = selection->to_ns;
    for (guint i = 0; i < sums->len && result == 0; i++)
        add_sum(&reading, &g_array_index(sums, struct sum, i));
    return result;
}

static int take_covered(struct clickhouse_read *reading, struct cursor *row, void *covered_ns,
                        struct error *error)
{
    uint64_t covered_ms = cursor_u64(row);

    *(int64_t *)covered_ns = (int64_t)MIN(covered_ms, INT64_MAX / NS_PER_MS) * NS_PER_MS;
    return 0;
}

int clickhouse_read_covered(void *endpoint, const struct selection *selection, int64_t *covered_ns,
                            struct error *error)
{
    g_autoptr(GString) sql = g_string_new("SELECT sum(intDiv(batch_ns, 1000000)) FROM "
                                          "(SELECT any(duration_ns) AS batch_ns FROM samples");

    append_range_and_hosts(sql, selection);
    g_string_append(sql, " GROUP BY cityHash64(store), batch)");
    *covered_ns = 0;
    return ask(&(struct clickhouse_read){endpoint}, sql, take_covered, covered_ns, error);
}
