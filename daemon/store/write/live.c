/* Remembers living processes and their open waits, and queues their rows for writing. */
#include "store/write/live.h"

#include "store/series/scan.h"

enum {
    /* Past this, those without an open wait are forgotten, and looked up when they come again. */
    MAX_PROCESSES = 1 << 15,
    PROCESS_TEXTS = 13,
};

struct live_process {
    uint64_t identity;
    uint64_t id; /* 0 until it has a row */
    int64_t pid;
    int64_t parent_pid;
    int64_t started_ns;
    int64_t exited_ns;
    bool oom_killed;
    bool unwritten;
    char **texts; /* in the order of their columns; NULL until it is described, and once its exit is
                     queued */
    GHashTable *waits; /* struct long_wait, by thread and role; NULL until it has one */
};

static void process_free(void *data)
{
    struct live_process *process = data;

    g_strfreev(process->texts);
    g_clear_pointer(&process->waits, g_hash_table_unref);
    g_free(process);
}

void live_init(struct live *live, struct dictionary *dictionary)
{
    *live = (struct live){dictionary, g_hash_table_new_full(NULL, NULL, NULL, process_free)};
}

void live_clear(struct live *live)
{
    g_clear_pointer(&live->processes, g_hash_table_unref);
}

static struct live_process *get_process(struct live *live, uint64_t identity)
{
    struct live_process *process = g_hash_table_lookup(live->processes, (void *)identity);

    if (!process) {
        process = g_new0(struct live_process, 1);
        process->identity = identity;
        g_hash_table_insert(live->processes, (void *)identity, process);
    }
    return process;
}

static uint64_t get_id(struct live *live, struct live_process *process)
{
    struct dictionary *dictionary = live->dictionary;

    if (process->id)
        return process->id;
    process->id = sql_run(dictionary->sql, "SELECT id FROM processes WHERE identity = ?",
                          SQL_VALUES(process->identity));
    if (!process->id) {
        process->id = ++dictionary->last_ids[TABLE_PROCESSES];
        write_queue_add(dictionary->write_queue,
                        "REPLACE INTO processes (id, identity) VALUES (?, ?)",
                        SQL_VALUES(process->id, process->identity), NULL);
    }
    gc_bitmap_set(dictionary->bitmap, TABLE_PROCESSES, process->id);
    return process->id;
}

uint64_t live_process_id(struct live *live, uint64_t identity)
{
    return identity ? get_id(live, get_process(live, identity)) : 0;
}

bool live_has(const struct live *live, uint64_t identity)
{
    return g_hash_table_contains(live->processes, (void *)identity);
}

GHashTable *live_list_pids(const struct live *live)
{
    g_autoptr(GList) processes = g_hash_table_get_values(live->processes);
    GHashTable *pids = g_hash_table_new(NULL, NULL);

    for (GList *link = processes; link; link = link->next)
        g_hash_table_add(pids, GUINT_TO_POINTER(((const struct live_process *)link->data)->pid));
    return pids;
}

/* Most processes are short, and are described once. Such a one takes one statement. */
static void write_new_process(struct live *live, struct live_process *process, const int64_t *names)
{
    struct dictionary *dictionary = live->dictionary;

    process->id = ++dictionary->last_ids[TABLE_PROCESSES];
    gc_bitmap_set(dictionary->bitmap, TABLE_PROCESSES, process->id);
    write_queue_add(
        dictionary->write_queue,
        "REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, "
        "?, ?, ?, ?)",
        SQL_VALUES(process->id, process->identity, process->pid, process->parent_pid,
                   process->started_ns, process->exited_ns, process->oom_killed, names[0], names[1],
                   names[2], names[3], names[4], names[5], names[6], names[7], names[8], names[9],
                   names[10], names[11], names[12]),
        NULL);
}

