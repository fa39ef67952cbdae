/* The commands. Each is one file that defines a `struct command`, and one row in commands.c. */
#pragma once

#include "cli/options.h"

enum {
    EXIT_USAGE = 2
};

struct command {
    const char *name;
    const char *summary; /* NULL hides a command that only pilotlight itself runs */
    struct option_syntax syntax;
    size_t settings_size;
    /* Gets its parsed settings, and returns the exit status. */
    int (*run)(void *settings, struct arguments *arguments);
};

/* Ends in NULL. */
extern const struct command *const commands[];

const struct command *command_find(const char *name);

/* `argv` starts at the command's name. Returns the exit status. */
int command_run(const struct command *command, int argc, char **argv);

/* Prints the list of commands. */
extern const struct command help_command;
extern const struct command perf_map_command;

/* The symbolizer's helper processes. */
extern const struct command reader_command;
extern const struct command downloader_command;
extern const struct command convert_command;
