/* What /proc says about one process. Any call can fail because the process has just gone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a descriptor of /proc/TID/NAME, or a negative errno. */
int procfs_open(pid_t tid, const char *name, int flags);

/* Returns the text of /proc/TID/NAME for g_free(), or NULL. */
char *procfs_read(pid_t tid, const char *name);

/* Returns a thread through which the process's mappings and root can be reached: once the main
 * thread has exited, those under its own ID are empty. Returns `pid` if there is no better. */
pid_t procfs_live_thread(pid_t pid);

struct procfs_stat {
    char name[64];
    char state;
    pid_t parent_pid;
    uint32_t thread_count; /* counts a main thread that has exited */
    uint64_t start_ns;     /* since boot, rounded down to a clock tick */
};

bool procfs_parse_stat(const char *text, struct procfs_stat *out);
bool procfs_stat(pid_t pid, struct procfs_stat *out);

struct procfs_status {
    pid_t namespace_pid; /* the ID in the task's own PID namespace */
    uid_t uid;           /* effective */
    gid_t gid;
};

bool procfs_status(pid_t tid, struct procfs_status *out);

/* The thread of a process that has that ID in the process's own PID namespace; or 0. */
pid_t procfs_find_thread(pid_t pid, pid_t namespace_tid);

struct procfs_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;   /* 0 for anonymous memory */
    const char *path; /* may end in " (deleted)"; valid only during the call */
};

/* Calls `visit` for each executable mapping, in rising order. Returns 0 or a negative errno. */
typedef void procfs_mapping_fn(const struct procfs_mapping *mapping, void *data);
int procfs_code_mappings(pid_t pid, procfs_mapping_fn *visit, void *data);

/* Whether it is memory that no file on disk lies behind, in small pages or huge ones. */
bool procfs_is_anonymous(const struct procfs_mapping *mapping);
