/* Queues downloads, and runs one child at a time. A child reports success with one byte, and
 * exits. */
#include "symbols/downloads.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbols/counters.h"
#include "symbols/protocol.h"

enum {
    MAX_ASKED = 4096
};

struct downloads {
    struct downloads_options options;
    sd_event *event;
    char **environment;
    struct child child;
    GQueue waiting; /* of build IDs; the first is being fetched */
    GHashTable *asked;
    int64_t asked_since_ns;
};

static int on_socket(sd_event_source *source, int socket_fd, uint32_t events, void *data);

static void start_next(struct downloads *downloads)
{
    while (!downloads->child.socket && downloads->waiting.head) {
        const struct child_launch launch = {DOWNLOADER_COMMAND, downloads->waiting.head->data,
                                            downloads->environment, on_socket, downloads};
        const int result =
            child_start(downloads->event, downloads->options.program, &launch, &downloads->child);

        if (result < 0) {
            log_warning("cannot start a debuginfod download: %s", strerror(-result));
            g_free(g_queue_pop_head(&downloads->waiting));
        }
    }
}

static int on_socket(sd_event_source *source, int socket_fd, uint32_t events, void *data)
{
    struct downloads *downloads = data;
    g_autofree char *build_id = g_queue_pop_head(&downloads->waiting);
    char byte;

    downloads->options.counters[COUNT_DOWNLOADS] += recv(socket_fd, &byte, 1, MSG_DONTWAIT) == 1;
    child_end(&downloads->child);
    start_next(downloads);
    downloads->options.on_done(build_id, downloads->options.data);
    return 0;
}

static int make_directory(const struct downloads_options *options)
{
    if (mkdir(options->directory, 0755) < 0 && errno != EEXIST)
        return -1;

    AUTO_FD fd = open(options->directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return -1;
    return geteuid() == 0 ? fchown(fd, options->program->uid, options->program->gid) : 0;
}

/* Our own environment may hold secrets, so the child gets only the proxy and TLS settings. */
static char **make_environment(const struct downloads_options *options)
{
    static const char *const passed[] = {"http_proxy", "https_proxy",   "HTTPS_PROXY", "no_proxy",
                                         "NO_PROXY",   "SSL_CERT_FILE", "SSL_CERT_DIR"};
    char **environment = g_environ_setenv(NULL, "DEBUGINFOD_URLS", options->urls, TRUE);
    const uint64_t cache_bytes = options->max_bytes ?: DOWNLOADS_MAX_BYTES;
    g_autofree char *file_bytes = g_strdup_printf("%" G_GUINT64_FORMAT, cache_bytes / 2);

    environment = g_environ_setenv(environment, "DEBUGINFOD_MAXSIZE", file_bytes, TRUE);
    environment = g_environ_setenv(environment, "DEBUGINFOD_CACHE_PATH", options->directory, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++)
        if (g_getenv(passed[i]))
            environment = g_environ_setenv(environment, passed[i], g_getenv(passed[i]), TRUE);
    return environment;
}

int downloads_new(sd_event *event, const struct downloads_options *options, struct downloads **out,
                  struct error *error)
{
    if (make_directory(options) < 0)
        return error_set(error, -errno, "cannot make %s for debuginfod's files: %m",
                         options->directory);
    *out = g_new0(struct downloads, 1);
    (*out)->options = *options;
    (*out)->event = event;
    (*out)->environment = make_environment(options);
    (*out)->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return 0;
}

void downloads_free(struct downloads *downloads)
{
    child_end(&downloads->child);
    g_queue_clear_full(&downloads->waiting, g_free);
    g_hash_table_unref(downloads->asked);
    g_strfreev(downloads->environment);
    g_free(downloads);
}

void downloads_want(struct downloads *downloads, const char *build_id)
{
    const int64_t now_ns = clock_monotonic_ns();

    if (now_ns - downloads->asked_since_ns > NS_PER_HOUR && !downloads_busy(downloads)) {
        g_hash_table_remove_all(downloads->asked);
        downloads->asked_since_ns = now_ns;
    }
    if (!build_id[0] || g_hash_table_size(downloads->asked) == MAX_ASKED ||
        !g_hash_table_add(downloads->asked, g_strdup(build_id)))
        return;
    g_queue_push_tail(&downloads->waiting, g_strdup(build_id));
    start_next(downloads);
}

bool downloads_busy(const struct downloads *downloads)
{
    return downloads->waiting.head != NULL;
}
