/* `pilotlight mcp`: the views as tools for an assistant, over standard input and output. */
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/query_backend.h"
#include "mcp/protocol.h"

struct mcp_settings {
    struct query_backend_flags backend;
    uint64_t max_answer_bytes;
};

/* Connects for each call, since a daemon may start, or move, while an assistant runs. */
static int fetch(void *flags, const char *view, struct selection *selection, GBytes **answer,
                 char quality[VIEW_QUALITY_SIZE], struct error *error)
{
    g_autoptr(QueryBackend) backend = NULL;

    return query_backend_open(flags, &backend, error)
               ?: query_backend_fetch(backend, view, selection, answer, quality, error);
}

static int run_mcp(void *data, struct arguments *arguments)
{
    struct mcp_settings *settings = data;
    g_autoptr(QueryBackend) backend = NULL;
    struct error error;
    int result = query_backend_open(&settings->backend, &backend, &error);

    if (result == -EINVAL || (result < 0 && settings->backend.db)) {
        log_error("%s", error.message);
        return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    }

    json_auto_t *tools = mcp_tools_new(backend && query_backend_is_fleet(backend));

    if (isatty(STDIN_FILENO))
        log_info("this command is for an assistant's MCP client to start; Ctrl-D ends it");
    return mcp_serve(stdin, stdout, tools,
                     &(struct mcp_source){fetch, &settings->backend, settings->max_answer_bytes}) <
           0;
}

#define FIELD(name) offsetof(struct mcp_settings, name)

static const struct option_spec mcp_options[] = {
    {"max-answer", "SIZE", "Cut a longer answer, and say so", OPTION_SIZE, FIELD(max_answer_bytes),
     "32KiB", .min = 1 << 10},
    {0},
};

const struct command mcp_command = {
    .name = "mcp",
    .summary =
        "Offer `why` and the views to an assistant, read-only, over standard input and output",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, mcp_options},
            {"Source:", query_backend_options, FIELD(backend)},
            {0},
        },
    .settings_size = sizeof(struct mcp_settings),
    .run = run_mcp,
};
