/* Opens a store for writing: it locks the file, refuses one that is not a usable store, and keeps
 * transactions within the limits on size. */
#pragma once

#include "store/file/sql.h"
#include "store/file/wal_cap.h"

/* What --min-free leaves the store, at the last store_file_limit(). */
struct store_disk {
    uint64_t free_bytes;
    uint64_t room_bytes; /* the store should shrink to this; UINT64_MAX for no such limit */
    uint64_t peak_bytes; /* the most that it has needed while it had the room */
    bool is_short;       /* something else has taken room that the store had, or needs */
};

struct store_file {
    struct sql sql;
    struct wal_cap wal;
    char *path;
    int lock_fd;
    GPtrArray *set_aside;    /* the paths of the files of corrupt stores */
    uint64_t limit_bytes;    /* of all files; 0 for none */
    uint64_t database_bytes; /* the part of that for the database itself */
    struct store_disk disk;
    size_t batch_rows; /* a transaction of so many scattered rows fits in the WAL */
};

/* Creates or migrates the store. Returns -EUCLEAN, with the lock held, if it is corrupt. Close
 * `file` whatever the result; it must stay where it is until then. */
int store_file_open(struct store_file *file, const char *path, const char *vfs,
                    struct error *error);
void store_file_close(struct store_file *file);

/* Renames a corrupt store's files, after which it can only be closed. Sets `*moved` to the new
 * path, for g_free(). */
int store_file_set_aside(struct store_file *file, char **moved, struct error *error);

/* The size of the store at `path`, its WAL and its index. */
uint64_t store_file_size(const char *path);
uint64_t store_file_wal_size(const char *path);

/* The size of the corrupt stores that still lie beside it. */
uint64_t store_file_set_aside_size(const struct store_file *file);

/* Works out the limits from the disk's free space and the corrupt stores as they are now. Either
 * argument may be 0 for none.
 *
 * When something else fills the disk, the limit does not fall below what the store has needed so
 * far, since a lower one would cost the history of that very incident. Instead
 * store_file_exceeds_disk() asks for what can be spared. */
void store_file_limit(struct store_file *file, uint64_t max_bytes, uint64_t min_free_bytes);

/* Limits the database alone. SQLite takes no limit below its present size. */
void store_file_limit_database(struct store_file *file, uint64_t bytes);

/* The room that expiry keeps free for what comes in meanwhile. */
uint64_t store_file_margin(const struct store_file *file);

/* The bytes of the database that hold data, and those inside it that are free for more. */
uint64_t store_file_used(struct store_file *file);
uint64_t store_file_unused(struct store_file *file);

/* Whether the store holds more than --min-free leaves it. */
bool store_file_exceeds_disk(struct store_file *file);

/* Three levels of being near the limit. Crowded: start to expire. Cramped: expire even in the
 * middle of a roll-up. Full: start no roll-up until there is room. */
bool store_file_is_crowded(struct store_file *file);
bool store_file_is_cramped(struct store_file *file);
bool store_file_is_full(struct store_file *file);

/* Whether it is full, or has room only because it has yet to shrink to a lower limit. */
bool store_file_is_at_limit(struct store_file *file);

/* Gives back a few unused pages if that is due. Returns whether it was. */
bool store_file_shrink(struct store_file *file);

/* Empties a WAL that is more than half full, if readers allow. Returns whether it has room. */
bool store_file_relieve(struct store_file *file);

/* Copies the WAL to the database, so that on a full disk its blocks can be written again. */
void store_file_checkpoint(struct store_file *file);

void store_file_begin(struct store_file *file);

/* Commits, and returns whether everything since the last sql_recover() worked. */
bool store_file_commit(struct store_file *file);
