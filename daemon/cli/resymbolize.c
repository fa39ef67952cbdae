/* `pilotlight resymbolize`: names stored frames from debug files that were installed since. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cli/commands.h"
#include "store/read/rename.h"
#include "symbols/late_names.h"

struct resymbolize_settings {
    const char *db;
    const char *debug_directory;
    const char *debuginfod_urls;
};

static const struct option_spec resymbolize_options[] = {
    {"db", "FILE", "The store; its daemon may be running", OPTION_TEXT,
     offsetof(struct resymbolize_settings, db), "/var/lib/pilotlight/profiles.db"},
    {"debug-dir", "DIR", "Look for debug files here too", OPTION_TEXT,
     offsetof(struct resymbolize_settings, debug_directory)},
    {"debuginfod", "URLS", "Download debug files from these servers, separated by spaces",
     OPTION_TEXT, offsetof(struct resymbolize_settings, debuginfod_urls)},
    {0},
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event, sd_event_unref)

static size_t count_same_file(const struct frame *const *frames, size_t count)
{
    size_t same = 1;

    while (same < count && !strcmp(frames[same]->build_id, frames[0]->build_id) &&
           !strcmp(frames[same]->module, frames[0]->module))
        same++;
    return same;
}

static void report_file(const struct frame *frame, struct frame *const *named, size_t count)
{
    g_autofree char *module = log_printable(frame->module);
    g_autofree char *build_id = log_printable(frame->build_id[0] ? frame->build_id : "none");
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += named[i] != NULL;
    printf("%zu of %zu named in %s (build ID %s)\n", found, count, module, build_id);
}

static int name_frames(const struct resymbolize_settings *settings, const GPtrArray *unnamed,
                       GPtrArray *named, struct error *error)
{
    const struct frame *const *frames = (const struct frame *const *)unnamed->pdata;
    g_autofree char *cache = g_strconcat(settings->db, ".debuginfod", NULL);
    struct stat owner = {0};
    g_autoptr(sd_event) event = NULL;
    struct symbolizer *symbolizer = NULL;
    int result = sd_event_new(&event);

    if (result < 0)
        return error_set(error, result, "cannot make an event loop: %s", strerror(-result));
    /* Download as the cache's owner, so that the daemon can still write to it afterwards. */
    stat(cache, &owner);
    result = symbolizer_new(event,
                            &(struct symbolizer_options){NULL, owner.st_uid, owner.st_gid,
                                                         settings->debug_directory,
                                                         settings->debuginfod_urls, cache},
                            &symbolizer, error);
    for (size_t first = 0, count; result == 0 && first < unnamed->len; first += count) {
        struct frame **results = (struct frame **)named->pdata + first;

        count = count_same_file(frames + first, unnamed->len - first);
        result = late_names_find(event, symbolizer, frames + first, count, results);
        if (result < 0)
            error_format(error, "cannot wait for the file reader: %s", strerror(-result));
        else
            report_file(frames[first], results, count);
    }
    symbolizer_free(symbolizer);
    return result;
}

static int resymbolize(const struct resymbolize_settings *settings, struct error *error)
{
    g_autoptr(GPtrArray) unnamed = NULL;
    g_autoptr(GPtrArray) named = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) renamings = g_array_new(FALSE, FALSE, sizeof(struct store_renaming));

    if (settings->debug_directory && !g_file_test(settings->debug_directory, G_FILE_TEST_IS_DIR))
        return error_set(error, -ENOTDIR,
                         "%s is not a directory; --debug-dir names the one that "
                         "holds .build-id",
                         settings->debug_directory);

    int result = store_list_unnamed(settings->db, &unnamed, error);

    if (result < 0)
        return result;
    g_ptr_array_set_size(named, (int)unnamed->len);
    result = name_frames(settings, unnamed, named, error);
    for (guint i = 0; i < unnamed->len; i++) {
        const struct frame *frame = unnamed->pdata[i];
        const struct store_renaming renaming = {frame->identity, named->pdata[i]};

        if (renaming.named)
            g_array_append_val(renamings, renaming);
    }
    if (result == 0 && renamings->len > 0)
        result = store_rename_frames(settings->db, (void *)renamings->data, renamings->len, error);
    if (result == 0)
        printf("%u of %u frames named\n", renamings->len, unnamed->len);
    return result;
}

static int run_resymbolize(void *settings, struct arguments *arguments)
{
    struct error error;

    if (resymbolize(settings, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}

const struct command resymbolize_command = {
    .name = "resymbolize",
    .summary = "Name stored frames from debug files that were installed since",
    .syntax = {.groups = (const struct option_group[]){{NULL, resymbolize_options}, {0}}},
    .settings_size = sizeof(struct resymbolize_settings),
    .run = run_resymbolize,
};
