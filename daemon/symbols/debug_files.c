/* Finds candidate debug files in the places that gdb searches: by build ID, then by debuglink
 * beside the binary, in .debug, and under the debug directory. */
#include "symbols/debug_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

#define ROOT_DEBUG_DIRECTORY "/usr/lib/debug"

static int open_handle(int root_fd, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve};

    return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

/* Takes an O_PATH handle, since merely opening a device or a FIFO can have effects. */
static int open_if_regular(int handle, struct stat *status)
{
    if (handle < 0 || fstat(handle, status) < 0 || !S_ISREG(status->st_mode) ||
        status->st_size == 0)
        return -1;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);

    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_in_root(int root_fd, const char *path, int flags, struct stat *status)
{
    AUTO_FD handle = open_handle(root_fd, path, flags, 0);

    return open_if_regular(handle, status);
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
    if (fd < 0 || found->count == PROTOCOL_MAX_FDS - 1 || is_same_inode(except_fd, &status))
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

/* The binary may name any path, and a mount on the way to it may hang. So once the path has parted
 * from the binary's own, it must stay on one mount. Both are canonical. */
static int open_near(int root_fd, const char *directory, const char *path)
{
    g_autofree char *whole = g_strconcat(directory, "/", NULL);
    struct stat status;
    size_t shared = 1;

    for (size_t i = 0; whole[i] && whole[i] == path[i]; i++)
        shared = whole[i] == '/' ? i + 1 : shared;
    whole[shared] = '\0';

    AUTO_FD common = open_handle(root_fd, whole, O_DIRECTORY, 0);
    AUTO_FD handle = open_handle(common, path + shared, 0, RESOLVE_NO_XDEV);

    return open_if_regular(handle, &status);
}

/* Returns false if there is no such file. */
static bool try_near(struct candidates *found, int root_fd, const char *directory, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);
    const int fd = open_near(root_fd, directory, path);

    if (fd >= 0)
        found->fds[found->count++] = fd;
    return fd >= 0;
}

void debug_files_find_split(int root_fd, const char *binary, struct cursor paths,
                            struct candidates *out)
{
    g_autofree char *clean = g_canonicalize_filename(binary, "/");
    g_autofree char *beside = g_path_get_dirname(clean);
    g_autofree char *package = g_strconcat(clean, ".dwp", NULL);

    out->count = 0;
    try_near(out, root_fd, beside, package);
    for (size_t i = 0; i < PROTOCOL_MAX_SPLIT_FILES; i++) {
        const char *path = cursor_string(&paths);
        const char *slash = strrchr(path, '/');

        /* -gsplit-dwarf=single leaves the unit in the object file. */
        const bool is_unit = g_str_has_suffix(path, ".dwo") || g_str_has_suffix(path, ".o");

        if (is_unit && !try_near(out, root_fd, beside, path) && slash)
            try_near(out, root_fd, beside, slash + 1);
    }
}
