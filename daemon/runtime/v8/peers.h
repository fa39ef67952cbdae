/* Deno and Bun, as rows of the table of runtimes. Neither describes its engine's layout, so they
 * have no walker: a row recognizes the program, and says where its names come from. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime deno_runtime;
extern const struct runtime bun_runtime;
