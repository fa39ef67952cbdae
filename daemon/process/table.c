/* Matches BPF's process keys to the images that process events describe. For a process that began
 * before the first event, it fills in the rest from /proc, and discards that if an exec or exit
 * came during the read. */
#include "process/table.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "process/cgroup_names.h"
#include "process/history.h"

#define EXPIRE_INTERVAL_NS NS_PER_SECOND
#define LINGER_NS (3 * NS_PER_SECOND) /* for samples that are still in a ring */
#define RETIRED_LINGER_NS (30 * NS_PER_SECOND)
#define FRESH_FORK_NS (50 * NS_PER_MS)
#define CLOCK_TICK_NS (10 * NS_PER_MS)

struct process_table {
    struct process_source *source;
    struct history *history;
    GHashTable *processes; /* by key */
    GHashTable *dying;     /* processes whose main thread has exited */
    uint64_t read_ns;      /* events are known up to here */
    uint64_t expired_ns;
    uint64_t event_overflows;
    bool missed_events; /* since the last expiry pass */
    process_exit_fn *on_exit;
    void *data;
};

struct process *process_ref(struct process *process)
{
    return g_rc_box_acquire(process);
}

static void process_clear(void *data)
{
    struct process *process = data;

    g_free(process->name);
    g_free(process->parent_name);
    g_free(process->exe);
    g_free(process->cgroup);
    g_free(process->unit);
    g_free(process->container);
    g_free(process->pod);
    g_free(process->pod_namespace);
    g_free(process->container_name);
    g_free(process->workload);
}

void process_unref(struct process *process)
{
    if (process)
        g_rc_box_release_full(process, process_clear);
}

static void forget_process(void *data)
{
    struct process *process = data;

    if (process->image->process == process)
        process->image->process = NULL;
    g_clear_pointer(&process->image, image_unref);
    process_unref(process);
}

static void set_text(struct process *process, char **field, const char *text)
{
    if (text && g_strcmp0(*field, text) != 0) {
        g_free(*field);
        *field = g_strdup(text);
        process->revision++;
    }
}

static void set_container_names(struct process *process, const struct container_names *names)
{
    set_text(process, &process->pod, names->pod);
    set_text(process, &process->pod_namespace, names->pod_namespace);
    set_text(process, &process->container_name, names->name);
    set_text(process, &process->workload, names->workload);
}

static void find_container_names(const struct process_table *table, struct process *process)
{
    struct process_source *source = table->source;
    const struct container_names *names =
        source->container_names && process->cgroup
            ? source->container_names(source, process->cgroup, process->container,
                                      &process->awaits_names)
            : NULL;

    if (names && (*names->pod || *names->name))
        set_container_names(process, names);
}

static void set_cgroup(struct process *process, const struct cgroup_names *names)
{
    if (process->pod && g_strcmp0(process->cgroup, names->cgroup) != 0)
        set_container_names(process, &(struct container_names){0});
    set_text(process, &process->cgroup, names->cgroup);
    set_text(process, &process->unit, names->unit);
    set_text(process, &process->container, names->container);
}

static void on_change(struct image *image, void *data)
{
    struct process_table *table = data;
    struct process *process = image->process;

    set_text(process, &process->name, image->name);
    set_text(process, &process->exe, image->exe);
    if ((image->ended_ns || image->leader_exited) && !process->exited_ns)
        g_hash_table_add(table->dying, process);
}

static void on_event(const struct process_event *event, void *data)
{
    struct process_table *table = data;

    if (event->type == PROCESS_EVENTS_LOST) {
        table->event_overflows++;
        table->missed_events = true;
    }
    history_apply(table->history, event);
}

static void read_events(struct process_table *table)
{
    table->read_ns = table->source->read_events(table->source);
}

/* Fails if the PID now belongs to another process. */
static bool stat_process(const struct process_table *table, const struct process_key *key,
                         struct procfs_stat *out)
{
    return table->source->stat((pid_t)key->pid, out) &&
           key->start_ns - out->start_ns <= CLOCK_TICK_NS;
}

