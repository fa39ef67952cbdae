/* Collects rows by bucket, and writes them as packs. */
#include "store/write/buckets.h"

#include "base/clock.h"
#include "store/series/aggregate.h"
#include "store/series/records.h"

/* Past this many rows of counters in a bucket, those of a thread become one. Until then each keeps
 * its own span, which makes ranges that cut the bucket more exact. */
enum {
    MERGE_ABOVE_ROWS = 512,
    /* Pairs of threads in pools are many: past this, wake-ups merge by the threads' names. */
    BY_NAME_ABOVE_ROWS = 2048,
    /* So many wake-ups in a bucket keep their own times, to be paired with their waits. */
    TIMED_WAKEUPS = 1024,
};

/* Shorter waits that no thread ended are most of all waits, and their times say little. */
#define NOTABLE_WAIT_NS (50 * NS_PER_MS)

static void bucket_free(void *data)
{
    struct bucket *bucket = data;

    for (int id = 0; id < SERIES_COUNT; id++)
        g_clear_pointer(&bucket->rows[id], g_array_unref);
    g_free(bucket);
}

size_t buckets_clear(struct buckets *buckets)
{
    size_t rows = 0;

    for (GList *link = buckets->queue.head; link; link = link->next) {
        const struct bucket *bucket = link->data;

        for (int id = 0; id < SERIES_COUNT; id++)
            rows += bucket->rows[id] ? bucket->rows[id]->len : 0;
    }
    g_queue_clear_full(&buckets->queue, bucket_free);
    packer_clear(&buckets->packer);
    buckets->held_bytes = 0;
    return rows;
}

void buckets_start(struct buckets *buckets, int64_t now_ns)
{
    buckets->run = ++buckets->last_slice;
    buckets->run_from_ns = buckets->open_from_ns = buckets->made_to_ns = now_ns;
}

static void make_bucket(struct buckets *buckets)
{
    struct bucket *bucket = g_new0(struct bucket, 1);
    int64_t from_ns = buckets->made_to_ns;

    bucket->end_ns = from_ns - from_ns % buckets->length_ns + buckets->length_ns;
    bucket->slice = (struct slice){
        .id = ++buckets->last_slice,
        .run = buckets->run,
        .from_ns = from_ns,
        .to_ns = from_ns,
        .waits_from_ns = INT64_MAX,
        .period_ns = buckets->period_ns,
    };
    buckets->made_to_ns = bucket->end_ns;
    g_queue_push_tail(&buckets->queue, bucket);
}

struct bucket *buckets_at(struct buckets *buckets, int64_t time_ns)
{
    while (buckets->made_to_ns <= time_ns)
        make_bucket(buckets);
    GList *link = buckets->queue.tail;

    while (((struct bucket *)link->data)->slice.from_ns > time_ns)
        link = link->prev;
    return link->data;
}

void buckets_append(struct buckets *buckets, struct bucket *bucket, enum series_id series,
                    const struct row *row)
{
    if (!bucket->rows[series])
        bucket->rows[series] = series_new_rows(&series_table[series]);
    g_array_append_vals(bucket->rows[series], row, 1);
    buckets->held_bytes += series_row_bytes(&series_table[series]);
    bucket->changed = true;
}

/* A thread's report counts once, whatever its parts, and a wake-up only if its waker is known. A
 * row of tasks has all the like samples of one round. */
static uint64_t kept_records(enum series_id series, const struct row *row)
{
    if (series == SERIES_TASKS)
        return row->cells[SAMPLE_COUNT];
    if (series == SERIES_WAKEUPS)
        return row->cells[WAKEUP_CONTEXT] != STORE_WAKER_UNKNOWN;
    return series != SERIES_LATENCY && series != SERIES_TENANCY;
}

void buckets_add(struct buckets *buckets, enum series_id series, const struct row *row)
{
    int64_t time_ns = row->from_ns;
    uint64_t length_us = 0; /* of a wait that is cut */

    do {
        struct bucket *bucket = buckets_at(buckets, time_ns);
        struct row part = *row;

        if (series == SERIES_OFFCPU && row->to_ns > bucket->end_ns)
            length_us = (row->cells[SAMPLE_AMOUNT] + NS_PER_US - 1) / NS_PER_US;
        if (length_us)
            part.cells[SAMPLE_WAIT_US] = length_us;
        row_cut(&series_table[series], &part, time_ns, bucket->end_ns);
        buckets_append(buckets, bucket, series, &part);
        bucket->kept[series] += time_ns == row->from_ns ? kept_records(series, row) : 0;
        time_ns = bucket->end_ns;
    } while (time_ns < row->to_ns);
}

