/* The table of commands, in the order that help lists them. */
#include "cli/commands.h"

#include <string.h>

const struct command *const commands[] = {
    // clang-format off
    &daemon_command,
    &serve_command,
    &run_command,
    &record_command,
    &why_command,
    &query_command,
    &top_command,
    &mcp_command,
    &convert_command,
    &compare_command,
    &roll_up_command,
    &perf_map_command,
    &resymbolize_command,
    &url_command,
    &doctor_command,
    &help_command,
    &server_command,
    &worker_command,
    &downloader_command,
    NULL,
    // clang-format on
};

const struct command *command_find(const char *name)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
    }
    return NULL;
}

int command_run(const struct command *command, int argc, char **argv)
{
    g_autofree void *settings = g_malloc0(command->settings_size);
    g_auto(Arguments) arguments =
        options_parse(&command->syntax, command->summary, argc, argv, settings);

    return command->run(settings, &arguments);
}
