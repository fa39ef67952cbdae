/* Finds candidate debug files in the places that gdb searches: by build ID, then by debuglink
 * beside the binary, in .debug, and under the debug directory. */
#include "symbols/debug_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

#define ROOT_DEBUG_DIRECTORY "/usr/lib/debug"

int open_in_root(int root_fd, const char *path, int flags, struct stat *status)
{
    /* O_PATH first: merely opening a device or a FIFO can have effects. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    AUTO_FD handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

    if (handle < 0 || fstat(handle, status) < 0 || !S_ISREG(status->st_mode) ||
        status->st_size == 0)
        return -1;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);

    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool is_same_inode(int fd, const struct stat *status)
{
    struct stat other;

    return fstat(fd, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

/* Frees `path`. */
static void try_path(struct candidates *found, int except_fd, int root_fd, char *path)
{
    struct stat status;
    AUTO_FD fd = root_fd >= 0 ? open_in_root(root_fd, path, 0, &status) : -1;

    g_free(path);
    if (fd < 0 || found->count == G_N_ELEMENTS(found->fds) || is_same_inode(except_fd, &status))
        return;
    for (size_t i = 0; i < found->count; i++)
        if (is_same_inode(found->fds[i], &status))
            return;
    found->fds[found->count++] = g_steal_fd(&fd);
}

static char *by_build_id(const char *directory, const char *build_id)
{
    return g_strdup_printf("%s/.build-id/%.2s/%s.debug", directory, build_id, build_id + 2);
}

static int open_directory(const char *path)
{
    return path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

void debug_files_find(const struct debug_search *search, int except_fd, struct candidates *out)
{
    AUTO_FD host = open_directory("/");
    AUTO_FD downloads = open_directory(search->downloads);
    const char *id = search->build_id;
    const char *link = search->debuglink;
    const int root = search->root_fd;

    out->count = 0;
    if (strlen(id) > 2) {
        try_path(out, except_fd, host, by_build_id(search->directory, id));
        try_path(out, except_fd, root, by_build_id(ROOT_DEBUG_DIRECTORY, id));
        try_path(out, except_fd, downloads, g_build_filename(id, "debuginfo", NULL));
    }
    if (!search->path || search->path[0] != '/' || !link[0] || strchr(link, '/'))
        return;

    g_autofree char *clean = g_canonicalize_filename(search->path, "/");
    g_autofree char *beside = g_path_get_dirname(clean);

    try_path(out, except_fd, root, g_build_filename(beside, link, NULL));
    try_path(out, except_fd, root, g_build_filename(beside, ".debug", link, NULL));
    try_path(out, except_fd, root, g_build_filename(ROOT_DEBUG_DIRECTORY, beside, link, NULL));
    try_path(out, except_fd, host, g_build_filename(search->directory, beside, link, NULL));
}

void candidates_close(struct candidates *candidates)
{
    while (candidates->count > 0)
        fd_close(&candidates->fds[--candidates->count]);
}

/* Debian and Fedora name it by a path that ends in .dwz/…, under the debug directory. */
int debug_files_find_supplement(const struct debug_search *search,
                                const struct supplement_link *link)
{
    const struct debug_search by_id = {search->directory, search->downloads, search->root_fd,
                                       link->build_id};
    const char *tail = strstr(link->path, ".dwz/");
    AUTO_FD host = open_directory("/");
    struct candidates found;

    debug_files_find(&by_id, -1, &found);
    if (tail && !strstr(tail, "..")) {
        try_path(&found, -1, search->root_fd, g_build_filename(ROOT_DEBUG_DIRECTORY, tail, NULL));
        try_path(&found, -1, host, g_build_filename(search->directory, tail, NULL));
    }

    const int fd = found.count > 0 ? g_steal_fd(&found.fds[0]) : -1;

    candidates_close(&found);
    return fd;
}
