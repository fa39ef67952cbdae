/* The commands. Each is one file that defines a `struct command`, and one row in commands.c. */
#pragma once

#include "config/options.h"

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

extern const struct command daemon_command;
extern const struct command serve_command;
extern const struct command run_command;
extern const struct command record_command;
extern const struct command why_command;
extern const struct command query_command;
extern const struct command top_command;
extern const struct command mcp_command;
extern const struct command convert_command;
extern const struct command compare_command;
extern const struct command roll_up_command;
extern const struct command perf_map_command;
extern const struct command resymbolize_command;
extern const struct command url_command;
extern const struct command doctor_command;
extern const struct command help_command;
extern const struct command server_command;
extern const struct command worker_command;
extern const struct command downloader_command;