static void write_process(struct live *live, struct live_process *process, const char *const *texts)
{
    int64_t names[PROCESS_TEXTS];

    for (int i = 0; i < PROCESS_TEXTS; i++)
        names[i] = dictionary_name(live->dictionary, texts[i]);
    process->unwritten = false;
    if (!process->id && process->started_ns > live->forgotten_ns) {
        write_new_process(live, process, names);
        return;
    }
    uint64_t id = get_id(live, process);

    /* After a restart, /proc gives an orphan's adopter as its parent, and the fork as the start of
     * its program. A waker outside the scope has no executable. So what was known first stays. */
    write_queue_add(live->dictionary->write_queue,
                    "UPDATE processes SET pid = ?1, parent_pid = iif(parent_pid, parent_pid, ?2), "
                    "started_ns = iif(parent_pid, started_ns, ?3), exited_ns = ?4, "
                    "oom_killed = ?5, name = ?6, "
                    "parent_name = iif(parent_pid AND (parent_name OR parent_pid != ?2), "
                    "                  parent_name, ?7), "
                    "exe = iif(?8, ?8, ifnull(exe, 0)), cgroup = ?9, unit = ?10, container = ?11, "
                    "runtime = ?12, note = ?13, role = iif(?15, ?15, role), "
                    "pod = iif(?16 OR cgroup != ?9, ?16, pod), "
                    "namespace = iif(?17 OR cgroup != ?9, ?17, namespace), "
                    "container_name = iif(?18 OR cgroup != ?9, ?18, container_name), "
                    "workload = iif(?19 OR cgroup != ?9, ?19, workload) WHERE id = ?14",
                    SQL_VALUES(process->pid, process->parent_pid, process->started_ns,
                               process->exited_ns, process->oom_killed, names[0], names[1],
                               names[2], names[3], names[4], names[5], names[6], names[7], id,
                               names[8], names[9], names[10], names[11], names[12]),
                    NULL);
}

static void write_begin(struct live *live, struct live_process *process, struct long_wait *wait,
                        int64_t from_ns)
{
    if (!live->run)
        return;
    int64_t columns[LONG_WAIT_COLUMNS];

    wait->run = live->run;
    wait->id = ++live->last_wait;
    wait->from_ns = from_ns;
    wait->process = get_id(live, process);
    memcpy(columns, wait, sizeof(columns));
    write_queue_add(live->dictionary->write_queue, LONG_WAIT_INSERT, columns, LONG_WAIT_COLUMNS,
                    NULL);
}

#define WHERE_WAIT " WHERE class = ? AND run = ? AND to_ns = ? AND id = ?"

static void write_end(struct live *live, const struct long_wait *wait, int64_t end_ns)
{
    GPtrArray *write_queue = live->dictionary->write_queue;

    if (!live->run || end_ns >= wait->to_ns)
        return;
    if (end_ns > wait->from_ns)
        write_queue_add(write_queue, "UPDATE waits SET class = ?, to_ns = ?" WHERE_WAIT,
                        SQL_VALUES(long_wait_class(wait->from_ns, end_ns), end_ns, wait->class,
                                   wait->run, wait->to_ns, wait->id),
                        NULL);
    else
        write_queue_add(write_queue, "DELETE FROM waits" WHERE_WAIT,
                        SQL_VALUES(wait->class, wait->run, wait->to_ns, wait->id), NULL);
}

static GList *waits_of(const struct live_process *process)
{
    return process->waits ? g_hash_table_get_values(process->waits) : NULL;
}

static void end_waits(struct live *live, struct live_process *process, int64_t end_ns, bool forget)
{
    g_autoptr(GList) waits = waits_of(process);

    for (GList *link = waits; link; link = link->next)
        write_end(live, link->data, end_ns);
    if (forget)
        g_clear_pointer(&process->waits, g_hash_table_unref);
}

/* An exit is often known before the records of what the threads did last. So it ends their waits,
 * but keeps them until the next trim, in case one ended earlier. */
static void end_waits_at_exit(struct live *live, struct live_process *process, int64_t end_ns)
{
    GHashTableIter iterator;
    gpointer value;

    end_waits(live, process, end_ns, !live->run);
    if (!process->waits)
        return;
    g_hash_table_iter_init(&iterator, process->waits);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct long_wait *wait = value;

        wait->to_ns = MIN(wait->to_ns, end_ns);
        if (wait->to_ns > wait->from_ns)
            wait->class = long_wait_class(wait->from_ns, wait->to_ns);
        else
            g_hash_table_iter_remove(&iterator);
    }
}

