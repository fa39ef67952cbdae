/* Starts the command that `run` profiles. It is forked first, so that it inherits nothing of the
 * collector's, and held until it is being watched. */
#pragma once

#include "run/invoker.h"
#include "run/words.h"

enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127
};

/* What the child is called until its exec, so that this time can be left out. */
#define LAUNCH_HELD_NAME "[held]"

struct launch {
    pid_t pid;
    int socket; /* to the child, until it is released */
};

/* With `output_to_stderr`, the command leaves standard output to our data. */
int launch_hold(const struct command_words *words, const struct invoker *invoker,
                bool output_to_stderr, struct launch *launch, struct error *error);

/* Lets the command run. Fails, with the errno of its exec, if it cannot. */
int launch_release(struct launch *launch, const char *name, struct error *error);

/* Waits for the command, and returns the status that a shell would give. One that is still held
 * ends without having run. */
int launch_wait(struct launch *launch);
