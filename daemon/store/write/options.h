/* What a writer is opened with, and what it reports of itself. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

struct store_options {
    const char *path; /* created with mode 0640, which its -wal and -shm files inherit */
    int64_t bucket_ns;
    int64_t retention_ns; /* 0 for no limit, as with the next two */
    uint64_t max_bytes;   /* database, WAL and index together; STORE_MIN_BYTES or more */
    uint64_t min_free_bytes;
    const char *vfs;           /* NULL, but for tests that inject faults */
    const struct clock *clock; /* NULL for the system's */
};

/* Ways in which the store gives up detail, while writing still works. */
enum store_warning {
    STORE_WARNING_DISK,
    STORE_WARNING_FLOOD,
    STORE_WARNING_COUNT
};

struct store_status {
    int64_t watermark_ns;
    uint64_t size_bytes;  /* database, WAL and index */
    uint64_t limit_bytes; /* what `max_bytes` and `min_free_bytes` leave; 0 for no limit */
    uint64_t samples;     /* recorded since the writer was opened, as are the next five */
    uint64_t late_records;
    uint64_t dropped_records;
    uint64_t thinned_stacks;
    uint64_t write_errors;
    uint64_t corrupt_stores;
    int64_t busy_ns;     /* that writes and maintenance have taken, waiting included */
    const char *problem; /* empty, or why writing fails now; valid until the next call */
    const char *warnings[STORE_WARNING_COUNT]; /* likewise empty, or a sentence */
};