static bool is_running(const struct process_table *table, const struct process *process)
{
    struct procfs_stat stat;

    /* Reading a state from /proc is slow, so first ask whether the PID exists. Most do not. */
    if (process->image->ended_ns || !table->source->exists((pid_t)process->key.pid))
        return false;
    return stat_process(table, &process->key, &stat) &&
           (stat.thread_count > 1 || !strchr("ZX", stat.state));
}

static void describe_from_proc(struct process_table *table, struct image *image,
                               const struct procfs_stat *stat)
{
    g_autofree char *exe = table->source->read_exe(image->pid);

    read_events(table);
    if (image->ended_ns)
        return;
    if (!image->name)
        image->name = g_utf8_make_valid(stat->name, -1);
    if (!image->exe && exe)
        image->exe = g_utf8_make_valid(exe, (gssize)image_path_length(exe));
    if (!image->ancestors[0])
        image->ancestors[0] = stat->parent_pid;
    image->leader_exited |= stat->state == 'Z';
}

static void describe(struct process_table *table, struct process *process)
{
    struct image *image = process->image;
    struct image *donor = image->donor;
    struct procfs_stat stat;

    /* If its exec was seen, the events have told us everything. */
    if (image->complete && image->name && image->ancestors[0])
        return;
    if (!image->ended_ns && stat_process(table, &process->key, &stat))
        describe_from_proc(table, image, &stat);
    else
        image->leader_exited = true;
    if (donor && !(image->name && image->exe)) {
        if (!donor->exe && !donor->ended_ns && table->source->stat(donor->pid, &stat))
            describe_from_proc(table, donor, &stat);
        image_inherit(image, donor);
    }
}

static void read_cgroup_from_proc(struct process_table *table, struct process *process)
{
    g_autofree char *text = table->source->read_cgroups((pid_t)process->key.pid);
    g_autofree char *lines = g_strconcat("\n", text, NULL);
    char *line = strstr(lines, "\n0::");
    struct cgroup_names names;

    if (!line || process->image->ended_ns)
        return;
    cgroup_names_parse(g_strchomp(line + strlen("\n0::")), &names);
    set_cgroup(process, &names);
    cgroup_names_clear(&names);
}

static void find_cgroup(struct process_table *table, struct process *process, uint64_t cgroup_id)
{
    const struct cgroup_names *names =
        cgroup_id ? table->source->cgroup_names(table->source, cgroup_id) : NULL;

    process->cgroup_id = cgroup_id;
    if (names)
        set_cgroup(process, names);
    else
        read_cgroup_from_proc(table, process);
    find_container_names(table, process);
}

/* The image that ran before `later` under the same PID, or an empty one if it is not known. */
static struct image *image_before(const struct image *later, uint64_t time_ns)
{
    if (later->previous && !later->previous->process)
        return image_ref(later->previous);

    struct image *unknown = image_new(later->pid, 0);

    unknown->ended_ns = later->begun_ns ? later->begun_ns : time_ns;
    return unknown;
}

static void bind_image(struct process_table *table, struct process *process, struct image *image)
{
    const struct clock *clock = table->source->clock;
    int64_t forked_ns = (int64_t)process->key.start_ns + clock_get_ns(clock, CLOCK_MONOTONIC) -
                        clock_get_ns(clock, CLOCK_BOOTTIME);

    image_unref(process->image);
    image->process = process;
    process->image = image;
    process->started_ns = image->begun_ns ? image->begun_ns : (uint64_t)MAX(forked_ns, 1);
    set_text(process, &process->parent_name, image->parent_name ?: "");
    set_text(process, &process->name, image->name ?: "[unknown]");
    set_text(process, &process->exe, image->exe ?: "");
    describe(table, process);
    process->parent_pid = (uint32_t)image->ancestors[0];
    on_change(image, table);
}

/* Finds the image for a new key. That image may already belong to another key: when an event was
 * lost, or for an instant during exec, whose event comes just before the key changes. */