bool live_describe(struct live *live, uint64_t identity, const struct store_process *about,
                   int64_t earliest_ns)
{
    struct live_process *process = get_process(live, identity);
    bool newly_killed = about->oom_killed && !process->oom_killed;
    const char *texts[PROCESS_TEXTS + 1] = {
        about->name,          about->parent_name,    about->exe,      about->cgroup, about->unit,
        about->container,     about->runtime,        about->note,     about->role,   about->pod,
        about->pod_namespace, about->container_name, about->workload,
    };

    for (int i = 0; i < PROCESS_TEXTS; i++)
        texts[i] = texts[i] ? texts[i] : "";
    g_strfreev(process->texts);
    process->texts = live->run && about->exited_ns ? NULL : g_strdupv((char **)texts);
    process->pid = about->pid;
    process->parent_pid = about->parent_pid;
    process->started_ns = about->started_ns;
    process->exited_ns = about->exited_ns;
    process->oom_killed |= about->oom_killed;
    process->unwritten = true;
    if (live->run)
        write_process(live, process, texts);
    if (about->exited_ns) {
        end_waits_at_exit(live, process, MAX(about->exited_ns, earliest_ns));
        live->has_exited = true;
        if (!process->id) /* It began and ended while nothing was being written. */
            g_hash_table_remove(live->processes, (void *)identity);
    }
    return newly_killed;
}

static void *wait_key(const struct store_thread *thread, enum store_wait_role role)
{
    return (void *)((uintptr_t)thread->tid << 2 | role);
}

static struct long_wait *find_wait(const struct live_process *process,
                                   const struct store_thread *thread, enum store_wait_role role)
{
    return process && process->waits ? g_hash_table_lookup(process->waits, wait_key(thread, role))
                                     : NULL;
}

bool live_wait_end(struct live *live, const struct store_thread *thread, enum store_wait_role role,
                   int64_t end_ns)
{
    struct live_process *process = g_hash_table_lookup(live->processes, (void *)thread->process);
    const struct long_wait *wait = find_wait(process, thread, role);

    if (!wait)
        return false;
    write_end(live, wait, end_ns);
    return g_hash_table_remove(process->waits, wait_key(thread, role));
}

void live_wait_complete(struct live *live, const struct store_wait *known, uint64_t object)
{
    struct long_wait *wait =
        find_wait(g_hash_table_lookup(live->processes, (void *)known->thread.process),
                  &known->thread, known->role);

    if (!wait || !object ||
        (wait->object && (wait->purpose == PURPOSE_STALLED || known->purpose != PURPOSE_STALLED)))
        return;
    wait->object = object;
    wait->reason = known->reason;
    wait->purpose = known->purpose;
    if (live->run)
        write_queue_add(live->dictionary->write_queue,
                        "UPDATE waits SET object = ?, reason = ?, purpose = ?" WHERE_WAIT,
                        SQL_VALUES(wait->object, wait->reason, wait->purpose, wait->class,
                                   wait->run, wait->to_ns, wait->id),
                        NULL);
}

void live_wait_begin(struct live *live, const struct store_wait *wait, struct label_ids labels,
                     uint64_t object, int64_t from_ns)
{
    struct live_process *process = get_process(live, wait->thread.process);
    struct long_wait open = {
        .class = SLICE_HOUR,
        .to_ns = WAIT_OPEN_NS,
        .role = wait->role,
        .tid = wait->thread.tid,
        .name = dictionary_name(live->dictionary, wait->thread.name),
        .stack = dictionary_stack(live->dictionary, &wait->stack),
        .state = wait->state,
        .reason = wait->reason,
        .labels = labels.lasting,
        .request_labels = labels.per_request,
        .object = object,
        .purpose = wait->purpose,
        .is_older = wait->is_older,
        .since_ns = wait->since_ns ?: wait->start_ns,
        .lock = wait->lock,
        .holder = wait->is_held_by_process ? -(int64_t)wait->holder.tid : wait->holder.tid,
        .holder_name = dictionary_name(live->dictionary, wait->holder.name),
    };

    live_wait_end(live, &wait->thread, wait->role, from_ns);
    if (process->exited_ns) {
        if (!live->run || process->exited_ns <= from_ns)
            return;
        open.class = long_wait_class(from_ns, process->exited_ns);
        open.to_ns = process->exited_ns;
    }
    write_begin(live, process, &open, from_ns);
    if (!process->waits)
        process->waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_insert(process->waits, wait_key(&wait->thread, wait->role),
                        g_memdup2(&open, sizeof(open)));
}

