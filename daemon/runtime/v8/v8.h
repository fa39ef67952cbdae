/* Node.js's V8, as a row of the table of runtimes. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime v8_runtime;
