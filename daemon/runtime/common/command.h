/* What a runtime provides if `pilotlight run` may have to change the command that starts it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A command that is about to start. */
struct runtime_command {
    const char *program;
    GStrvBuilder *argv;        /* holds the program; the user's arguments are added last */
    GStrvBuilder *environment; /* NAME=VALUE, to add to ours */

    /* Drops a child to the user that the command will run as. */
    GSpawnChildSetupFunc become_user;
    void *user;
};

struct runtime_commands {
    /* The program that runs `path`, if that is a script of this runtime's; or NULL. */
    const char *(*interpreter_of)(const char *path);

    /* If the command starts this runtime, and the collector cannot read its frames from memory or
     * `is_disabled` says that it will not, has it write a perf map and returns true. */
    bool (*ask_for_perf_map)(const struct runtime_command *command, bool is_disabled);
};

/* Whether the program has that name, in any directory. */
bool runtime_command_is(const struct runtime_command *command, const char *name);

/* Puts options before those that a variable already has, so that the user's own win. */
void runtime_command_prepend(const struct runtime_command *command, const char *variable,
                             const char *options);
