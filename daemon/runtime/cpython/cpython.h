/* CPython, as a row of the table of runtimes. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime cpython_runtime;
