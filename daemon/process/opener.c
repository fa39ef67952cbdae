/* A thread pool that opens files. Each opening has copies of all that its thread reads, and is
 * freed when both the thread and the caller have released it. */
#include "process/opener.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/remote.h"
#include "process/files.h"

enum {
    THREADS = 4,
    MAX_QUEUED = 4096
};

struct opener {
    GThreadPool *pool; /* NULL until a file needs it; on most hosts none does */
};

struct opening {
    struct image image;
    struct mapping mapping;
    int fd;
    int root_fd;
    int is_over; /* atomic */
};

static void opening_clear(void *data)
{
    struct opening *opening = data;

    remote_close(&opening->fd);
    fd_close(&opening->root_fd);
    g_free(opening->mapping.file);
}

void opening_release(struct opening *opening)
{
    g_atomic_rc_box_release_full(opening, opening_clear);
}

static void open_file(void *data, void *unused)
{
    struct opening *opening = data;

    opening->fd = image_open_file(&opening->image, &opening->mapping);
    opening->root_fd = image_open_root_of_file(&opening->image, &opening->mapping);
    g_atomic_int_set(&opening->is_over, true);
    opening_release(opening);
}

struct opener *opener_new(void)
{
    return g_new0(struct opener, 1);
}

void opener_free(struct opener *opener)
{
    if (opener->pool)
        g_thread_pool_free(opener->pool, FALSE, FALSE);
    g_free(opener);
}

struct opening *opener_start(struct opener *opener, const struct image *image,
                             const struct mapping *mapping)
{
    const struct mapped_file *file = mapping->file;

    if (!opener->pool)
        opener->pool = g_thread_pool_new(open_file, NULL, THREADS, TRUE, NULL);
    if (g_thread_pool_unprocessed(opener->pool) >= MAX_QUEUED)
        return NULL;

    struct opening *opening = g_atomic_rc_box_new(struct opening);

    *opening = (struct opening){
        .image = {.pid = image->pid, .ended_ns = image->ended_ns},
        .mapping = *mapping,
        .fd = -EINPROGRESS,
        .root_fd = -EINPROGRESS,
    };
    memcpy(opening->image.ancestors, image->ancestors, sizeof(image->ancestors));
    opening->mapping.file = g_memdup2(file, sizeof(*file) + strlen(file->path) + 1);
    g_thread_pool_push(opener->pool, g_atomic_rc_box_acquire(opening), NULL);
    return opening;
}

bool opening_result(const struct opening *opening, int *fd, int *root_fd)
{
    if (!g_atomic_int_get(&opening->is_over))
        return false;
    *fd = opening->fd;
    *root_fd = opening->root_fd;
    return true;
}
