/* How `pilotlight run` starts Node.js. */
#pragma once

#include "runtime/common/command.h"

extern const struct runtime_commands v8_commands;
