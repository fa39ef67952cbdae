/* Reads the waits at the end of a range, and then those at the ends of earlier runs. */
#include "store/read/blocked.h"

#include "store/series/records.h"

enum {
    MAX_EARLIER_RUNS = 32
};

struct wait_list {
    GArray *waits;
    GHashTable *positions; /* by thread, counted from 1 */
};

static void *thread_key(const struct long_wait *wait)
{
    return (void *)((uint64_t)wait->process << 32 ^ (uint64_t)wait->tid);
}

static struct long_wait *find(const struct wait_list *list, const struct long_wait *like)
{
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(list->positions, thread_key(like)));

    return position ? &g_array_index(list->waits, struct long_wait, position - 1) : NULL;
}

static void add_wait(void *context, const struct long_wait *found)
{
    const struct wait_list *list = context;
    struct long_wait *known = find(list, found);
    struct long_wait wait = *found;

    wait.since_ns = wait.since_ns ?: wait.from_ns;
    if (wait.role == STORE_WAIT_COUNTERS || (known && known->role == STORE_WAIT_REPEATED))
        return;
    if (known) {
        *known = wait;
        return;
    }
    g_array_append_val(list->waits, wait);
    g_hash_table_insert(list->positions, thread_key(&wait), GUINT_TO_POINTER(list->waits->len));
}

static struct wait_list read_waits(struct sql *sql, int64_t run, int64_t end_ns)
{
    struct wait_list list = {g_array_new(false, false, sizeof(struct long_wait)),
                             g_hash_table_new(NULL, NULL)};

    long_waits_visit(sql, run, SLICE_BUCKET, end_ns - 1, end_ns, add_wait, &list);
    return list;
}

/* An idle thread may have worked and come back while nothing watched it, so only stalls continue.
 * Takes out of `open` those that have found their start, or no earlier part. */
static void continue_waits(GPtrArray *open, const struct wait_list *earlier)
{
    for (guint i = open->len; i-- > 0;) {
        struct long_wait *wait = open->pdata[i];
        const struct long_wait *before = find(earlier, wait);
        bool is_same =
            before && (before->stack == wait->stack || (wait->lock && before->lock == wait->lock));

        if (is_same) {
            wait->since_ns = before->since_ns;
            wait->is_older = before->is_older;
        }
        if (!is_same || !wait->is_older)
            g_ptr_array_remove_index_fast(open, i);
    }
}

GArray *blocked_waits_find(struct sql *sql, int64_t run, int64_t end_ns)
{
    struct wait_list list = read_waits(sql, run, end_ns);
    g_autoptr(GPtrArray) open = g_ptr_array_new();

    for (guint i = 0; i < list.waits->len; i++) {
        struct long_wait *wait = &g_array_index(list.waits, struct long_wait, i);

        if (wait->is_older && wait->purpose == PURPOSE_STALLED)
            g_ptr_array_add(open, wait);
    }
    for (int i = 0; open->len && i < MAX_EARLIER_RUNS; i++) {
        run = sql_run(sql, "SELECT max(run) FROM slices WHERE run < ?", SQL_VALUES(run));
        struct wait_list earlier = read_waits(
            sql, run, sql_run(sql, "SELECT max(to_ns) FROM slices WHERE run = ?", SQL_VALUES(run)));

        continue_waits(open, &earlier);
        g_array_unref(earlier.waits);
        g_hash_table_unref(earlier.positions);
    }
    g_hash_table_unref(list.positions);
    return list.waits;
}
