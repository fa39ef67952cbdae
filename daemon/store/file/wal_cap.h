/* An SQLite VFS that passes everything on, but answers "full" to a write that would take the WAL
 * past a limit. SQLite has no such setting, and any reader can keep the WAL from being reused. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

struct wal_cap {
    sqlite3_vfs vfs; /* open the database with `vfs.zName` */
    sqlite3_vfs *base;
    sqlite3_io_methods wal_methods;
    const sqlite3_io_methods *base_methods;
    char name[32];
    uint64_t limit_bytes;
    bool reached; /* set when a write is refused */
};

/* `base` is the name of a VFS, or NULL. `cap` must stay where it is until it is unregistered. */
void wal_cap_register(struct wal_cap *cap, const char *base, uint64_t limit_bytes);
void wal_cap_unregister(struct wal_cap *cap);