static struct image *claim_image(struct process_table *table, const struct process_key *key,
                                 uint64_t time_ns)
{
    struct image *image = history_find(table->history, (pid_t)key->pid, time_ns);

    if (!image->process)
        return image_ref(image);

    const struct process_key *other = &image->process->key;
    bool same_process = other->start_ns == key->start_ns;

    if (other->start_ns > key->start_ns || (same_process && other->exec_count > key->exec_count))
        return image_before(image, time_ns);
    if (!same_process || !image->complete)
        return image_ref(history_begin(table->history, (pid_t)key->pid, time_ns));
    bind_image(table, image->process, image_before(image, time_ns));
    return image_ref(image);
}

static bool note_exit(const struct process_table *table, struct process *process)
{
    struct image *image = process->image;

    if (is_running(table, process))
        return false;
    if (!image->ended_ns)
        image->ended_ns = image->last_exit_ns ? image->last_exit_ns : process->seen_ns;
    process->exited_ns = image->ended_ns;
    process->revision++;
    return true;
}

static struct process *add_process(struct process_table *table, const struct process_key *key,
                                   uint64_t time_ns, uint64_t cgroup_id)
{
    struct process *process = g_rc_box_new0(struct process);

    process->key = *key;
    process->seen_ns = time_ns;
    bind_image(table, process, claim_image(table, key, time_ns));
    find_cgroup(table, process, cgroup_id);
    if (!process->cgroup)
        set_cgroup(process, &(struct cgroup_names){"", "", ""});
    g_hash_table_insert(table->processes, &process->key, process);
    /* Most short processes have gone by now. They are then described once, with their exits. */
    if ((process->image->ended_ns || process->image->last_exit_ns) &&
        g_hash_table_contains(table->dying, process) && note_exit(table, process))
        g_hash_table_remove(table->dying, process);
    return process;
}

struct process *process_table_get(struct process_table *table, const struct process_key *key,
                                  uint64_t time_ns, uint64_t cgroup_id)
{
    if (time_ns > table->read_ns)
        read_events(table);

    struct process *process = g_hash_table_lookup(table->processes, key);

    if (!process)
        return add_process(table, key, time_ns, cgroup_id);
    if (time_ns >= process->seen_ns && cgroup_id && cgroup_id != process->cgroup_id)
        find_cgroup(table, process, cgroup_id);
    process->seen_ns = MAX(process->seen_ns, time_ns);
    return process;
}

bool process_table_is_fresh_fork(struct process_table *table, const struct process_key *key,
                                 uint64_t exec_ns)
{
    if (exec_ns > table->read_ns)
        read_events(table);
    if (g_hash_table_contains(table->processes, key))
        return false;

    const struct image *image = history_find(table->history, (pid_t)key->pid, exec_ns)->previous;

    return image && image->was_forked && !image->process &&
           image->begun_ns + FRESH_FORK_NS > exec_ns;
}

static void collect_mapping(const struct procfs_mapping *mapping, void *data)
{
    struct procfs_mapping copy = *mapping;

    copy.path = g_strdup(mapping->path);
    g_array_append_val(data, copy);
}

static void read_image(struct process_table *table, struct image *image)
{
    if (image->complete || image->ended_ns)
        return;

    g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct procfs_mapping));

    table->source->code_mappings(image->pid, collect_mapping, mappings);
    read_events(table);
    for (guint i = 0; i < mappings->len; i++) {
        struct procfs_mapping *mapping = &g_array_index(mappings, struct procfs_mapping, i);

        if (!image->ended_ns)
            image_confirm(image, mapping, table->read_ns);
        g_free((char *)mapping->path);
    }
    image->complete = mappings->len > 0 && !image->ended_ns;
}

static void describe_again(struct process_table *table, struct process *process)
{
    struct image *image = process->image;
    struct procfs_stat stat;

    image->may_be_stale = false;
    if (image->ended_ns || !stat_process(table, &process->key, &stat))
        return;
    g_clear_pointer(&image->name, g_free);
    g_clear_pointer(&image->exe, g_free);
    describe_from_proc(table, image, &stat);
    on_change(image, table);
}

