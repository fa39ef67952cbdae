/* Remembers what the store has been told of each process, so that it is told only of changes. */
#include "collect/roster.h"

#include <xxhash.h>

#include "base/clock.h"
#include "process/image.h"
#include "process/labels.h"
#include "process/procfs.h"

#define LINGER_NS (10 * NS_PER_SECOND)

struct entry {
    struct process_key key;
    uint64_t identity;
    struct process *process; /* NULL for a neighbour */
    uint32_t revision;
    const char *runtime;
    char *runtime_problem;
    char *parent_name;
    bool oom_killed;
    char *note;
    uint64_t seen_ns; /* neighbours only */
};

struct roster {
    const struct journal *journal;
    struct process_table *processes;
    struct label_cache *labels;
    GHashTable *entries;
    uint64_t boot_hash;
};

static guint key_hash(gconstpointer key)
{
    return (guint)XXH3_64bits(key, sizeof(struct process_key));
}

static gboolean key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(struct process_key)) == 0;
}

static void entry_free(gpointer data)
{
    struct entry *entry = data;

    if (entry->process)
        process_unref(entry->process);
    g_free(entry->runtime_problem);
    g_free(entry->parent_name);
    g_free(entry->note);
    g_free(entry);
}

static struct entry *entry_of(struct roster *roster, const struct process_key *key)
{
    struct entry *entry = g_hash_table_lookup(roster->entries, key);

    if (entry)
        return entry;
    entry = g_new0(struct entry, 1);
    entry->key = *key;
    entry->identity = XXH3_64bits_withSeed(key, sizeof(*key), roster->boot_hash) | 1;
    g_hash_table_insert(roster->entries, &entry->key, entry);
    return entry;
}

static void describe(struct roster *roster, struct entry *entry)
{
    const struct journal *journal = roster->journal;
    const struct process *process = entry->process;

    entry->revision = process->revision;
    store_writer_process(
        journal->writer, entry->identity,
        &(struct store_process){
            .pid = process->key.pid,
            .parent_pid = process->parent_pid,
            .started_ns = journal_time(journal, process->started_ns),
            .exited_ns = process->exited_ns ? journal_time(journal, process->exited_ns) : 0,
            .oom_killed = entry->oom_killed,
            .name = process->name,
            .parent_name = entry->parent_name,
            .runtime = entry->runtime,
            .note = entry->runtime_problem ?: entry->note,
            .exe = process->exe,
            .cgroup = process->cgroup,
            .unit = process->unit,
            .container = process->container,
        });
}

static char *read_name(uint32_t pid)
{
    struct procfs_stat stat;

    return g_strdup(pid && procfs_stat((pid_t)pid, &stat) ? stat.name : "");
}

static void on_process_exit(struct process *process, void *data)
{
    roster_add(data, process);
}

struct roster *roster_new(const struct journal *journal, struct process_table *processes)
{
    struct roster *roster = g_new0(struct roster, 1);
    g_autofree char *boot_id = NULL;

    /* Without a boot ID, processes merely get new identities at each start. */
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        boot_id = g_uuid_string_random();
    roster->boot_hash = XXH3_64bits(boot_id, strlen(boot_id));
    roster->journal = journal;
    roster->processes = processes;
    roster->labels = label_cache_new();
    roster->entries = g_hash_table_new_full(key_hash, key_equal, NULL, entry_free);
    process_table_on_exit(processes, on_process_exit, roster);
    return roster;
}

void roster_free(struct roster *roster)
{
    process_table_on_exit(roster->processes, NULL, NULL);
    g_hash_table_unref(roster->entries);
    label_cache_free(roster->labels);
    g_free(roster);
}

uint64_t roster_add(struct roster *roster, struct process *process)
{
    struct entry *entry = entry_of(roster, &process->key);

    if (entry->process == process && entry->revision == process->revision)
        return entry->identity;
    process_ref(process);
    if (entry->process)
        process_unref(entry->process);
    entry->process = process;
    if (!entry->parent_name)
        entry->parent_name =
            *process->parent_name ? g_strdup(process->parent_name) : read_name(process->parent_pid);
    describe(roster, entry);
    return entry->identity;
}

uint64_t roster_add_neighbour(struct roster *roster, const struct neighbour *neighbour,
                              uint64_t now_ns)
{
    struct entry *entry = entry_of(roster, &neighbour->process);
    bool known = entry->process || entry->seen_ns;

    entry->seen_ns = now_ns;
    if (known)
        return entry->identity;

    const struct labels *labels = label_cache_get(roster->labels, neighbour->cgroup_id);
    int64_t booted_ns = clock_unix_ns() - clock_read_ns(CLOCK_BOOTTIME);
    g_autofree char *name = g_strndup(neighbour->comm, COMM_BYTES);

    store_writer_process(roster->journal->writer, entry->identity,
                         &(struct store_process){
                             .pid = neighbour->process.pid,
                             .started_ns = booted_ns + (int64_t)neighbour->process.start_ns,
                             .name = name,
                             .cgroup = labels ? labels->cgroup : NULL,
                             .unit = labels ? labels->unit : NULL,
                             .container = labels ? labels->container : NULL,
                         });
    return entry->identity;
}

void roster_set_runtime(struct roster *roster, struct process *process, const char *runtime,
                        const char *problem)
{
    struct entry *entry = entry_of(roster, &process->key);

    roster_add(roster, process);
    if (entry->runtime == runtime && g_strcmp0(entry->runtime_problem, problem) == 0)
        return;
    entry->runtime = runtime;
    g_free(entry->runtime_problem);
    entry->runtime_problem = g_strdup(problem);
    describe(roster, entry);
}

void roster_mark_oom_killed(struct roster *roster, struct process *process)
{
    struct entry *entry = entry_of(roster, &process->key);

    roster_add(roster, process);
    if (entry->oom_killed)
        return;
    entry->oom_killed = true;
    describe(roster, entry);
}

void roster_set_note(struct roster *roster, struct process *process, const char *note)
{
    struct entry *entry = entry_of(roster, &process->key);

    roster_add(roster, process);
    g_free(entry->note);
    entry->note = g_strdup(note);
    describe(roster, entry);
}

static gboolean runs_as(void *key, void *value, void *pid)
{
    const struct process *process = ((const struct entry *)value)->process;

    return process && process->image && !process->image->ended_ns &&
           process->key.pid == GPOINTER_TO_UINT(pid);
}

struct process *roster_find(const struct roster *roster, uint32_t pid)
{
    const struct entry *entry = g_hash_table_find(roster->entries, runs_as, GUINT_TO_POINTER(pid));

    return entry ? entry->process : NULL;
}

void roster_prune(struct roster *roster, uint64_t now_ns)
{
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, roster->entries);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct entry *entry = value;
        uint64_t last_ns = entry->process ? entry->process->exited_ns : entry->seen_ns;

        if (entry->process && entry->revision != entry->process->revision)
            describe(roster, entry);
        if (last_ns && last_ns + LINGER_NS < now_ns)
            g_hash_table_iter_remove(&iterator);
    }
}
