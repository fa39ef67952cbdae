/* Remembers what the store has been told of each process, so that it is told only of changes. */
#include "collect/common/process_registry.h"

#include <xxhash.h>

#include "base/clock.h"
#include "process/cgroup_names.h"
#include "process/image.h"
#include "process/procfs.h"
#include "process/role.h"

#define LINGER_NS (10 * NS_PER_SECOND)
/* A new process has its parent's title until it sets its own. */
#define TITLE_SETTLED_NS (5 * NS_PER_SECOND)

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
    const char *role;
    bool is_role_final;
    uint64_t seen_ns;  /* neighbours only */
    uint64_t retry_ns; /* when to look again for a neighbour's container's names; or 0 */
};

struct process_registry {
    struct store_writer *writer;
    const struct timebase *timebase;
    struct process_table *processes;
    struct process_source *source;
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

static struct entry *entry_of(struct process_registry *registry, const struct process_key *key)
{
    struct entry *entry = g_hash_table_lookup(registry->entries, key);

    if (entry)
        return entry;
    entry = g_new0(struct entry, 1);
    entry->key = *key;
    entry->identity = XXH3_64bits_withSeed(key, sizeof(*key), registry->boot_hash) | 1;
    g_hash_table_insert(registry->entries, &entry->key, entry);
    return entry;
}

/* The store keeps an index of identities, and random ones would change a page of it for each
 * process. So that of a process which has ended begins with its time. No later daemon has to arrive
 * at the same one. */
static uint64_t order_by_time(uint64_t identity, uint64_t time_ns)
{
    return time_ns >> 28 << 40 | identity >> 24 | 1;
}

static void describe(struct process_registry *registry, struct entry *entry)
{
    const struct timebase *timebase = registry->timebase;
    const struct process *process = entry->process;

    entry->revision = process->revision;
    store_writer_process(
        registry->writer, entry->identity,
        &(struct store_process){
            .pid = process->key.pid,
            .parent_pid = process->parent_pid,
            .started_ns = timebase_time(timebase, process->started_ns),
            .exited_ns = process->exited_ns ? timebase_time(timebase, process->exited_ns) : 0,
            .oom_killed = entry->oom_killed,
            .name = process->name,
            .parent_name = entry->parent_name,
            .runtime = entry->runtime,
            .note = entry->runtime_problem ?: entry->note,
            .exe = process->exe,
            .cgroup = process->cgroup,
            .unit = process->unit,
            .container = process->container,
            .role = entry->role,
            .pod = process->pod,
            .pod_namespace = process->pod_namespace,
            .container_name = process->container_name,
            .workload = process->workload,
        });
}

static char *read_name(const struct process_registry *registry, uint32_t pid)
{
    struct procfs_stat stat;

    return g_strdup(pid && registry->source->stat((pid_t)pid, &stat) ? stat.name : "");
}

/* Reads the title of a server's process, unless that is settled. Returns whether its role changed.
 */
static bool update_role(struct process_registry *registry, struct entry *entry)
{
    struct process_source *source = registry->source;
    const struct process *process = entry->process;
    pid_t pid = (pid_t)process->key.pid;

    if (entry->is_role_final || !source->read_title || !process->image ||
        process->image->ended_ns || !role_is_possible(process->name) ||
        !source->may_read_mappings(source, pid))
        return false;
    g_autofree char *title = source->read_title(pid);
    const char *role = title ? role_of_title(title) : NULL;

    entry->is_role_final =
        (uint64_t)timebase_now(registry->timebase) > process->started_ns + TITLE_SETTLED_NS;
    if (!role || role == entry->role)
        return false;
    entry->role = role;
    return true;
}

static void on_process_exit(struct process *process, void *data)
{
    process_registry_add(data, process);
}

struct process_registry *process_registry_new(struct store_writer *writer,
                                              const struct timebase *timebase,
                                              struct process_table *processes)
{
    struct process_registry *registry = g_new0(struct process_registry, 1);
    g_autofree char *boot_id = NULL;

