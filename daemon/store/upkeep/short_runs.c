/* Groups a slice's short processes, and makes a shared process for each large group. */
#include "store/upkeep/short_runs.h"

#include <xxhash.h>

#include "store/series/records.h"

enum {
    MIN_RUNS = 64,
};

/* The columns of the query below. Those from ALIKE_FIRST on are the same in a group. */
enum {
    STARTED,
    EXITED,
    RUNS,
    PARENT_PID,
    OOM_KILLED,
    ALIKE_FIRST,
    COLUMNS = ALIKE_FIRST + 6
};

struct run_group {
    uint64_t example; /* the ID of one member */
    uint64_t shared;  /* the ID that they get; 0 if they keep their own */
    int64_t members;
    int64_t runs;
    int64_t started_ns;
    int64_t exited_ns;
    int64_t parent_pid; /* 0 if they differ */
};

struct short_runs {
    int64_t from_ns;
    int64_t to_ns;
    GHashTable *groups;    /* struct run_group, by the hash of what is alike */
    GHashTable *processes; /* by ID, each one's group or NULL */
    int64_t started;       /* processes that began in the slice */
};

struct short_runs *short_runs_new(const struct slice *slice)
{
    struct short_runs runs = {slice->from_ns, slice->to_ns,
                              g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              g_hash_table_new(NULL, NULL)};

    return g_memdup2(&runs, sizeof(runs));
}

void short_runs_free(struct short_runs *runs)
{
    g_hash_table_unref(runs->groups);
    g_hash_table_unref(runs->processes);
    g_free(runs);
}

static struct run_group *join_group(struct short_runs *runs, uint64_t process, const int64_t *about)
{
    void *key = (void *)XXH3_64bits(about + ALIKE_FIRST, (COLUMNS - ALIKE_FIRST) * sizeof(*about));
    struct run_group *group = g_hash_table_lookup(runs->groups, key);

    if (!group) {
        group = g_new(struct run_group, 1);
        *group =
            (struct run_group){process, .started_ns = INT64_MAX, .parent_pid = about[PARENT_PID]};
        g_hash_table_insert(runs->groups, key, group);
    }
    group->members++;
    group->runs += MAX(about[RUNS], 1);
    group->started_ns = MIN(group->started_ns, about[STARTED]);
    group->exited_ns = MAX(group->exited_ns, about[EXITED]);
    if (group->parent_pid != about[PARENT_PID])
        group->parent_pid = 0;
    return group;
}

void short_runs_note(struct short_runs *runs, struct sql *sql, uint64_t process)
{
    int64_t about[COLUMNS] = {0};

    if (g_hash_table_contains(runs->processes, (void *)process))
        return;
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT started_ns, exited_ns, runs, parent_pid, oom_killed, "
                                  "name, exe, parent_name, cgroup, role, container_name "
                                  "FROM processes WHERE id = ?",
                                  SQL_VALUES(process));

    while (sql_next(sql, row))
        for (int i = 0; i < COLUMNS; i++)
            about[i] = sqlite3_column_int64(row, i);
    struct store_process life = {.started_ns = about[STARTED],
                                 .exited_ns = about[EXITED],
                                 .oom_killed = about[OOM_KILLED],
                                 .runs = about[RUNS]};
    bool is_new = life.started_ns >= runs->from_ns;
    bool may_merge = is_new && life.exited_ns <= runs->to_ns && store_process_is_short(&life);

    runs->started += is_new;
    g_hash_table_insert(runs->processes, (void *)process,
                        may_merge ? join_group(runs, process, about) : NULL);
}

void short_runs_share(struct short_runs *runs, struct dictionary *dictionary,
                      struct store_file *file, struct slice *slice)
{
    g_autoptr(GList) groups = g_hash_table_get_values(runs->groups);

    slice->new_processes = runs->started;
    store_file_begin(file);
    for (GList *link = groups; link; link = link->next) {
        struct run_group *group = link->data;

        if (group->runs < MIN_RUNS || group->members == 1)
            continue;
        group->shared = ++dictionary->last_ids[TABLE_PROCESSES];
        sql_run(&file->sql,
                "INSERT INTO processes (id, runs, started_ns, exited_ns, parent_pid, pid, "
                "oom_killed, name, parent_name, exe, cgroup, unit, container, runtime, note, "
                "role, pod, namespace, container_name, workload) "
                "SELECT ?, ?, ?, ?, ?, 0, 0, name, parent_name, exe, cgroup, unit, container, "
                "runtime, note, role, pod, namespace, container_name, workload "
                "FROM processes WHERE id = ?",
                SQL_VALUES(group->shared, group->runs, group->started_ns, group->exited_ns,
                           group->parent_pid, group->example));
        slice->new_processes -= group->members - 1;
        slice->shares_runs = true;
    }
    store_file_commit(file);
}

void short_runs_rewrite(const struct short_runs *runs, const struct series *series, struct row *row)
{
    for (unsigned cell = 0; cell < series->keys; cell++) {
        if (series->columns[cell].role != ROLE_PROCESS)
            continue;
        const struct run_group *group =
            g_hash_table_lookup(runs->processes, (void *)row->cells[cell]);

        if (!group || !group->shared)
            continue;
        row->cells[cell] = group->shared;
        if (cell == CELL_PROCESS)
            row->cells[CELL_TID] = 0;
    }
}
