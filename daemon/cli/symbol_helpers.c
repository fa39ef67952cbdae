/* The hidden commands under which the symbolizer runs its symbol workers and downloads. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/priority.h"
#include "cli/commands.h"
#include "symbols/downloads.h"
#include "symbols/protocol.h"
#include "symbols/worker/sandbox.h"
#include "symbols/worker/serve.h"

struct helper_settings {
    int64_t uid, gid;
};

static const struct option_spec helper_options[] = {
    {"uid", "N", "The user to become", OPTION_INTEGER, offsetof(struct helper_settings, uid),
     "65534", .min = 1, .max = UINT32_MAX - 1},
    {"gid", "N", "The group to become", OPTION_INTEGER, offsetof(struct helper_settings, gid),
     "65534", .min = 1, .max = UINT32_MAX - 1},
    {0},
};

static const struct option_group helper_groups[] = {{NULL, helper_options}, {0}};

static int run_worker(void *data, struct arguments *arguments)
{
    const struct helper_settings *settings = data;
    struct error error;

    if (child_drop_privileges("pilotlight-read", settings->uid, settings->gid, &error) < 0 ||
        sandbox_enter(&error) < 0) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    return worker_serve(PROTOCOL_SOCKET_FD) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_downloader(void *data, struct arguments *arguments)
{
    const struct helper_settings *settings = data;
    const char *cache = getenv("DEBUGINFOD_CACHE_PATH");
    struct error error;

    /* The user that we become may not be allowed through the directories above the cache. */
    if (arguments->operand_count != 1 || !cache || chdir(cache) < 0) {
        log_error("a download needs a build ID, and a directory in DEBUGINFOD_CACHE_PATH");
        return EXIT_USAGE;
    }
    priority_restore();

    int result = child_drop_privileges("pilotlight-get", settings->uid, settings->gid, &error);

    if (result == 0)
        result = download_debug_file(arguments->operands[0], &error);
    if (result < 0) {
        log_write(result == -ENOENT ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING, "%s", error.message);
        return EXIT_FAILURE;
    }
    return write(PROTOCOL_SOCKET_FD, "", 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command worker_command = {
    .name = WORKER_COMMAND,
    .syntax = {.groups = helper_groups},
    .settings_size = sizeof(struct helper_settings),
    .run = run_worker,
};

const struct command downloader_command = {
    .name = DOWNLOADER_COMMAND,
    .syntax = {.operands = "BUILD_ID", .groups = helper_groups},
    .settings_size = sizeof(struct helper_settings),
    .run = run_downloader,
};
