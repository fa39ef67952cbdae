/* Reads a batch's samples, holds, delays, counters and losses from the store. */
#include "export/clickhouse_rows.h"

#include <xxhash.h>

#include "base/clock.h"
#include "store/fleet/words.h"
#include "store/read/read_losses.h"

enum {
    /* A short batch may have as many rows as one of this length. */
    LEAST_SECONDS = 10,
    /* A kind with up to this part of the rows allowed is never resampled. */
    SPARED_PARTS = 8
};

/* The host's labels, and those of the set that are not new for each request. */
static const GPtrArray *list_labels(struct clickhouse_rows *rows, const struct label_set *set)
{
    void *identity = set ? (void *)set->identity : NULL;
    GPtrArray *known = g_hash_table_lookup(rows->label_lists, identity);

    if (known)
        return known;
    g_autoptr(GPtrArray) list = g_ptr_array_copy((GPtrArray *)rows->batch->labels, NULL, NULL);

    g_ptr_array_set_free_func(list, NULL);
    for (uint32_t i = 0; set && i < set->count; i++) {
        g_autofree char *text = g_strconcat(set->labels[i].key, "=", set->labels[i].value, NULL);

        if (!label_key_is_per_request(set->labels[i].key))
            g_ptr_array_add(list, g_string_chunk_insert_const(rows->texts, text));
    }
    void *content = (void *)XXH3_64bits(list->pdata, list->len * sizeof(void *));

    if (!g_hash_table_contains(rows->shared_lists, content))
        g_hash_table_insert(rows->shared_lists, content, g_ptr_array_ref(list));
    known = g_hash_table_lookup(rows->shared_lists, content);
    g_hash_table_insert(rows->label_lists, identity, known);
    return known;
}

static const char *keep_text(struct clickhouse_rows *rows, char *text)
{
    g_autofree char *taken = text;

    return g_string_chunk_insert_const(rows->texts, text ?: "");
}

static void add_row(struct clickhouse_rows *rows, unsigned kind, const struct row_origin *origin,
                    uint64_t stack, uint64_t count, uint64_t amount)
{
    void *key = (void *)XXH3_64bits(origin, sizeof(*origin));
    void *root;

    if (!count && !amount)
        return;
    if (!g_hash_table_lookup_extended(rows->roots, key, NULL, &root)) {
        root = GUINT_TO_POINTER(rows->origins->len);
        g_hash_table_insert(rows->roots, key, root);
        g_ptr_array_add(rows->origins, g_memdup2(origin, sizeof(*origin)));
    }
    sample_set_add(&rows->samples[kind],
                   &(struct sample_entry){stack, .root = GPOINTER_TO_UINT(root),
                                          .weight = (double)amount, .count = (double)count});
}

static struct row_origin origin_of_wait(struct clickhouse_rows *rows, enum wait_reason reason,
                                        enum wait_purpose purpose, const struct wait_object *object)
{
    return (struct row_origin){
        .state = fleet_state_word(0, 0),
        .reason = fleet_reason_word(0, reason),
        .purpose = fleet_purpose_word(0, purpose),
        .object = keep_text(rows, object ? wait_object_write(object) : NULL),
        .labels = list_labels(rows, NULL),
    };
}

static void add_sample(void *rows, const struct stored_sample *sample)
{
    struct row_origin origin =
        origin_of_wait(rows, sample->reason, sample->purpose, sample->object);

    origin.process = sample->thread.process;
    origin.thread = sample->thread.name;
    origin.kind = sample_kinds[sample->kind].name;
    /* Each kind has one of these at most. */
    origin.state =
        fleet_state_word(sample->kind, sample->state + sample->accuracy + sample->source);
    origin.labels = list_labels(rows, sample->labels);
    add_row(rows, sample->kind, &origin, sample->stack, sample->count, sample->amount);
}

static void add_hold(void *rows, const struct stored_wakeup *hold)
{
    struct row_origin origin = origin_of_wait(rows, hold->reason, hold->purpose, hold->object);

    origin.process = hold->thread.process;
    origin.thread = hold->waker.name;
    origin.kind = FLEET_KIND_HOLD;
    add_row(rows, ROWS_HOLD, &origin, hold->waker_stack, hold->count, hold->waited_ns);
}

static void add_delay(void *rows, const struct stored_delay *delay)
{
    struct row_origin origin = origin_of_wait(rows, REASON_NONE, PURPOSE_UNKNOWN, NULL);

    if (!delay->contender)
        return;
    origin.process = delay->thread.process;
    origin.thread = delay->thread.name;
    origin.kind = FLEET_KIND_DELAY;
    origin.object = keep_text(rows, g_strdup(delay->contender->service));
    if (g_str_equal(origin.object, origin.process->service))
        origin.state = FLEET_STATE_OWN;
    add_row(rows, ROWS_DELAY, &origin, 0, delay->count, delay->delay_ns);
}

static void add_activity(void *context, const struct stored_activity *activity)
{
    struct clickhouse_rows *rows = context;
    const void *const who[] = {activity->thread.process, activity->thread.name};
    void *key = (void *)XXH3_64bits(who, sizeof(who));
    struct row_counters *row = g_hash_table_lookup(rows->threads, key);

    if (!row) {
        row = g_memdup2(&(struct row_counters){who[0], who[1]}, sizeof(*row));
        g_hash_table_insert(rows->threads, key, row);
        g_ptr_array_add(rows->counters, row);
    }
    store_counters_add(&row->counters, &activity->counters);
}

