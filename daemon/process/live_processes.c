/* Answers the process table's questions from perf events, /proc and the cgroup file system. */
#include "process/live_processes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "process/container_cache.h"
#include "process/files.h"
#include "process/mmap_gate.h"

enum {
    TITLE_BYTES = 512
};

struct live_processes {
    struct process_source source;
    struct process_events *events;
    struct cgroup_name_cache *cgroup_names;
    struct container_cache *containers;
    struct kept_programs *kept;
    struct mmap_gate gate; /* for the process that was last asked about */
    GArray *stuck_gates;
};

static struct live_processes *live_of(struct process_source *source)
{
    return (struct live_processes *)source;
}

static void on_event(const struct process_event *event, void *data)
{
    const struct process_source *source = data;

    source->on_event(event, source->data);
}

static int follow(struct process_source *source, bool following, struct error *error)
{
    return process_events_follow(live_of(source)->events, following, error);
}

static uint64_t read_events(struct process_source *source)
{
    return process_events_read(live_of(source)->events);
}

static const struct cgroup_names *names(struct process_source *source, uint64_t cgroup_id)
{
    return cgroup_name_cache_get(live_of(source)->cgroup_names, cgroup_id);
}

static const struct container_names *
container_names(struct process_source *source, const char *cgroup, const char *id, bool *may_grow)
{
    return container_cache_get(live_of(source)->containers, cgroup, id, clock_monotonic_ns(),
                               may_grow);
}

static bool may_read_mappings(struct process_source *source, pid_t pid)
{
    struct live_processes *live = live_of(source);

    for (guint i = live->stuck_gates->len; i-- > 0;) {
        struct mmap_gate *gate = &g_array_index(live->stuck_gates, struct mmap_gate, i);

        if (!mmap_gate_is_stuck(gate))
            g_array_remove_index_fast(live->stuck_gates, i);
        else if (gate->pid == pid)
            return false;
    }
    if (mmap_gate_pass(&live->gate, pid))
        return true;
    g_array_append_val(live->stuck_gates, live->gate);
    live->gate = (struct mmap_gate){0};
    return false;
}

static int open_file(struct process_source *source, const struct image *image,
                     const struct mapping *mapping)
{
    int fd = kept_programs_open(live_of(source)->kept, image, mapping);

    if (fd >= 0)
        return fd;
    if (image->ended_ns || may_read_mappings(source, image->pid))
        return image_open_file(image, mapping);

    /* The files of a process that has ended are opened by their paths. */
    struct image ended = *image;

    ended.ended_ns = UINT64_MAX;
    return image_open_file(&ended, mapping);
}

/* getpgid() costs a tenth of a look at /proc. */
static bool exists(pid_t pid)
{
    return getpgid(pid) >= 0 || errno != ESRCH;
}

static char *read_exe(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", procfs_live_thread(pid));

    return g_file_read_link(link, NULL);
}

static char *read_cgroups(pid_t pid)
{
    return procfs_read(procfs_live_thread(pid), "cgroup");
}

static char *read_title(pid_t pid)
{
    char title[TITLE_BYTES];
    int fd = procfs_open(pid, "cmdline", O_RDONLY);

    if (fd < 0)
        return NULL;
    ssize_t size = read(fd, title, sizeof(title));

    close(fd);
    return size > 0 ? g_strndup(title, size) : NULL;
}

struct process_source *live_processes_new(sd_event *loop, const char *host_root)
{
    struct live_processes *live = g_new0(struct live_processes, 1);

    live->source = (struct process_source){
        .follow = follow,
        .read_events = read_events,
        .cgroup_names = names,
        .container_names = host_root ? container_names : NULL,
        .open_file = open_file,
        .open_root = image_open_root_of_file,
        .may_read_mappings = may_read_mappings,
        .exists = exists,
        .stat = procfs_stat,
        .read_exe = read_exe,
        .read_cgroups = read_cgroups,
        .read_title = read_title,
        .code_mappings = procfs_code_mappings,
    };
    live->events = process_events_new(loop, on_event, &live->source);
    live->cgroup_names = cgroup_name_cache_new();
    live->containers = container_cache_new(host_root);
    live->stuck_gates = g_array_new(FALSE, FALSE, sizeof(struct mmap_gate));
    g_array_set_clear_func(live->stuck_gates, (GDestroyNotify)mmap_gate_clear);
    live->kept = kept_programs_new();
    return &live->source;
}

void live_processes_free(struct process_source *source)
{
    process_events_free(live_of(source)->events);
    cgroup_name_cache_free(live_of(source)->cgroup_names);
    container_cache_free(live_of(source)->containers);
    g_array_unref(live_of(source)->stuck_gates);
    kept_programs_free(live_of(source)->kept);
    g_free(source);
}

struct kept_programs *live_processes_kept(struct process_source *source)
{
    return live_of(source)->kept;
}

void live_processes_rescue(struct process_source *source)
{
    process_events_rescue(live_of(source)->events);
}
