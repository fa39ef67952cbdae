/* Opens a symbol_file in three steps: a worker describes the file, we open its candidate debug
 * files, and a worker picks the one that matches. When its last reference goes, the file closes its
 * descriptors and is kept in a list of idle files, in case it is opened again. */
#include "symbols/file.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/remote.h"

enum {
    MAX_IDLE_FILES = 256,
    DEBUG_FILE_WEIGHT = 4, /* they are usually compressed */
};

static guint hash_identity(const void *identity)
{
    return (guint)XXH3_64bits(identity, sizeof(struct file_identity));
}

static gboolean identities_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct file_identity)) == 0;
}

static void file_free(void *pointer)
{
    struct symbol_file *file = pointer;

    g_free(file->path);
    g_free(file);
}

GHashTable *file_table_new(void)
{
    return g_hash_table_new_full(hash_identity, identities_equal, NULL, file_free);
}

static struct symbol_file *file_of(struct worker_job *opening)
{
    return (struct symbol_file *)((char *)opening - offsetof(struct symbol_file, opening));
}

static struct debug_search search_of(const struct symbol_file *file)
{
    return (struct debug_search){file->symbolizer->debug_directory,
                                 file->symbolizer->download_directory,
                                 file->root_fd,
                                 file->description.layout.build_id,
                                 file->path,
                                 file->description.debuglink};
}

static void release_in_workers(struct symbol_file *file)
{
    if (file->held_by_worker)
        workers_release(file->symbolizer->workers, file->key);
    file->held_by_worker = false;
}

bool file_may_be_split(const struct symbol_file *file)
{
    return file->description.may_be_split || file->has_split_debug_file;
}

static void settle(struct symbol_file *file)
{
    const struct debug_search search = search_of(file);
    const bool has_debug = file->parts[PART_DEBUG] >= 0;
    struct stat debug;

    if (has_debug && file->parts[PART_SUPPLEMENT] < 0 && file->supplement.build_id[0])
        file->parts[PART_SUPPLEMENT] = debug_files_find_supplement(&search, &file->supplement);
    file->weight_bytes = file->identity.size_bytes;
    if (has_debug && fstat(file->parts[PART_DEBUG], &debug) == 0)
        file->weight_bytes += DEBUG_FILE_WEIGHT * debug.st_size;

    const uint64_t content[] = {file->description.layout.id, has_debug ? file->debug_id : 0,
                                file->parts[PART_SUPPLEMENT] >= 0};
    const uint64_t key = XXH3_64bits(content, sizeof(content));

    if (key != file->key) {
        release_in_workers(file);
        file->key = key;
        file->namer.serial = symbolizer_next_serial(file->symbolizer);
    }
    candidates_close(&file->candidates);
    if (!file_may_be_split(file))
        fd_close(&file->root_fd);
    file->is_opening = false;
    while (file->deferred.head)
        file_submit(file, g_queue_pop_head_link(&file->deferred)->data);
}

static bool prepare_choice(struct worker_job *job, struct worker_request *request)
{
    const struct symbol_file *file = file_of(job);

    request->header.type = REQUEST_CHOOSE;
    request_add_fd(request, file->parts[PART_MAIN]);
    for (size_t i = 0; i < file->candidates.count; i++)
        request_add_fd(request, file->candidates.fds[i]);
    return true;
}

static void clean_build_id(char build_id[FILE_BUILD_ID_CHARS + 1])
{
    build_id[FILE_BUILD_ID_CHARS] = '\0';
    build_id[strspn(build_id, "0123456789abcdef")] = '\0';
}

static void complete_choice(struct worker_job *job, struct worker_reply *reply)
{
    struct symbol_file *file = file_of(job);
    struct debug_choice choice = {0};

    if (reply->body.size == sizeof(choice))
        memcpy(&choice, reply->body.data, sizeof(choice));
    if (choice.id != 0 && choice.index < file->candidates.count) {
        file->symbolizer->counters[COUNT_DEBUG_FILES] += file->debug_id != choice.id;
        file->parts[PART_DEBUG] = g_steal_fd(&file->candidates.fds[choice.index]);
        file->debug_id = choice.id;
        file->has_split_debug_file = choice.may_be_split;
        file->supplement = choice.supplement;
        file->supplement.path[sizeof(file->supplement.path) - 1] = '\0';
        clean_build_id(file->supplement.build_id);
    } else {
        file->symbolizer->counters[COUNT_DEBUG_FILES_MISMATCHED] += file->key == 0;
    }
    settle(file);
    symbol_file_unref(file);
}

static const struct job_type choice_type = {prepare_choice, complete_choice};

static void run_opening(struct symbol_file *file, const struct job_type *type)
{
    file->opening.type = type;
    file->is_opening = true;
    workers_submit(file->symbolizer->workers, &symbol_file_ref(file)->opening,
                   file->identity.size_bytes);
}

