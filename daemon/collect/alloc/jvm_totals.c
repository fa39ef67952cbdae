/* A thread's counter holds the buffers that it has used up, so the part of its present one that is
 * filled has to be added. */
#include "collect/alloc/jvm_totals.h"

#include "process/procfs.h"
#include "runtime/hotspot/threads.h"

struct account {
    uint64_t thread; /* the JavaThread, which tells a reused ID */
    uint64_t stored_bytes;
    unsigned round;
};

struct jvm_totals {
    const struct jvm *jvm;
    pid_t pid;
    GHashTable *accounts; /* by our IDs */
    GHashTable *our_ids;  /* by the JVM's; NULL if they are the same */
    bool has_listed_ids;  /* in this round */
    unsigned round;
    jvm_totals_fn *visit;
    void *data;
};

static void list_ids(struct jvm_totals *totals)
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

static pid_t our_id(struct jvm_totals *totals, pid_t its_id)
{
    if (!totals->our_ids || !its_id)
        return its_id;
    if (!totals->has_listed_ids && !g_hash_table_contains(totals->our_ids, GINT_TO_POINTER(its_id)))
        list_ids(totals);
    return GPOINTER_TO_INT(g_hash_table_lookup(totals->our_ids, GINT_TO_POINTER(its_id)));
}

/* Its buffer is left out if the thread has just changed it for another. */
static uint64_t read_allocated(const struct jvm *jvm, uint64_t thread)
{
    const struct jvm_fields *at = &jvm->at;
    uint64_t bytes = jvm_pointer(jvm, thread, at->thread_allocated_bytes);
    uint64_t start = jvm_pointer(jvm, thread + at->thread_buffer, at->buffer_start);
    uint64_t top = jvm_pointer(jvm, thread + at->thread_buffer, at->buffer_top);

    if (start && top > start && jvm_pointer(jvm, thread, at->thread_allocated_bytes) == bytes &&
        jvm_pointer(jvm, thread + at->thread_buffer, at->buffer_start) == start)
        bytes += top - start;
    return bytes;
}

static struct account *account_of(struct jvm_totals *totals, pid_t tid)
{
    struct account *account = g_hash_table_lookup(totals->accounts, GINT_TO_POINTER(tid));

    if (!account) {
        account = g_new0(struct account, 1);
        g_hash_table_insert(totals->accounts, GINT_TO_POINTER(tid), account);
    }
    return account;
}

static void settle_thread(uint64_t thread, void *data)
{
    struct jvm_totals *totals = data;
    pid_t its_id = java_thread_id(totals->jvm, thread);
    uint64_t bytes = read_allocated(totals->jvm, thread);
    pid_t tid = our_id(totals, its_id);

    /* A thread that has exited meanwhile leaves freed memory, in which anything may lie. */
    if (!tid || java_thread_id(totals->jvm, thread) != its_id)
        return;

    struct account *account = account_of(totals, tid);

    if (account->thread && account->thread != thread)
        account->stored_bytes = 0;
    account->thread = thread;
    account->round = totals->round;
    if (totals->visit && bytes > account->stored_bytes)
        totals->visit(tid, bytes - account->stored_bytes, totals->data);
    account->stored_bytes = totals->visit ? MAX(account->stored_bytes, bytes) : bytes;
}

/* A listing can miss a thread while the list changes, so it takes a few to believe an exit. */
static gboolean has_exited(void *tid, void *value, void *data)
{
    enum {
        ROUNDS = 4
    };

    return ((struct jvm_totals *)data)->round - ((struct account *)value)->round > ROUNDS;
}

size_t jvm_totals_settle(struct jvm_totals *totals, jvm_totals_fn *visit, void *data)
{
    totals->visit = visit;
    totals->data = data;
    totals->has_listed_ids = false;
    totals->round++;
    java_threads_visit(totals->jvm, settle_thread, totals);
    g_hash_table_foreach_remove(totals->accounts, has_exited, totals);
    return g_hash_table_size(totals->accounts);
}

struct jvm_totals *jvm_totals_new(const struct jvm *jvm, pid_t pid)
{
    struct jvm_totals *totals = g_new0(struct jvm_totals, 1);
    struct procfs_status status;

    totals->jvm = jvm;
    totals->pid = pid;
    totals->accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (procfs_status(pid, &status) && status.namespace_pid != pid)
        totals->our_ids = g_hash_table_new(NULL, NULL);
    jvm_totals_settle(totals, NULL, NULL);
    return totals;
}

void jvm_totals_free(struct jvm_totals *totals)
{
    g_hash_table_unref(totals->accounts);
    g_clear_pointer(&totals->our_ids, g_hash_table_unref);
    g_free(totals);
}

void jvm_totals_note_stored(struct jvm_totals *totals, pid_t tid, uint64_t bytes)
{
    struct account *account = account_of(totals, tid);

    account->stored_bytes += bytes;
    account->round = totals->round;
}
