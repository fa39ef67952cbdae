/* An SQLite VFS that fails, or kills its process, at a chosen write, sync or truncation. */
#pragma once

#include <stdbool.h>

#define FAULTY_VFS "faulty"

struct fault {
    long countdown; /* operations that still work; negative for all */
    int code;       /* SQLite's, or 0 to die with half of a write done */
    bool lasting;   /* all later operations fail too */
    long hits;
};

/* Registers the VFS, and returns its plan for the caller to change. */
struct fault *faulty_vfs_install(void);
