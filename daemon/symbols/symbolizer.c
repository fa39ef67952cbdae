/* Creates and frees the symbolizer, and reports its counters. */
#include "symbols/symbolizer.h"

#include "base/clock.h"
#include "symbols/file.h"
#include "symbols/kernel.h"

enum {
    NOBODY = 65534,
    NAME_CACHE_BYTES = 8 * 1024 * 1024
};

#define DEFAULT_STALL_NS (30 * NS_PER_SECOND)

static const char *const counter_names[SYMBOLS_COUNTER_COUNT] = {
    [COUNT_FILES_OPEN] = "files_open",
    [COUNT_FILES_PARSED] = "files_parsed",
    [COUNT_FILES_UNREADABLE] = "files_unreadable",
    [COUNT_FILES_WITHOUT_DWARF] = "files_without_dwarf",
    [COUNT_FILES_ABANDONED] = "files_abandoned",
    [COUNT_DEBUG_FILES] = "debug_files",
    [COUNT_DEBUG_FILES_MISMATCHED] = "debug_files_mismatched",
    [COUNT_NAMES_ASKED] = "names_asked",
    [COUNT_NAME_CACHE_BYTES] = "name_cache_bytes",
    [COUNT_WORKER_STARTS] = "reader_starts",
    [COUNT_WORKER_DEATHS] = "reader_deaths",
    [COUNT_WORKER_STALLS] = "reader_stalls",
    [COUNT_WORKER_NS] = "reader_cpu_ns",
    [COUNT_FIRST_READ_NS] = "first_read_ns",
    [COUNT_KERNEL_HIDDEN] = "kernel_addresses_hidden",
    [COUNT_JIT_MAPS_IGNORED] = "jit_maps_ignored",
    [COUNT_DOWNLOADS] = "downloads",
};

static void report_progress(void *data)
{
    const struct symbolizer *symbolizer = data;

    if (symbolizer->on_progress)
        symbolizer->on_progress(symbolizer->progress_data);
}

static void on_download(const char *build_id, void *data)
{
    struct symbolizer *symbolizer = data;
    GHashTableIter files;
    void *value;

    g_hash_table_iter_init(&files, symbolizer->files);
    while (g_hash_table_iter_next(&files, NULL, &value)) {
        struct symbol_file *file = value;

        if (!strcmp(file->description.layout.build_id, build_id) ||
            !strcmp(file->supplement.build_id, build_id))
            file_search_again(file);
    }
}

static int start_downloads(sd_event *event, const struct symbolizer_options *options,
                           struct symbolizer *symbolizer, struct error *error)
{
    if (!options->debuginfod_urls || !options->debuginfod_urls[0])
        return 0;
    symbolizer->download_directory = g_canonicalize_filename(options->debuginfod_cache, NULL);

    const struct downloads_options downloads = {&symbolizer->program,
                                                options->debuginfod_urls,
                                                symbolizer->download_directory,
                                                symbolizer->counters,
                                                on_download,
                                                symbolizer,
                                                options->debuginfod_max_bytes};

    return downloads_new(event, &downloads, &symbolizer->downloads, error);
}

int symbolizer_new(sd_event *event, const struct symbolizer_options *options,
                   struct symbolizer **out, struct error *error)
{
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);
    const struct workers_options workers = {&symbolizer->program,
                                            options->stall_ns ?: DEFAULT_STALL_NS,
                                            symbolizer->counters, report_progress, symbolizer};

    symbolizer->program = (struct child_program){g_strdup(options->program ?: "/proc/self/exe"),
                                                 options->uid ?: NOBODY, options->gid ?: NOBODY};
    symbolizer->debug_directory =
        g_canonicalize_filename(options->debug_directory ?: "/usr/lib/debug", NULL);
    symbolizer->kallsyms_path = options->kallsyms_path ?: "/proc/kallsyms";
    symbolizer->names =
        name_cache_new(NAME_CACHE_BYTES, &symbolizer->counters[COUNT_NAME_CACHE_BYTES]);
    symbolizer->files = file_table_new();
    symbolizer->distrusted = g_hash_table_new(NULL, NULL);
    symbolizer->kernel = kernel_names_new(symbolizer);

    int result = workers_new(event, &workers, &symbolizer->workers);

    if (result < 0)
        error_format(error, "cannot set up the file readers: %s", strerror(-result));
    else
        result = start_downloads(event, options, symbolizer, error);
    if (result < 0) {
        symbolizer_free(symbolizer);
        return result;
    }
    *out = symbolizer;
    return 0;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    /* Not g_clear_pointer(): the jobs that workers_free() completes still use this pointer. */
    if (symbolizer->workers)
        workers_free(symbolizer->workers);
    g_clear_pointer(&symbolizer->downloads, downloads_free);
    kernel_names_free(symbolizer->kernel);
    g_hash_table_unref(symbolizer->files);
    g_hash_table_unref(symbolizer->distrusted);
    name_cache_free(symbolizer->names);
    g_free(symbolizer->download_directory);
    g_free(symbolizer->debug_directory);
    g_free(symbolizer->program.path);
    g_free(symbolizer);
}

void symbolizer_on_progress(struct symbolizer *symbolizer, void (*on_progress)(void *data),
                            void *data)
{
    symbolizer->on_progress = on_progress;
    symbolizer->progress_data = data;
}

void symbolizer_gather(struct symbolizer *symbolizer)
{
    symbolizer->gathers = true;
}

void symbolizer_hurry(struct symbolizer *symbolizer)
{
    workers_hurry(symbolizer->workers);
}

void symbolizer_cpu_time(const struct symbolizer *symbolizer, uint64_t *total_ns,
                         uint64_t *first_read_ns)
{
    *total_ns = symbolizer->counters[COUNT_WORKER_NS];
    *first_read_ns = symbolizer->counters[COUNT_FIRST_READ_NS];
}

uint64_t symbolizer_names_revision(const struct symbolizer *symbolizer)
{
    return symbolizer->last_serial + name_cache_freed_chains(symbolizer->names);
}

bool symbolizer_counter(const struct symbolizer *symbolizer, size_t index,
                        struct symbolizer_counter *out)
{
    if (index >= SYMBOLS_COUNTER_COUNT)
        return false;
    *out = (struct symbolizer_counter){counter_names[index], symbolizer->counters[index]};
    return true;
}