static void add_loss(void *context, const char *name, uint64_t lost, uint64_t kept)
{
    struct clickhouse_rows *rows = context;
    guint index = rows->loss_names->len;

    if (!g_ptr_array_find(rows->loss_names, name, &index)) {
        g_ptr_array_add(rows->loss_names, (void *)name);
        g_array_set_size(rows->lost, index + 1);
        g_array_set_size(rows->kept, index + 1);
    }
    g_array_index(rows->lost, uint64_t, index) += lost;
    g_array_index(rows->kept, uint64_t, index) += kept;
}

static int read_bucket(struct clickhouse_rows *rows, uint64_t bucket, struct error *error)
{
    struct store_reader *reader = rows->batch->reader;
    g_autoptr(Selection) selection = selection_new(0);
    struct store_query query = {selection, .bucket = bucket};
    struct store_coverage coverage;

    /* The bucket bounds the rows. The range must not cut one that lies on its edge. */
    selection->from_ns = rows->batch->from_ns - NS_PER_SECOND;
    selection->to_ns = rows->batch->to_ns + NS_PER_SECOND;
    int result =
        store_read_coverage(reader, &query, &coverage, error)
            ?: store_read_activity(reader, &query, STORE_COUNTERS | STORE_LATENCY, add_activity,
                                   rows, error)
            ?: store_read_holds(reader, &query, add_hold, rows, error)
            ?: store_read_delays(reader, &query, add_delay, rows, error)
            ?: store_read_losses(reader, &query, add_loss, rows, error);

    rows->period_ns = MIN(rows->period_ns, coverage.period_ns);
    for (selection->kind = 0; selection->kind < KIND_COUNT && !result; selection->kind++)
        if (kind_is_stored(selection->kind) &&
            (!kind_is_level(selection->kind) || bucket == rows->batch->id))
            result = store_read_samples(reader, &query, add_sample, rows, error);
    return result;
}

static int find_gap(struct clickhouse_rows *rows, struct error *error)
{
    g_autoptr(Selection) before = selection_new(rows->batch->from_ns);
    struct store_coverage coverage;

    before->from_ns = rows->batch->from_ns - NS_PER_MS;
    before->to_ns = rows->batch->from_ns;
    int result =
        store_read_coverage(rows->batch->reader, &(struct store_query){before}, &coverage, error);

    if (result == 0 && coverage.gaps->len)
        rows->gap = g_array_index(coverage.gaps, struct store_gap, 0).reason;
    return result;
}

/* Small kinds stay whole, and the others shrink alike. */
static void resample(struct clickhouse_rows *rows)
{
    const struct batch *batch = rows->batch;
    double seconds = MAX((double)(batch->to_ns - batch->from_ns) / NS_PER_SECOND, LEAST_SECONDS);
    double allowed = (double)batch->rows_a_second * seconds;
    double spared = allowed / SPARED_PARTS;
    double large = 0;

    for (unsigned kind = 0; kind < ROWS_KINDS; kind++) {
        guint count = rows->samples[kind].entries->len;

        allowed -= MIN(count, spared);
        large += count - MIN(count, spared);
    }
    for (unsigned kind = 0; batch->rows_a_second && large > allowed && kind < ROWS_KINDS; kind++) {
        guint count = rows->samples[kind].entries->len;

        if (count > spared)
            sample_set_resample(&rows->samples[kind],
                                (size_t)(spared + (count - spared) * MAX(allowed, 0) / large));
    }
}

int clickhouse_rows_read(const struct batch *batch, struct clickhouse_rows *rows,
                         struct error *error)
{
    struct store_bucket bucket = {batch->after};
    int result;

    *rows = (struct clickhouse_rows){
        .batch = batch,
        .origins = g_ptr_array_new_with_free_func(g_free),
        .counters = g_ptr_array_new_with_free_func(g_free),
        .loss_names = g_ptr_array_new(),
        .lost = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .kept = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .period_ns = NS_PER_SECOND,
        .gap = "",
        .texts = g_string_chunk_new(1 << 12),
        .roots = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new(NULL, NULL),
        .label_lists = g_hash_table_new(NULL, NULL),
        .shared_lists = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
    };
    for (unsigned kind = 0; kind < ROWS_KINDS; kind++)
        sample_set_init(&rows->samples[kind], false);
    while ((result = store_next_bucket(batch->reader, bucket.id, &bucket, error)) > 0 &&
           bucket.id <= batch->id) {
        result = read_bucket(rows, bucket.id, error);
        if (result < 0)
            return result;
    }
    resample(rows);
    return result < 0 ? result : find_gap(rows, error);
}

void clickhouse_rows_clear(struct clickhouse_rows *rows)
{
    for (unsigned kind = 0; kind < ROWS_KINDS; kind++)
        sample_set_clear(&rows->samples[kind]);
    g_ptr_array_unref(rows->origins);
    g_ptr_array_unref(rows->counters);
    g_ptr_array_unref(rows->loss_names);
    g_array_unref(rows->lost);
    g_array_unref(rows->kept);
    g_string_chunk_free(rows->texts);
    g_hash_table_unref(rows->roots);
    g_hash_table_unref(rows->threads);
    g_hash_table_unref(rows->label_lists);
    g_hash_table_unref(rows->shared_lists);
}
