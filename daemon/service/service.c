/* Builds the daemon's parts in order, and takes them down in reverse. */
#include "service/service.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "collect/collector.h"
#include "collect/kernel/features.h"
#include "http/listen.h"
#include "http/token.h"
#include "service/supervisor.h"
#include "store/writer.h"
#include "symbols/symbolizer.h"

/* The part of --max-size that is kept from the store for downloaded debug files. */
static uint64_t download_bytes(const struct daemon_settings *settings)
{
    return settings->debuginfod_urls && *settings->debuginfod_urls ? settings->max_bytes / 2 : 0;
}

static int open_store(struct service *service, const struct daemon_settings *settings,
                      struct error *error)
{
    g_autofree char *directory = g_path_get_dirname(settings->db);
    const struct store_options options = {
        .path = settings->db,
        .bucket_ns = settings->bucket_ns,
        .retention_ns = settings->retention_ns,
        .max_bytes = settings->max_bytes - download_bytes(settings),
        .min_free_bytes = settings->min_free_bytes,
    };

    if (g_mkdir_with_parents(directory, 0755))
        return error_set(error, error_from_errno(), "cannot make %s: %m; choose another --db",
                         directory);
    return store_writer_open(&options, &service->writer, error);
}

static int open_port(struct service *service, const struct daemon_settings *settings,
                     struct error *error)
{
    struct tokens tokens;

    service->listen_fd = http_listen(settings->http.listen, settings->http.no_auth, error);
    if (service->listen_fd < 0)
        return service->listen_fd;

    int result =
        settings->http.no_auth ? 0 : tokens_load_or_create(settings->token_file, &tokens, error);
    if (result)
        return result;
    service->address = (struct address){
        .url =
            http_base_url(service->listen_fd, settings->http.tls_cert, settings->http.path_prefix),
        .token_path = settings->http.no_auth ? g_strdup("")
                                             : g_canonicalize_filename(settings->token_file, NULL),
    };
    service->login_link =
        http_login_link(service->address.url, settings->http.no_auth ? NULL : tokens.full);
    return 0;
}

static int open_symbolizer(struct service *service, const struct daemon_settings *settings,
                           const struct account *account, sd_event *event, struct error *error)
{
    g_autofree char *cache = g_strconcat(settings->db, ".debuginfod", NULL);
    const struct symbolizer_options options = {
        .uid = account->uid,
        .gid = account->gid,
        .debug_directory = settings->debug_directory,
        .debuginfod_urls = settings->debuginfod_urls,
        .debuginfod_cache = cache,
        .debuginfod_max_bytes = download_bytes(settings),
    };

    return symbolizer_new(event, &options, &service->symbolizer, error);
}

static int open_collector(struct service *service, const struct daemon_settings *settings,
                          sd_event *event, struct error *error)
{
    g_autofree pid_t *pids = g_new(pid_t, settings->pids->len);
    const struct collector_options options = {
        .hz = settings->hz,
        .bucket_ns = settings->bucket_ns,
        .cpu_budget_percent = settings->cpu_budget_percent,
        .alloc_budget_percent = settings->alloc_budget_percent,
        .alloc_sources = (char **)settings->alloc_sources->pdata,
        .disabled = settings->disabled,
        .unwind_copy = settings->unwind_copy,
        .allow_unsafe_kernel = settings->allow_unsafe_kernel,
        .pids = pids,
        .pid_count = settings->pids->len,
        .cgroups = (char **)settings->cgroups->pdata,
        .units = (char **)settings->units->pdata,
        .skip_cgroups = (char **)settings->skip_cgroups->pdata,
        .host_root = settings->host_root,
    };

    for (guint i = 0; i < settings->pids->len; i++)
        pids[i] = g_ascii_strtoll(settings->pids->pdata[i], NULL, 10);
    return collector_open(&options, event, service->writer, service->symbolizer,
                          &service->collector, error);
}

static int start_server(struct service *service, const struct service_configuration *configuration,
                        const struct account *account, sd_event *event, struct error *error)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, service->control_fds) ||
        service_answer_requests(service, event) < 0)
        return error_set(error, error_from_errno(), "cannot make the control socket: %m");

    const struct supervisor_options options = {
        .flags = configuration->arguments.argv + 1,
        .config_text = configuration->arguments.config_text ?: "",
        .db_path = service->db_path,
        .account = *account,
        .listen_fd = service->listen_fd,
        .control_fd = service->control_fds[1],
        .meter = collector_server_meter(service->collector),
        .persists = configuration->has_worked,
    };
    return supervisor_start(&options, event, &service->supervisor, error);
}

int service_start(struct service *service, const struct service_configuration *configuration,
                  sd_event *event, struct error *error)
{
    const struct daemon_settings *settings = &configuration->settings;
    struct account account;

    *service = (struct service){.listen_fd = -1, .control_fds = {-1, -1}, .db_path = settings->db};

    int result = features_check(error);
    result = result ?: account_find(settings->user, &account, error);
    result = result ?: open_store(service, settings, error);
    result = result ?: open_port(service, settings, error);
    result = result ?: open_symbolizer(service, settings, &account, event, error);
    result = result ?: open_collector(service, settings, event, error);
    result = result ?: start_server(service, configuration, &account, event, error);
    if (!result)
        address_publish(&service->address, settings->db,
                        !g_str_has_suffix(settings->http.listen, ":0"));
    return result;
}

void service_stop(struct service *service)
{
    if (service->supervisor)
        address_withdraw(&service->address, service->db_path);
    /* Closed first, so that the server's requests fail at once and do not hold up its exit. */
    sd_event_source_disable_unref(service->requests);
    fd_close(&service->control_fds[0]);
    if (service->collector)
        collector_close(service->collector);
    supervisor_stop(service->supervisor);
    if (service->symbolizer)
        symbolizer_free(service->symbolizer);
    if (service->writer)
        store_writer_close(service->writer);
    fd_close(&service->control_fds[1]);
    fd_close(&service->listen_fd);
    address_clear(&service->address);
    g_free(service->login_link);
}
