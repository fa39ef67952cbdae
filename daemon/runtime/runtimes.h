/* The table of the runtimes whose frames can be named. */
#pragma once

#include "runtime/common/runtime.h"

/* The rows' names, for --help. A test compares it with the table. */
#define RUNTIME_NAMES "jvm, node, python, deno, bun, php, ruby, perl, erlang, dotnet"

/* Returns NULL once `index` is past the last row. */
const struct runtime *runtime_at(size_t index);

/* All rows' markers in one list, which ends with NULL and is never freed. */
const char *const *runtime_markers(void);

/* Returns NULL if no row has that ID. */
const struct runtime *runtime_by_id(uint64_t id);
