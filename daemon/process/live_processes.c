/* Answers the process table's questions from perf events, /proc and the cgroup file system. */
#include "process/live_processes.h"

#include <errno.h>
#include <unistd.h>

#include "process/files.h"

struct live_processes {
    struct process_source source;
    struct process_events *events;
    struct cgroup_name_cache *cgroup_names;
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

static int open_file(struct process_source *source, const struct image *image,
                     const struct mapping *mapping)
{
    return image_open_file(image, mapping);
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

struct process_source *live_processes_new(sd_event *loop)
{
    struct live_processes *live = g_new(struct live_processes, 1);

    live->source = (struct process_source){
        .follow = follow,
        .read_events = read_events,
        .cgroup_names = names,
        .open_file = open_file,
        .open_root = image_open_root,
        .exists = exists,
        .stat = procfs_stat,
        .read_exe = read_exe,
        .read_cgroups = read_cgroups,
        .code_mappings = procfs_code_mappings,
    };
    live->events = process_events_new(loop, on_event, &live->source);
    live->cgroup_names = cgroup_name_cache_new();
    return &live->source;
}

void live_processes_free(struct process_source *source)
{
    process_events_free(live_of(source)->events);
    cgroup_name_cache_free(live_of(source)->cgroup_names);
    g_free(source);
}

void live_processes_rescue(struct process_source *source)
{
    process_events_rescue(live_of(source)->events);
}