void buckets_extend(struct buckets *buckets, int64_t now_ns)
{
    if (now_ns <= buckets->open_from_ns)
        return;
    buckets_at(buckets, now_ns - 1);
    for (GList *link = buckets->queue.head; link; link = link->next) {
        struct bucket *bucket = link->data;
        int64_t to_ns = MIN(now_ns, bucket->end_ns);

        if (bucket->slice.sealed || to_ns <= bucket->slice.to_ns)
            continue;
        bucket->slice.to_ns = to_ns;
        bucket->slice.clock_ns = buckets->clock_ns + to_ns - buckets->run_from_ns;
        bucket->changed = true;
    }
}

void buckets_seal(struct buckets *buckets, int64_t complete_ns)
{
    int64_t edge_ns = complete_ns - complete_ns % buckets->length_ns;

    if (edge_ns <= buckets->open_from_ns)
        return;
    buckets_extend(buckets, edge_ns);
    for (GList *link = buckets->queue.head; link; link = link->next) {
        struct bucket *bucket = link->data;

        if (bucket->end_ns <= edge_ns)
            bucket->slice.sealed = bucket->changed = true;
    }
    buckets->open_from_ns = edge_ns;
}

void buckets_stop(struct buckets *buckets, int64_t end_ns)
{
    buckets_extend(buckets, end_ns);
    for (GList *link = buckets->queue.head; link; link = link->next) {
        struct bucket *bucket = link->data;

        bucket->slice.sealed = bucket->changed = true;
    }
    buckets->clock_ns += end_ns - buckets->run_from_ns;
    buckets->open_from_ns = end_ns;
    buckets->run = 0;
}

static void replace_rows(struct buckets *buckets, struct bucket *bucket, enum series_id id,
                         GArray *rows)
{
    size_t row_bytes = series_row_bytes(&series_table[id]);

    buckets->held_bytes += (rows ? rows->len : 0) * row_bytes;
    buckets->held_bytes -= bucket->rows[id]->len * row_bytes;
    g_array_unref(bucket->rows[id]);
    bucket->rows[id] = rows;
}

static void merge_rows(struct buckets *buckets, struct bucket *bucket, enum series_id id)
{
    const struct series *series = &series_table[id];
    g_autoptr(GHashTable) aggregate = aggregate_new();

    for (guint i = 0; i < bucket->rows[id]->len; i++)
        aggregate_add(aggregate, series, series_row_at(series, bucket->rows[id], i));
    replace_rows(buckets, bucket, id, aggregate_rows(aggregate, series));
}

static void merge_by_name(struct buckets *buckets, struct bucket *bucket, enum series_id id)
{
    for (guint i = 0; i < bucket->rows[id]->len; i++)
        row_coarsen(&series_table[id], series_row_at(&series_table[id], bucket->rows[id], i));
    merge_rows(buckets, bucket, id);
}

size_t buckets_drop(struct buckets *buckets, struct bucket *bucket, enum series_id id)
{
    size_t rows = bucket->rows[id]->len;

    replace_rows(buckets, bucket, id, NULL);
    return rows;
}

void buckets_remove_losses(struct buckets *buckets, struct bucket *bucket, uint64_t name)
{
    const struct series *series = &series_table[SERIES_LOSSES];
    GArray *losses = bucket->rows[SERIES_LOSSES];

    for (guint i = losses ? losses->len : 0; i-- > 0;) {
        if (series_row_at(series, losses, i)->cells[CELL_NAME] != name)
            continue;
        g_array_remove_index_fast(losses, i);
        buckets->held_bytes -= series_row_bytes(series);
        bucket->changed = true;
    }
    if (losses && !losses->len)
        replace_rows(buckets, bucket, SERIES_LOSSES, NULL);
}

/* The length of the wait that a wake-up ended, if its time is worth keeping; else 0. */
static uint64_t timed_length_ns(const struct row *row)
{
    uint64_t length_ns = row->cells[WAKEUP_NS] / MAX(row->cells[WAKEUP_COUNT], 1);
    bool is_notable =
        row->cells[WAKEUP_CONTEXT] == STORE_WAKER_TASK || length_ns >= NOTABLE_WAIT_NS;

    return is_notable && row->from_ns == row->to_ns ? length_ns : 0;
}

static int longer_first(const void *left, const void *right)
{
    return (timed_length_ns(left) < timed_length_ns(right)) -
           (timed_length_ns(left) > timed_length_ns(right));
}

