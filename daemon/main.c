/* Finds the command that the first argument names, and runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "cli/commands.h"

int main(int argc, char **argv)
{
    if (getenv("PILOTLIGHT_DEBUG"))
        log_set_level(LOG_LEVEL_DEBUG);
    if (argc < 2) {
        log_error("name a command; `pilotlight help` lists them");
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("pilotlight " PILOTLIGHT_VERSION);
        return EXIT_SUCCESS;
    }

    bool wants_help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
    const struct command *command = wants_help ? &help_command : command_find(argv[1]);

    if (!command) {
        log_error("\"%s\" is not a command; `pilotlight help` lists them", argv[1]);
        return EXIT_USAGE;
    }
    return command_run(command, argc - 1, argv + 1);
}
