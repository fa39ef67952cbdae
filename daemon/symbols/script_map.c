/* Asks a symbol worker where a minified function came from. */
#include "symbols/script_map.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "profile/classify.h"
#include "symbols/debug_files.h"
#include "symbols/namer.h"

#define TICK_NS (10 * NS_PER_MS)

struct script_map {
    struct namer namer;
    int fd;
    struct stat status;
    char *directory;
    bool was_fatal;
    bool freed;
};

static struct script_map *map_of(struct namer *namer)
{
    return (struct script_map *)namer;
}

static __int128 written_ns(const struct stat *status)
{
    return (__int128)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

static void submit(struct namer *namer)
{
    workers_submit(namer->symbolizer->workers, &namer->job, map_of(namer)->status.st_size);
}

static bool prepare(struct namer *namer, struct worker_request *request)
{
    const struct script_map *map = map_of(namer);
    struct stat status;

    request->header = (struct request_header){.type = REQUEST_NAME_SCRIPT, .key = namer->serial};
    request_add_fd(request, map->fd);
    return !map->was_fatal && fstat(map->fd, &status) == 0 &&
           written_ns(&status) == written_ns(&map->status);
}

static bool review(struct namer *namer, const struct worker_reply *reply)
{
    map_of(namer)->was_fatal |= reply->was_fatal;
    return false;
}

/* A source is a URL, or a path from the map's directory. */
static void finish(struct namer *namer, struct name_answer *answer)
{
    struct frame *frame = &answer->frames[0];

    if (answer->count == 0)
        *frame = (struct frame){0};
    else if (!g_uri_peek_scheme(frame->file))
        frame->file = answer->scratch =
            g_canonicalize_filename(frame->file, map_of(namer)->directory);
    answer->count = 1;
    frame_finish(frame);
}

static void idle(struct namer *namer)
{
    struct script_map *map = map_of(namer);

    if (!map->freed)
        return;
    workers_release(namer->symbolizer->workers, namer->serial);
    fd_close(&map->fd);
    g_free(map->directory);
    g_free(map);
}

static const struct namer_type namer_type = {submit, prepare, review, finish, idle};

/* A map that is newer than the process may be that of the next release. A process chooses its
 * scripts' names freely, so the map must also be one that its user may read. */
static bool is_trusted(const struct jit_source *source, const struct stat *status)
{
    return written_ns(status) <= source->started_ns + TICK_NS &&
           (!source->uid || status->st_uid == source->uid || status->st_mode & S_IROTH);
}

struct script_map *script_map_open(struct symbolizer *symbolizer, const struct jit_source *source,
                                   const char *script)
{
    g_autofree char *own_path = g_filename_from_uri(script, NULL, NULL) ?: g_strdup(script);
    g_autofree char *path = g_strconcat(own_path, ".map", NULL);
    struct stat status;
    AUTO_FD fd = *path == '/' ? open_in_root(source->root_fd, path, O_NOFOLLOW, &status) : -1;

    if (fd < 0 || !is_trusted(source, &status))
        return NULL;

    struct script_map *map = g_new(struct script_map, 1);

    *map = (struct script_map){
        .fd = g_steal_fd(&fd), .status = status, .directory = g_path_get_dirname(path)};
    namer_init(&map->namer, &namer_type, symbolizer);
    return map;
}

void script_map_free(struct script_map *map)
{
    if (!map)
        return;
    map->freed = true;
    if (!map->namer.busy)
        idle(&map->namer);
}

bool script_map_original(struct script_map *map, struct frame *frame)
{
    /* V8 calls a function `a.b` if it was assigned to that, and only `b` stands before it. */
    const char *dot = strrchr(frame->name, '.');
    bool is_anonymous = *frame->name == '(';
    size_t name_length = is_anonymous ? 0 : g_utf8_strlen(dot ? dot + 1 : frame->name, -1);
    const struct frame_chain *chain = namer_lookup(
        &map->namer, source_map_address(frame->first_line, frame->offset, name_length), 0, 0);

    if (!chain || !chain->frames[0]->first_line)
        return chain;

    const struct frame *original = chain->frames[0];

    frame->name = *original->name ? original->name : frame->name;
    frame->file = original->file;
    frame->first_line = original->first_line;
    frame->line = 0;
    frame->offset = is_anonymous ? original->line : 0;
    frame->category = classify_frame(frame);
    return true;
}
