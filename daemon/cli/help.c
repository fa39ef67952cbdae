/* `pilotlight help`: the list of commands, or a document made from the option tables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/manuals.h"

static const struct {
    const char *name;
    void (*print)(void);
} documents[] = {
    {"man", manuals_print_man_page},
    {"bash", manuals_print_bash_completion},
    {"config", manuals_print_config_file},
};

static void list_commands(void)
{
    puts("Usage: pilotlight COMMAND [OPTION...]\nAn always-on profiler for Linux.\n");
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->summary)
            printf("  %-13s%s\n", (*command)->name, (*command)->summary);
    }
    puts("\n`pilotlight COMMAND --help` lists a command's options.");
}

static int run_help(void *settings, struct arguments *arguments)
{
    char *topic = arguments->operands[0];
    char flag[] = "--help";

    if (!topic) {
        list_commands();
        return EXIT_SUCCESS;
    }
    if (command_find(topic))
        return command_run(command_find(topic), 2, (char *[]){topic, flag, NULL});
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++) {
        if (!strcmp(topic, documents[i].name)) {
            documents[i].print();
            return EXIT_SUCCESS;
        }
    }
    log_error("\"%s\" is not a command, man, bash or config", topic);
    return EXIT_USAGE;
}

const struct command help_command = {
    .name = "help",
    .summary = "List the commands, or print the man page, completions or a config file",
    .syntax = {.operands = "[COMMAND|man|bash|config]"},
    .run = run_help,
};
