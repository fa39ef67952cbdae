/* The file of a recording: all that the kernel told a collector during one run, in order, with the
 * profiled program and the kernel's symbols. It needs nothing else, so rebuilding a workload or
 * changing machines leaves it valid. A change to the layout of a record does not, and is noticed.
 *
 * It is one zstd frame of entries, each a struct entry and a body padded to 8 bytes. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/error.h"

#define RECORDING_REMEDY "run `make recording` as root, and commit the file"
#define RECORDED_PROGRAM_PATH "/relay"

enum entry_type {
    ENTRY_SETTINGS,       /* struct recorded_settings; the first entry */
    ENTRY_PROGRAM,        /* the ELF file that was run */
    ENTRY_KALLSYMS,       /* text */
    ENTRY_PROCESS_EVENT,  /* struct process_event, with its text */
    ENTRY_RECORD,         /* as it was in a ring */
    ENTRY_DRAINED,        /* a drain ended */
    ENTRY_TICK,           /* the collector called flusher_advance() */
    ENTRY_POLL,           /* struct thread_poll_orders, then each struct thread_report */
    ENTRY_BLOCKED_STACKS, /* the uint64_t ticket of a request that was seen to be done */
};

struct entry {
    uint32_t type;
    uint32_t size_bytes;
    uint64_t time_ns;
    uint8_t body[];
};

struct recorded_settings {
    uint64_t layout; /* from recording_layout() */
    uint64_t hz;
    uint64_t bucket_ns;
    int64_t offset_ns;
};

/* A hash of the definitions of all that a recording holds, without their comments. It reads the
 * headers, from the top of the source tree. */
uint64_t recording_layout(void);

/* Returns the copy of `body`, which is valid until the next call. */
void *recording_add(GByteArray *recording, enum entry_type type, uint64_t time_ns, const void *body,
                    size_t size_bytes);
int recording_save(const GByteArray *recording, const char *path, struct error *error);

/* Returns -ESTALE if the layout of a record has changed since it was made. */
int recording_load(const char *path, GBytes **recording, struct error *error);

/* The first entry if `entry` is NULL, and NULL after the last. */
const struct entry *recording_next(GBytes *recording, const struct entry *entry);