    /* Without a boot ID, processes merely get new identities at each start. */
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        boot_id = g_uuid_string_random();
    registry->boot_hash = XXH3_64bits(boot_id, strlen(boot_id));
    registry->writer = writer;
    registry->timebase = timebase;
    registry->processes = processes;
    registry->source = process_table_source(processes);
    registry->entries = g_hash_table_new_full(key_hash, key_equal, NULL, entry_free);
    process_table_on_exit(processes, on_process_exit, registry);
    return registry;
}

void process_registry_free(struct process_registry *registry)
{
    process_table_on_exit(registry->processes, NULL, NULL);
    g_hash_table_unref(registry->entries);
    g_free(registry);
}

uint64_t process_registry_add(struct process_registry *registry, struct process *process)
{
    struct entry *entry = entry_of(registry, &process->key);

    if (entry->process == process && entry->revision == process->revision)
        return entry->identity;
    if (!entry->process && !entry->seen_ns && process->exited_ns)
        entry->identity = order_by_time(entry->identity, process->exited_ns);
    process_ref(process);
    if (entry->process)
        process_unref(entry->process);
    entry->process = process;
    if (!entry->parent_name)
        entry->parent_name = *process->parent_name ? g_strdup(process->parent_name)
                                                   : read_name(registry, process->parent_pid);
    update_role(registry, entry);
    describe(registry, entry);
    return entry->identity;
}

uint64_t process_registry_add_neighbour(struct process_registry *registry,
                                        const struct neighbour *neighbour, uint64_t now_ns)
{
    struct entry *entry = entry_of(registry, &neighbour->process);
    bool is_due = entry->retry_ns && entry->retry_ns <= now_ns;
    bool known = entry->process || (entry->seen_ns && !is_due);

    entry->seen_ns = now_ns;
    if (known)
        return entry->identity;

    struct process_source *source = registry->source;
    const struct cgroup_names *names = source->cgroup_names(source, neighbour->cgroup_id);
    bool may_grow = false;
    const struct container_names *container =
        names && source->container_names
            ? source->container_names(source, names->cgroup, names->container, &may_grow)
            : NULL;
    const struct clock *clock = registry->timebase->clock;
    int64_t booted_ns = clock_get_ns(clock, CLOCK_REALTIME) - clock_get_ns(clock, CLOCK_BOOTTIME);
    g_autofree char *name = g_strndup(neighbour->comm, COMM_BYTES);

    entry->retry_ns = may_grow ? now_ns + NS_PER_SECOND : 0;
    store_writer_process(registry->writer, entry->identity,
                         &(struct store_process){
                             .pid = neighbour->process.pid,
                             .started_ns = booted_ns + (int64_t)neighbour->process.start_ns,
                             .name = name,
                             .cgroup = names ? names->cgroup : NULL,
                             .unit = names ? names->unit : NULL,
                             .container = names ? names->container : NULL,
                             .pod = container ? container->pod : NULL,
                             .pod_namespace = container ? container->pod_namespace : NULL,
                             .container_name = container ? container->name : NULL,
                             .workload = container ? container->workload : NULL,
                         });
    return entry->identity;
}

void process_registry_set_runtime(struct process_registry *registry, struct process *process,
                                  const char *runtime, const char *problem)
{
    struct entry *entry = entry_of(registry, &process->key);
    g_autofree char *note = problem ? g_strconcat(NOTE_UNSUPPORTED, problem, NULL) : NULL;

    process_registry_add(registry, process);
    if (entry->runtime == runtime && g_strcmp0(entry->runtime_problem, note) == 0)
        return;
    entry->runtime = runtime;
    g_free(entry->runtime_problem);
    entry->runtime_problem = g_steal_pointer(&note);
    describe(registry, entry);
}

void process_registry_mark_oom_killed(struct process_registry *registry, struct process *process)
{
    struct entry *entry = entry_of(registry, &process->key);

    process_registry_add(registry, process);
    if (entry->oom_killed)
        return;
    entry->oom_killed = true;
    describe(registry, entry);
}

bool process_registry_was_oom_killed(const struct process_registry *registry,
                                     const struct process *process)
{
    const struct entry *entry = g_hash_table_lookup(registry->entries, &process->key);

    return entry && entry->oom_killed;
}

void process_registry_set_note(struct process_registry *registry, struct process *process,
                               const char *note)
{
    struct entry *entry = entry_of(registry, &process->key);

    process_registry_add(registry, process);
    g_free(entry->note);
    entry->note = g_strdup(note);
    describe(registry, entry);
}

static gboolean runs_as(void *key, void *value, void *pid)
{
    const struct process *process = ((const struct entry *)value)->process;

    return process && process->image && !process->image->ended_ns &&
           process->key.pid == GPOINTER_TO_UINT(pid);
}

struct process *process_registry_find(const struct process_registry *registry, uint32_t pid)
{
    const struct entry *entry =
        g_hash_table_find(registry->entries, runs_as, GUINT_TO_POINTER(pid));

    return entry ? entry->process : NULL;
}

void process_registry_visit(const struct process_registry *registry,
                            void (*visit)(struct process *process, void *data), void *data)
{
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, registry->entries);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        const struct entry *entry = value;

        if (entry->process)
            visit(entry->process, data);
    }
}

void process_registry_prune(struct process_registry *registry, uint64_t now_ns)
{
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, registry->entries);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct entry *entry = value;
        uint64_t last_ns = entry->process ? entry->process->exited_ns : entry->seen_ns;

        if (entry->process &&
            (update_role(registry, entry) || entry->revision != entry->process->revision))
            describe(registry, entry);
        if (last_ns && last_ns + LINGER_NS < now_ns)
            g_hash_table_iter_remove(&iterator);
    }
}