void live_resume(struct live *live, int64_t run, int64_t now_ns)
{
    g_autoptr(GList) processes = g_hash_table_get_values(live->processes);

    live->run = run;
    live->forgotten_ns = MAX(live->forgotten_ns, now_ns);
    for (GList *link = processes; link; link = link->next) {
        struct live_process *process = link->data;
        g_autoptr(GList) waits = waits_of(process);

        if (process->unwritten)
            write_process(live, process, (const char *const *)process->texts);
        if (process->exited_ns)
            g_clear_pointer(&process->waits, g_hash_table_unref);
        else
            for (GList *wait = waits; wait; wait = wait->next)
                write_begin(live, process, wait->data, now_ns);
    }
}

void live_suspend(struct live *live, int64_t now_ns, bool forget)
{
    g_autoptr(GList) processes = g_hash_table_get_values(live->processes);

    for (GList *link = processes; link; link = link->next)
        end_waits(live, link->data, now_ns, forget);
    live->run = 0;
}

void live_reset(struct live *live)
{
    g_autoptr(GList) processes = g_hash_table_get_values(live->processes);

    live->run = 0;
    for (GList *link = processes; link; link = link->next) {
        struct live_process *process = link->data;
        g_autoptr(GList) waits = waits_of(process);

        process->id = 0;
        process->unwritten = process->texts;
        for (GList *item = waits; item; item = item->next) {
            struct long_wait *wait = item->data;

            wait->name = wait->labels = wait->request_labels = 0;
            wait->object = wait->holder_name = 0;
            if (wait->stack)
                wait->stack = dictionary_marker(live->dictionary, FRAME_NAME_INCOMPLETE);
        }
    }
}

static bool forget(struct live *live, const struct live_process *process)
{
    /* One that was never described may have begun at any time. */
    live->forgotten_ns = MAX(live->forgotten_ns, process->started_ns ?: INT64_MAX);
    return true;
}

static gboolean forget_exited(void *key, void *value, void *live)
{
    const struct live_process *process = value;

    return !process->unwritten && process->exited_ns && forget(live, process);
}

static gboolean forget_without_waits(void *key, void *value, void *live)
{
    const struct live_process *process = value;

    return !process->unwritten && (!process->waits || !g_hash_table_size(process->waits)) &&
           forget(live, process);
}

void live_trim(struct live *live)
{
    if (live->has_exited)
        g_hash_table_foreach_remove(live->processes, forget_exited, live);
    if (g_hash_table_size(live->processes) > MAX_PROCESSES)
        g_hash_table_foreach_remove(live->processes, forget_without_waits, live);
    live->has_exited = false;
}

void live_mark(const struct live *live, struct gc_bitmap *bitmap)
{
    g_autoptr(GList) processes = g_hash_table_get_values(live->processes);

    for (GList *link = processes; link; link = link->next) {
        const struct live_process *process = link->data;
        g_autoptr(GList) waits = waits_of(process);

        gc_bitmap_set(bitmap, TABLE_PROCESSES, process->id);
        for (GList *item = waits; item; item = item->next) {
            const struct long_wait *wait = item->data;

            gc_bitmap_set(bitmap, TABLE_NAMES, wait->name);
            gc_bitmap_set(bitmap, TABLE_NAMES, wait->labels);
            gc_bitmap_set(bitmap, TABLE_NAMES, wait->request_labels);
            gc_bitmap_set(bitmap, TABLE_NAMES, wait->object);
            gc_bitmap_set(bitmap, TABLE_NAMES, wait->holder_name);
            gc_bitmap_set(bitmap, TABLE_STACKS, wait->stack);
        }
    }
}
