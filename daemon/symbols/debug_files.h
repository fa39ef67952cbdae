/* Finds and opens debug files. Paths come from untrusted files and processes, so they are resolved
 * inside a root, and only regular files are opened. */
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"
#include "symbols/description.h"
#include "symbols/protocol.h"

struct debug_search {
    const char *directory; /* the host's /usr/lib/debug */
    const char *downloads; /* debuginfod's cache, or NULL */
    int root_fd;           /* the process's root, or -1 */
    const char *build_id;
    const char *path;      /* of the binary in that root; NULL to go by build ID alone */
    const char *debuglink; /* empty if it has none */
};

struct candidates {
    int fds[PROTOCOL_MAX_FDS];
    size_t count;
};

/* Opens each candidate once, and skips the inode of `except_fd`. */
void debug_files_find(const struct debug_search *search, int except_fd, struct candidates *out);
void candidates_close(struct candidates *candidates);

/* Returns dwz's shared file, by `search`'s directories, or -1. */
int debug_files_find_supplement(const struct debug_search *search,
                                const struct supplement_link *link);

/* Opens the .dwp package beside `binary`, and the .dwo files that `paths` lists. */
void debug_files_find_split(int root_fd, const char *binary, struct cursor paths,
                            struct candidates *out);

/* Opens a regular file that is not empty, or returns -1. `flags` may be O_NOFOLLOW. */
int open_in_root(int root_fd, const char *path, int flags, struct stat *status);
