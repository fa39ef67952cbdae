/* The VFS of wal_cap.h: a copy of its base, with one method of one file replaced. */
#include "store/file/wal_cap.h"

#include <assert.h>
#include <stddef.h>
#include <stdio.h>

static int write_wal(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct wal_cap *cap = (void *)((char *)file->pMethods - offsetof(struct wal_cap, wal_methods));

    if ((uint64_t)offset + size <= cap->limit_bytes)
        return cap->base_methods->xWrite(file, data, size, offset);
    cap->reached = true;
    return SQLITE_FULL;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *flags_out)
{
    struct wal_cap *cap = (struct wal_cap *)vfs;
    int code = cap->base->xOpen(cap->base, name, file, flags, flags_out);

    if (code == SQLITE_OK && (flags & SQLITE_OPEN_WAL)) {
        cap->base_methods = file->pMethods;
        cap->wal_methods = *file->pMethods;
        cap->wal_methods.xWrite = write_wal;
        file->pMethods = &cap->wal_methods;
    }
    return code;
}

void wal_cap_register(struct wal_cap *cap, const char *base, uint64_t limit_bytes)
{
    *cap = (struct wal_cap){.base = sqlite3_vfs_find(base), .limit_bytes = limit_bytes};
    assert(cap->base);
    snprintf(cap->name, sizeof(cap->name), "wal-cap-%p", (void *)cap);
    cap->vfs = *cap->base;
    cap->vfs.zName = cap->name;
    cap->vfs.xOpen = open_file;
    sqlite3_vfs_register(&cap->vfs, 0);
}

void wal_cap_unregister(struct wal_cap *cap)
{
    if (cap->base)
        sqlite3_vfs_unregister(&cap->vfs);
    cap->base = NULL;
}
