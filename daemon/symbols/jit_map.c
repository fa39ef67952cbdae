/* Names JIT code from the perf map or jitdump of one process. A perf map has no times, so it is
 * read just after the sample. A jitdump is read up to the sample's own time. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "profile/classify.h"
#include "profile/runtime_name.h"
#include "symbols/debug_files.h"
#include "symbols/namer.h"
#include "symbols/script_map.h"

enum {
    MAX_FATAL_REQUESTS = 2,
    MAX_SCRIPTS = 1024,
    MAX_SCRIPT_MAPS = 64, /* each keeps a file open */
};

/* File times and a process's start are both rounded down to a clock tick. */
#define TICK_NS (10 * NS_PER_MS)

struct jit_map {
    struct namer namer;
    struct jit_source source; /* we own its `root_fd` */
    int fd;                   /* kept open, since its mount goes when the process does */
    struct stat status;
    uint64_t key;        /* the workers' cache key */
    GHashTable *scripts; /* by name: its source map, or NULL */
    unsigned script_map_count;
    unsigned fatal_requests;
    bool is_dump;
    bool ignored;
    bool freed;
};

static struct jit_map *map_of(struct namer *namer)
{
    return (struct jit_map *)namer;
}

static void forget_file(struct jit_map *map)
{
    if (map->fd >= 0)
        workers_release(map->namer.symbolizer->workers, map->key);
    fd_close(&map->fd);
}

static void use_file(struct jit_map *map, int fd, const struct stat *status)
{
    forget_file(map);
    map->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    map->status = *status;
    map->key = symbolizer_next_serial(map->namer.symbolizer);
}

/* Rejects maps of other users and of earlier processes. It also rejects a file with a second hard
 * link, which could be someone else's, linked here to have it read with our privileges. */
static bool belongs_to_process(const struct jit_map *map, const struct stat *status)
{
    const __int128 written_ns =
        (__int128)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;

    return (status->st_uid == map->source.uid || status->st_uid == 0) && status->st_nlink <= 1 &&
           written_ns + TICK_NS >= map->source.started_ns;
}

static void look_for_perf_map(struct jit_map *map)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", map->source.namespace_pid);
    struct stat status;
    AUTO_FD fd = open_in_root(map->source.root_fd, path, O_NOFOLLOW, &status);

    if (fd < 0)
        return;
    if (map->fd >= 0 && status.st_dev == map->status.st_dev && status.st_ino == map->status.st_ino)
        return;
    if (belongs_to_process(map, &status)) {
        use_file(map, fd, &status);
    } else if (!map->ignored) {
        map->ignored = true;
        map->namer.symbolizer->counters[COUNT_JIT_MAPS_IGNORED]++;
    }
}

static void submit(struct namer *namer)
{
    struct stat status = {0};

    fstat(map_of(namer)->fd, &status);
    workers_submit(namer->symbolizer->workers, &namer->job, status.st_size);
}

static bool prepare(struct namer *namer, struct worker_request *request)
{
    struct jit_map *map = map_of(namer);

    if (!map->is_dump && !map->freed)
        look_for_perf_map(map);
    request->header = (struct request_header){
        .type = REQUEST_NAME_JIT, .flags = map->is_dump ? REQUEST_JITDUMP : 0, .key = map->key};
    request_add_fd(request, map->fd);
    return map->fd >= 0 && map->fatal_requests < MAX_FATAL_REQUESTS;
}

static bool review(struct namer *namer, const struct worker_reply *reply)
{
    map_of(namer)->fatal_requests += reply->was_fatal;
    return reply->was_fatal;
}

static void finish(struct namer *namer, struct name_answer *answer)
{
    struct frame *frame = &answer->frames[0];

    if (answer->count == 0)
        *frame = (struct frame){.name = "[anonymous]", .flags = FRAME_UNNAMED};
    frame->kind = FRAME_JIT;
    answer->count = 1;
    answer->scratch = g_strdup(frame->name);
    runtime_name_parse(answer->scratch, frame);
    frame_finish(frame);
    frame->category = classify_frame(frame);
}

static void idle(struct namer *namer)
{
    if (!map_of(namer)->freed)
        return;
    forget_file(map_of(namer));
    g_free(namer);
}

static const struct namer_type namer_type = {submit, prepare, review, finish, idle};

struct jit_map *jit_map_open(struct symbolizer *symbolizer, const struct jit_source *source)
{
    struct jit_map *map = g_new(struct jit_map, 1);

    *map = (struct jit_map){.source = *source, .fd = -1};
    map->source.root_fd = fcntl(source->root_fd, F_DUPFD_CLOEXEC, 0);
    namer_init(&map->namer, &namer_type, symbolizer);
    look_for_perf_map(map);
    return map;
}

void jit_map_use_dump(struct jit_map *map, int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return;
    use_file(map, fd, &status);
    map->is_dump = true;
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    if (map->namer.busy && !map->is_dump)
        look_for_perf_map(map);
    fd_close(&map->source.root_fd);
    g_clear_pointer(&map->scripts, g_hash_table_unref);
    map->freed = true;
    if (!map->namer.busy)
        idle(&map->namer);
}

const struct frame_chain *jit_map_name(struct jit_map *map, uint64_t address, uint64_t sample_ns)
{
    return map->is_dump ? namer_lookup(&map->namer, address, sample_ns, 0)
                        : namer_lookup(&map->namer, address, 0, sample_ns);
}

bool jit_map_original(struct jit_map *map, struct frame *frame)
{
    void *script = NULL;

    if (!map->scripts)
        map->scripts =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)script_map_free);
    if (!g_hash_table_lookup_extended(map->scripts, frame->file, NULL, &script) &&
        g_hash_table_size(map->scripts) < MAX_SCRIPTS && map->script_map_count < MAX_SCRIPT_MAPS) {
        script = script_map_open(map->namer.symbolizer, &map->source, frame->file);
        map->script_map_count += script != NULL;
        g_hash_table_insert(map->scripts, g_strdup(frame->file), script);
    }
    return !script || script_map_original(script, frame);
}
