/* One download from the debuginfod servers, in the child: GET /buildid/BUILD_ID/debuginfo. */
#include <curl/curl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/downloads.h"

enum {
    MAX_SECONDS = 600,
    STALL_SECONDS = 90, /* a server may first have to unpack a package */
    MAX_REDIRECTS = 8,
    HTTP_NOT_FOUND = 404
};

struct transfer {
    FILE *file;
    int64_t room_bytes;
};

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

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;

    transfer->room_bytes -= (int64_t)count;
    return transfer->room_bytes < 0 ? 0 : fwrite(data, size, count, transfer->file);
}

/* Returns -ENOENT if the server does not have the file. */
static int fetch(const char *url, const char *path, int64_t max_bytes, struct error *error)
{
    struct transfer transfer = {fopen(path, "we"), max_bytes};
    long status = 0;

    if (!transfer.file)
        return error_set(error, -EIO, "cannot write to the cache: %m");

    CURL *curl = curl_easy_init();

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "pilotlight/" PILOTLIGHT_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)MAX_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)max_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);

    const CURLcode code = curl_easy_perform(curl);

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (fclose(transfer.file) != 0)
        return error_set(error, -EIO, "cannot write to the cache: %m");
    if (status == HTTP_NOT_FOUND || code == CURLE_FILE_COULDNT_READ_FILE)
        return error_set(error, -ENOENT, "no server has it");
    if (code == CURLE_FILESIZE_EXCEEDED || transfer.room_bytes < 0)
        return error_set(error, -EFBIG, "it is over the limit of %" G_GINT64_FORMAT " bytes",
                         max_bytes);
    if (code == CURLE_HTTP_RETURNED_ERROR)
        return error_set(error, -EIO, "status %ld", status);
    return code == CURLE_OK ? 0 : error_set(error, -EIO, "%s", curl_easy_strerror(code));
}

/* Asks each server in turn. One's failure says more than another's "not found". */
static int fetch_from_any(const char *build_id, const char *path, int64_t max_bytes,
                          struct error *error)
{
    g_auto(GStrv) servers = g_strsplit(g_getenv("DEBUGINFOD_URLS") ?: "", " ", 0);
    int result = error_set(error, -ENOENT, "no server has it");

    for (char **server = servers; *server && result < 0; server++) {
        if (!**server)
            continue;

        const char *slash = g_str_has_suffix(*server, "/") ? "" : "/";
        g_autofree char *url =
            g_strdup_printf("%s%sbuildid/%s/debuginfo", *server, slash, build_id);
        const int outcome = fetch(url, path, max_bytes, result == -ENOENT ? error : NULL);

        if (outcome == 0 || result == -ENOENT)
            result = outcome;
    }
    return result;
}

int download_debug_file(const char *build_id, struct error *error)
{
    const int64_t max_bytes = g_ascii_strtoll(g_getenv("DEBUGINFOD_MAXSIZE") ?: "0", NULL, 10);
    g_autofree char *path = g_build_filename(build_id, "debuginfo", NULL);
    g_autofree char *partial = g_strdup_printf("%s.%d", path, getpid());
    struct stat status;

    /* Make room first. The cached files and the new one may each take half of the limit. */
    prune_cache(max_bytes);
    if (stat(path, &status) == 0 && status.st_size > 0)
        return 0;
    mkdir(build_id, 0755);

    int result = fetch_from_any(build_id, partial, max_bytes, error);

    if (result == 0 && rename(partial, path) < 0)
        result = error_set(error, -EIO, "cannot write to the cache: %m");
    if (result == 0)
        return 0;
    unlink(partial);
    rmdir(build_id);
    return error_set(error, result, "cannot fetch the debug file of build %s from debuginfod: %s",
                     build_id, error->message);
}
