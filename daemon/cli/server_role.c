/* The hidden command that runs the HTTP server's process. It gets the daemon's flags, reads the
 * secrets that they name while it is still root, and gives up every privilege before it reads from
 * the network. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/account.h"
#include "base/log.h"
#include "base/priority.h"
#include "cli/commands.h"
#include "http/server.h"
#include "service/server_fds.h"
#include "service/settings.h"

static int drop_privileges(const char *user, struct error *error)
{
    struct account account;
    pid_t collector = getppid();
    int result = account_find(user, &account, error) ?: account_become(&account, error);

    if (!result && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != collector))
        return error_set(error, -ESRCH, "the collector has gone");
    return result;
}

static int serve(const struct daemon_settings *settings, struct error *error)
{
    struct tokens tokens = {0};
    g_autofree char *tls_cert = NULL;
    g_autofree char *tls_key = NULL;
    struct http_server *server = NULL;
    g_autoptr(Pusher) pusher = NULL;
    sigset_t endings;
    int result = (settings->http.no_auth ? 0 : tokens_load_or_create(settings->token_file, &tokens, error))
                     ?: http_settings_read_tls(&settings->http, &tls_cert, &tls_key, error)
                     ?: pusher_new(&settings->push, &pusher, error)
                     ?: drop_privileges(settings->user, error);

    if (result)
        return result;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    server_fds_teach_sqlite();

    const struct http_options options = {
        .listen_fd = SERVER_FD_LISTEN,
        .control_fd = SERVER_FD_CONTROL,
        .db_path = SERVER_DB_PATH,
        .tokens = &tokens,
        .settings = &settings->http,
        .tls_cert = tls_cert,
        .tls_key = tls_key,
        .push_status = pusher_status,
        .push_context = pusher,
    };
    result = http_server_start(&options, &server, error);
    if (result)
        return result;
    pusher_start(pusher, SERVER_DB_PATH, SERVER_STATE_PATH);
    /* The collector waits for this line before it says that the daemon is ready. */
    puts("ready");
    fflush(stdout);
    TEMP_FAILURE_RETRY(sigwaitinfo(&endings, NULL));
    http_server_stop(server);
    return 0;
}

static int run_server(void *settings, struct arguments *arguments)
{
    struct error error;

    /* A terminal sends these to the whole group, and the collector decides what follows. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    priority_restore();
    prctl(PR_SET_NAME, "pilotlight-http");
    ((struct daemon_settings *)settings)->config = SERVER_CONFIG_PATH;
    if (settings_complete(settings, arguments, &error) || serve(settings, &error)) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

const struct command server_command = {
    .name = SERVER_COMMAND,
    .syntax = {.groups = settings_groups},
    .settings_size = sizeof(struct daemon_settings),
    .run = run_server,
};
