/* The symbolizer's own state, shared by the files of this directory. */
#pragma once

#include "symbols/counters.h"
#include "symbols/downloads.h"
#include "symbols/name_cache.h"
#include "symbols/workers.h"

struct symbolizer {
    struct child_program program;
    struct workers *workers;
    struct name_cache *names;
    struct downloads *downloads; /* NULL without debuginfod */
    struct kernel_names *kernel;
    const char *kallsyms_path;
    char *debug_directory;
    char *download_directory; /* NULL without debuginfod */

    GHashTable *files;      /* struct file_identity → struct symbol_file, idle ones included */
    GQueue idle_files;      /* without references, the most recent first */
    GHashTable *distrusted; /* content ID → enum file_distrust */
    GQueue queries;         /* of rows and symbols, unanswered */

    bool gathers;
    uint64_t last_serial;
    uint64_t counters[SYMBOLS_COUNTER_COUNT];
    void (*on_progress)(void *data);
    void *progress_data;
};

static inline uint64_t symbolizer_next_serial(struct symbolizer *symbolizer)
{
    return ++symbolizer->last_serial;
}