static void search_debug_file(struct symbol_file *file)
{
    const struct debug_search search = search_of(file);

    file->searched_ns = clock_monotonic_ns();
    if (!file->description.has_dwarf && file->parts[PART_DEBUG] < 0 && file->parts[PART_MAIN] >= 0)
        debug_files_find(&search, file->parts[PART_MAIN], &file->candidates);
    if (file->candidates.count > 0)
        run_opening(file, &choice_type);
    else
        settle(file);
}

void file_search_again(struct symbol_file *file)
{
    if (file->references > 0 && !file->is_opening)
        search_debug_file(file);
}

static bool prepare_description(struct worker_job *job, struct worker_request *request)
{
    request->header.type = REQUEST_DESCRIBE;
    request_add_fd(request, file_of(job)->parts[PART_MAIN]);
    return file_of(job)->parts[PART_MAIN] >= 0;
}

static void complete_description(struct worker_job *job, struct worker_reply *reply)
{
    struct symbol_file *file = file_of(job);
    struct file_description *description = &file->description;

    if (reply->body.size == sizeof(*description))
        memcpy(description, reply->body.data, sizeof(*description));
    if (description->layout.id == 0 || description->layout.segment_count > FILE_MAX_SEGMENTS) {
        *description = (struct file_description){0};
        description->layout.id = XXH3_64bits(&file->identity, sizeof(file->identity)) | 1;
        file->symbolizer->counters[COUNT_FILES_UNREADABLE]++;
    }
    description->debuglink[NAME_MAX] = '\0';
    clean_build_id(description->layout.build_id);
    file->described = true;
    search_debug_file(file);
    symbol_file_unref(file);
}

static const struct job_type description_type = {prepare_description, complete_description};

static struct symbol_file *file_new(struct symbolizer *symbolizer,
                                    const struct file_identity *identity, const char *path)
{
    struct symbol_file *file = g_new(struct symbol_file, 1);

    *file = (struct symbol_file){.symbolizer = symbolizer,
                                 .identity = *identity,
                                 .idle_link.data = file,
                                 .path = g_strdup(path),
                                 .parts = {-1, -1, -1},
                                 .root_fd = -1};
    namer_init(&file->namer, &file_namer_type, symbolizer);
    g_hash_table_insert(symbolizer->files, &file->identity, file);
    return file;
}

static struct file_identity identify(int fd, uint64_t path_hash)
{
    struct stat status = {0};

    fstat(fd, &status);
    return (struct file_identity){
        status.st_dev, status.st_ino, status.st_size,
        (uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec, path_hash};
}

/* Deleting a file changes its ctime too. */
static bool was_only_deleted(const struct symbol_file *file)
{
    struct stat status;

    return fstat(file->parts[PART_MAIN], &status) == 0 && status.st_nlink == 0 &&
           (uint64_t)status.st_size == file->identity.size_bytes &&
           (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec <=
               file->identity.changed_ns;
}

bool symbol_file_is_still(const struct symbol_file *file, uint64_t device, uint64_t inode)
{
    const struct file_identity now = identify(file->parts[PART_MAIN], file->identity.path_hash);

    return now.device == device && now.inode == inode &&
           (identities_equal(&now, &file->identity) || was_only_deleted(file));
}

struct symbol_file *symbol_file_open(struct symbolizer *symbolizer,
                                     const struct file_source *source)
{
    const struct file_identity identity =
        identify(source->fd, XXH3_64bits(source->path, strlen(source->path)));
    struct symbol_file *file = g_hash_table_lookup(symbolizer->files, &identity);

    if (file && file->references > 0)
        return symbol_file_ref(file);
    if (file)
        g_queue_unlink(&symbolizer->idle_files, &file->idle_link);
    else
        file = file_new(symbolizer, &identity, source->path);
    file->references = 1;
    symbolizer->counters[COUNT_FILES_OPEN]++;
    file->parts[PART_MAIN] = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
    file->root_fd = fcntl(source->root_fd, F_DUPFD_CLOEXEC, 0);
    if (file->described)
        search_debug_file(file);
    else
        run_opening(file, &description_type);
    return file;
}

struct symbol_file *symbol_file_ref(struct symbol_file *file)
{
    file->references++;
    return file;
}

void symbol_file_unref(struct symbol_file *file)
{
    if (!file || --file->references > 0)
        return;

    struct symbolizer *symbolizer = file->symbolizer;

    release_in_workers(file);
    for (size_t i = 0; i < PART_COUNT; i++)
        remote_close(&file->parts[i]);
    fd_close(&file->root_fd);
    symbolizer->counters[COUNT_FILES_OPEN]--;
    /* Do not cache a file that could not be read: the cause may have been temporary. */
    if (file->description.layout.segment_count == 0) {
        g_hash_table_remove(symbolizer->files, &file->identity);
        return;
    }
    g_queue_push_head_link(&symbolizer->idle_files, &file->idle_link);
    if (symbolizer->idle_files.length > MAX_IDLE_FILES) {
        const struct symbol_file *oldest = g_queue_pop_tail_link(&symbolizer->idle_files)->data;

        g_hash_table_remove(symbolizer->files, &oldest->identity);
    }
}

const struct file_layout *symbol_file_layout(const struct symbol_file *file)
{
    return file->described ? &file->description.layout : NULL;
}
