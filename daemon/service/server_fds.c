/* Lets SQLite open the store through the server's descriptors. SQLite resolves a path's links, and
 * derives the -wal and -shm names from the result. Both would lead to directories that the server
 * may not enter, so its few path calls are replaced. */
#include "service/server_fds.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_handed_over(const char *path)
{
    return !strncmp(path, SERVER_DB_PATH, strlen(SERVER_DB_PATH));
}

static const char *redirect(const char *path)
{
    if (!strcmp(path, SERVER_DB_PATH "-wal"))
        return SERVER_WAL_PATH;
    return strcmp(path, SERVER_DB_PATH "-shm") ? path : SERVER_SHM_PATH;
}

static int open_redirected(const char *path, int flags, int mode)
{
    return open(redirect(path), is_handed_over(path) ? flags & ~(O_NOFOLLOW | O_CREAT) : flags,
                mode);
}

static int stat_redirected(const char *path, struct stat *status)
{
    return stat(redirect(path), status);
}

static int access_redirected(const char *path, int mode)
{
    return access(redirect(path), mode);
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *full)
{
    sqlite3_snprintf(size, full, "%s", path);
    return SQLITE_OK;
}

void server_fds_teach_sqlite(void)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

    vfs->xFullPathname = keep_path;
    vfs->xSetSystemCall(vfs, "open", (sqlite3_syscall_ptr)open_redirected);
    vfs->xSetSystemCall(vfs, "stat", (sqlite3_syscall_ptr)stat_redirected);
    vfs->xSetSystemCall(vfs, "access", (sqlite3_syscall_ptr)access_redirected);
}
