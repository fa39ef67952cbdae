/* The table of the runtimes whose frames can be named. */
#pragma once

#include "runtime/common/runtime.h"

/* Returns NULL once `index` is past the last row. */
const struct runtime *runtime_at(size_t index);
