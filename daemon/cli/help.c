/* `pilotlight help`: the list of commands. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"

static int run_help(void *settings, struct arguments *arguments)
{
    puts("Usage: pilotlight COMMAND [OPTION...]\nAn always-on profiler for Linux.\n");
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->summary)
            printf("  %-13s%s\n", (*command)->name, (*command)->summary);
    }
    puts("\n`pilotlight COMMAND --help` lists a command's options.");
    return EXIT_SUCCESS;
}

const struct command help_command = {
    .name = "help",
    .summary = "List the commands",
    .run = run_help,
};
