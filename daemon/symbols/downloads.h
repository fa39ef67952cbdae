/* Fetches debug files from debuginfod servers into a directory, one at a time. Each download is a
 * process without privileges, so neither the collector nor a symbol worker uses the network. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/child.h"

#define DOWNLOADS_MAX_BYTES (UINT64_C(1) << 30)

struct downloads;

struct downloads_options {
    const struct child_program *program;
    const char *urls;
    const char *directory;
    uint64_t *counters;
    void (*on_done)(const char *build_id, void *data); /* whether or not it was found */
    void *data;
    uint64_t max_bytes; /* of the directory; 0 for DOWNLOADS_MAX_BYTES */
};

int downloads_new(sd_event *event, const struct downloads_options *options, struct downloads **out,
                  struct error *error);
void downloads_free(struct downloads *downloads);

/* Does nothing for a build ID that is empty, or was asked for in the last hour. */
void downloads_want(struct downloads *downloads, const char *build_id);

bool downloads_busy(const struct downloads *downloads);

/* In the child, whose working directory is the cache. */
int download_debug_file(const char *build_id, struct error *error);
