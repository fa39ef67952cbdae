/* Compares each thread's own count of allocated bytes with what the store has been told. */
#include "collect/alloc/thread_totals.h"

#include "process/procfs.h"

struct thread_total {
    uint64_t thread; /* tells a thread from an earlier one with the same ID */
    uint64_t stored_bytes;
    unsigned round;
};

struct thread_totals {
    const struct runtime_allocations *runtime;
    const void *heap;
    pid_t pid;
    GHashTable *threads; /* by our IDs */
    GHashTable *our_ids; /* by the process's own; NULL if they are the same */
    bool has_listed_ids; /* during this call of thread_totals_settle() */
    unsigned round;
    thread_totals_fn *visit;
    void *data;
};

static void list_ids(struct thread_totals *totals)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", totals->pid);
    g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
    struct procfs_status status;

    g_hash_table_remove_all(totals->our_ids);
    totals->has_listed_ids = true;
    for (const char *name; tasks && (name = g_dir_read_name(tasks));) {
        pid_t tid = g_ascii_strtoll(name, NULL, 10);

        if (procfs_status(tid, &status))
            g_hash_table_insert(totals->our_ids, GINT_TO_POINTER(status.namespace_pid),
                                GINT_TO_POINTER(tid));
    }
}

static pid_t our_id(struct thread_totals *totals, pid_t its_id)
{
    if (!totals->our_ids)
        return its_id;
    if (!totals->has_listed_ids && !g_hash_table_contains(totals->our_ids, GINT_TO_POINTER(its_id)))
        list_ids(totals);
    return GPOINTER_TO_INT(g_hash_table_lookup(totals->our_ids, GINT_TO_POINTER(its_id)));
}

static struct thread_total *total_of(struct thread_totals *totals, pid_t tid)
{
    struct thread_total *total = g_hash_table_lookup(totals->threads, GINT_TO_POINTER(tid));

    if (!total) {
        total = g_new0(struct thread_total, 1);
        g_hash_table_insert(totals->threads, GINT_TO_POINTER(tid), total);
    }
    return total;
}

static void settle_thread(uint64_t thread, pid_t its_id, uint64_t bytes, void *data)
{
    struct thread_totals *totals = data;
    pid_t tid = our_id(totals, its_id);

    if (!tid)
        return;

    struct thread_total *total = total_of(totals, tid);

    if (total->thread && total->thread != thread)
        total->stored_bytes = 0;
    total->thread = thread;
    total->round = totals->round;
    if (totals->visit && bytes > total->stored_bytes)
        totals->visit(tid, bytes - total->stored_bytes, totals->data);
    total->stored_bytes = totals->visit ? MAX(total->stored_bytes, bytes) : bytes;
}

/* The runtime's list of threads may change while it is read, so that a living thread is missed. A
 * thread counts as exited only after several listings without it. */
static gboolean has_exited(void *tid, void *value, void *data)
{
    enum {
        ROUNDS = 4
    };

    return ((struct thread_totals *)data)->round - ((struct thread_total *)value)->round > ROUNDS;
}

size_t thread_totals_settle(struct thread_totals *totals, thread_totals_fn *visit, void *data)
{
    totals->visit = visit;
    totals->data = data;
    totals->has_listed_ids = false;
    totals->round++;
    totals->runtime->visit_threads(totals->heap, settle_thread, totals);
    g_hash_table_foreach_remove(totals->threads, has_exited, totals);
    return g_hash_table_size(totals->threads);
}

struct thread_totals *thread_totals_new(const struct runtime_allocations *runtime, const void *heap,
                                        pid_t pid)
{
    struct thread_totals *totals = g_new0(struct thread_totals, 1);
    struct procfs_status status;

    totals->runtime = runtime;
    totals->heap = heap;
    totals->pid = pid;
    totals->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (procfs_status(pid, &status) && status.namespace_pid != pid)
        totals->our_ids = g_hash_table_new(NULL, NULL);
    thread_totals_settle(totals, NULL, NULL);
    return totals;
}

void thread_totals_free(struct thread_totals *totals)
{
    g_hash_table_unref(totals->threads);
    g_clear_pointer(&totals->our_ids, g_hash_table_unref);
    g_free(totals);
}

void thread_totals_note_stored(struct thread_totals *totals, pid_t tid, uint64_t bytes)
{
    struct thread_total *total = total_of(totals, tid);

    total->stored_bytes += bytes;
    total->round = totals->round;
}