static bool would_block(const struct process_table *table, const struct image *image)
{
    struct process_source *source = table->source;

    return image && !image->complete && !image->ended_ns && source->may_read_mappings &&
           !source->may_read_mappings(source, image->pid);
}

void process_table_read_mappings(struct process_table *table, struct process *process)
{
    struct image *image = process->image;

    if (!image || image->complete || would_block(table, image) || would_block(table, image->donor))
        return;
    if (image->may_be_stale)
        describe_again(table, process);
    read_image(table, image);
    if (!image->complete && image->donor) {
        read_image(table, image->donor);
        image_inherit(image, image->donor);
    }
    /* There is no more to learn, unless events are lost. */
    image->complete = true;
    g_clear_pointer(&image->donor, image_unref);
}

static gboolean note_exit_if_gone(void *key, void *value, void *data)
{
    struct process_table *table = data;
    struct process *process = key;

    if (process->exited_ns)
        return TRUE;
    if (!note_exit(table, process))
        return FALSE;
    if (table->on_exit)
        table->on_exit(process, table->data);
    return TRUE;
}

static gboolean expire_process(void *key, void *value, void *data)
{
    struct process_table *table = data;
    struct process *process = value;

    if (process->awaits_names)
        find_container_names(table, process);
    if (table->missed_events)
        note_exit_if_gone(process, NULL, table);
    if (!process->exited_ns && table->expired_ns > RETIRED_LINGER_NS)
        image_forget_retired(process->image, table->expired_ns - RETIRED_LINGER_NS);
    if (!process->exited_ns ||
        MAX(process->exited_ns, process->seen_ns) + LINGER_NS > table->expired_ns)
        return FALSE;
    g_hash_table_remove(table->dying, process);
    return TRUE;
}

void process_table_update(struct process_table *table)
{
    read_events(table);
    g_hash_table_foreach_remove(table->dying, note_exit_if_gone, table);
    if (table->read_ns < table->expired_ns + EXPIRE_INTERVAL_NS)
        return;
    /* Ages are measured at the previous expiry pass. Otherwise, after the collector had stalled,
     * processes would expire while their samples were still in the rings. */
    g_hash_table_foreach_remove(table->processes, expire_process, table);
    history_forget(table->history, table->expired_ns - MIN(table->expired_ns, LINGER_NS));
    table->expired_ns = table->read_ns;
    table->missed_events = false;
}

int process_table_set_following(struct process_table *table, bool following, struct error *error)
{
    int result = table->source->follow(table->source, following, error);

    table->missed_events = true;
    history_apply(table->history, &(struct process_event){.type = PROCESS_EVENTS_LOST});
    return result;
}

void process_table_on_exit(struct process_table *table, process_exit_fn *on_exit, void *data)
{
    table->on_exit = on_exit;
    table->data = data;
}

struct process_source *process_table_source(const struct process_table *table)
{
    return table->source;
}

struct process_table_counts process_table_count(const struct process_table *table)
{
    return (struct process_table_counts){g_hash_table_size(table->processes),
                                         history_size(table->history), table->event_overflows};
}

static guint hash_key(const void *key)
{
    return (guint)XXH3_64bits(key, sizeof(struct process_key));
}

static gboolean equal_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct process_key)) == 0;
}

int process_table_new(struct process_source *source, struct process_table **out,
                      struct error *error)
{
    struct process_table *table = g_new0(struct process_table, 1);

    table->source = source;
    source->on_event = on_event;
    source->data = table;
    table->history = history_new(on_change, table);
    table->processes = g_hash_table_new_full(hash_key, equal_keys, NULL, forget_process);
    table->dying = g_hash_table_new(NULL, NULL);

    int result = table->source->follow(table->source, true, error);

    if (result < 0) {
        process_table_free(table);
        return result;
    }
    *out = table;
    return 0;
}

void process_table_free(struct process_table *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->dying);
    g_hash_table_unref(table->processes);
    history_free(table->history);
    g_free(table);
}
