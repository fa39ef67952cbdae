/* How `pilotlight run` starts Node.js. */
#pragma once

#include "runtime/common/command.h"

extern const struct runtime_commands v8_commands;

/* Whether the program is a script for that interpreter, as npm is with `#!/usr/bin/env node`. */
bool v8_command_is_script_of(const struct runtime_command *command, const char *interpreter);
