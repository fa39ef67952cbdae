/* One download, in the child. libdebuginfod is loaded only here, since it brings a second libcurl
 * and TLS library that no other role should pay for. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <glib.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "symbols/downloads.h"

#define MAX_SECONDS "600"

struct cached_file {
    char *path;
    struct stat status;
};

static void cached_file_clear(void *file)
{
    g_free(((struct cached_file *)file)->path);
}

static int compare_newest_first(const void *left, const void *right)
{
    const time_t a = ((const struct cached_file *)left)->status.st_ctime;
    const time_t b = ((const struct cached_file *)right)->status.st_ctime;

    return (a < b) - (a > b);
}

/* The cache holds BUILD_ID/debuginfo. Anything beside that is what a killed download left. */
static void list_files(const char *build_id, GArray *files)
{
    g_autoptr(GDir) directory = g_dir_open(build_id, 0, NULL);

    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        struct cached_file file = {g_build_filename(build_id, name, NULL)};

        if (!strcmp(name, "debuginfo") && lstat(file.path, &file.status) == 0) {
            g_array_append_val(files, file);
            continue;
        }
        if (g_str_has_prefix(name, "debuginfo."))
            unlink(file.path);
        g_free(file.path);
    }
}

static void prune_cache(int64_t max_bytes)
{
    g_autoptr(GDir) cache = g_dir_open(".", 0, NULL);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct cached_file));
    int64_t kept_bytes = 0;

    g_array_set_clear_func(files, cached_file_clear);
    for (const char *name; cache && (name = g_dir_read_name(cache));)
        list_files(name, files);
    g_array_sort(files, compare_newest_first);
    for (guint i = 0; i < files->len; i++) {
        const struct cached_file *file = &g_array_index(files, struct cached_file, i);

        kept_bytes += file->status.st_size;
        if (kept_bytes > max_bytes)
            unlink(file->path);
    }
}

int download_debug_file(const char *build_id, struct error *error)
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return error_set(error, -ELIBACC, "%s; install libdebuginfod1", dlerror());

    typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    typeof(debuginfod_find_debuginfo) *find = dlsym(library, "debuginfod_find_debuginfo");

    g_setenv("DEBUGINFOD_CACHE_PATH", "/proc/self/cwd", TRUE);
    g_setenv("DEBUGINFOD_MAXTIME", MAX_SECONDS, TRUE);

    /* What is kept may be as large as the one file to come: half of the cache each. */
    prune_cache(g_ascii_strtoll(g_getenv("DEBUGINFOD_MAXSIZE") ?: "0", NULL, 10));

    debuginfod_client *client = begin && find ? begin() : NULL;
    AUTO_FD fd = client ? find(client, (const unsigned char *)build_id, 0, NULL) : -ENOMEM;

    if (fd < 0)
        return error_set(error, fd, "cannot fetch the debug file of build %s from debuginfod: %s",
                         build_id, strerror(-fd));
    return 0;
}
