/* What Node.js waits for. */
#pragma once

#include "runtime/common/waits.h"

extern const struct runtime_waits v8_waits;