/* Merges all wake-ups but those of the longest waits. */
static void merge_wakeups(struct buckets *buckets, struct bucket *bucket)
{
    const struct series *series = &series_table[SERIES_WAKEUPS];
    g_autoptr(GArray) timed = series_new_rows(series);
    GArray *rows = bucket->rows[SERIES_WAKEUPS];

    g_array_sort(rows, longer_first);
    while (timed->len < MIN(rows->len, TIMED_WAKEUPS) &&
           timed_length_ns(series_row_at(series, rows, timed->len)))
        g_array_append_vals(timed, series_row_at(series, rows, timed->len), 1);
    g_array_remove_range(rows, 0, timed->len);
    merge_rows(buckets, bucket, SERIES_WAKEUPS);
    if (bucket->rows[SERIES_WAKEUPS]->len > BY_NAME_ABOVE_ROWS)
        merge_by_name(buckets, bucket, SERIES_WAKEUPS);
    g_array_append_vals(bucket->rows[SERIES_WAKEUPS], timed->data, timed->len);
}

static GPtrArray *encode_series(struct buckets *buckets, struct bucket *bucket, enum series_id id)
{
    if (id == SERIES_WAKEUPS)
        merge_wakeups(buckets, bucket);
    else if (id == SERIES_DELAYS || id == SERIES_HOLDS ||
             (!series_table[id].kind && bucket->rows[id]->len > MERGE_ABOVE_ROWS))
        merge_rows(buckets, bucket, id);
    return pack_encode(&buckets->packer, &series_table[id], bucket->rows[id]);
}

struct encoded {
    GPtrArray *packs[SERIES_COUNT];
    uint64_t bytes;
    enum series_id largest;
};

static void encoded_clear(struct encoded *encoded)
{
    for (int id = 0; id < SERIES_COUNT; id++)
        g_clear_pointer(&encoded->packs[id], g_ptr_array_unref);
}

typedef struct encoded Encoded;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Encoded, encoded_clear)

static void encode(struct buckets *buckets, struct bucket *bucket, struct encoded *encoded)
{
    uint64_t largest_bytes = 0;

    for (int id = 0; id < SERIES_COUNT; id++) {
        GPtrArray *packs = bucket->rows[id] ? encode_series(buckets, bucket, id) : NULL;
        uint64_t bytes = 0;

        for (guint i = 0; packs && i < packs->len; i++)
            bytes += ((GByteArray *)g_ptr_array_index(packs, i))->len;
        encoded->packs[id] = packs;
        encoded->bytes += bytes;
        if (bytes > largest_bytes) {
            largest_bytes = bytes;
            encoded->largest = id;
        }
    }
}

bool buckets_write(struct buckets *buckets, struct bucket *bucket, struct store_file *file,
                   enum series_id *too_big)
{
    const struct slice *slice = &bucket->slice;
    g_auto(Encoded) encoded = {0};

    if (bucket->changed && slice->to_ns > slice->from_ns) {
        encode(buckets, bucket, &encoded);
        *too_big = encoded.largest;
        if (encoded.bytes > file->wal.limit_bytes * 2 / 5)
            return false;
        store_file_begin(file);
        sql_run(&file->sql, "DELETE FROM packs WHERE slice = ?", SQL_VALUES(slice->id));
        for (int id = 0; id < SERIES_COUNT; id++)
            if (encoded.packs[id])
                slice_insert_packs(&file->sql, slice->id, id, encoded.packs[id]);
        slice_save(&file->sql, slice);
        sql_run(&file->sql, "UPDATE store SET watermark_ns = ?, wal_limit_bytes = ?",
                SQL_VALUES(slice->sealed ? slice->to_ns : buckets->open_from_ns,
                           file->wal.limit_bytes));
        if (!store_file_commit(file))
            return true;
        bucket->changed = false;
    }
    if (slice->sealed) {
        for (int id = 0; id < SERIES_COUNT; id++)
            if (bucket->rows[id])
                replace_rows(buckets, bucket, id, NULL);
        bucket_free(g_queue_pop_head(&buckets->queue));
    }
    return true;
}

void buckets_mark(const struct buckets *buckets, struct gc_bitmap *bitmap)
{
    for (GList *link = buckets->queue.head; link; link = link->next) {
        const struct bucket *bucket = link->data;

        for (int id = 0; id < SERIES_COUNT; id++)
            for (guint i = 0; bucket->rows[id] && i < bucket->rows[id]->len; i++)
                gc_bitmap_set_row(bitmap, &series_table[id],
                                  series_row_at(&series_table[id], bucket->rows[id], i));
    }
}
