/* What Python threads wait for. */
#pragma once

#include "runtime/common/waits.h"

extern const struct runtime_waits cpython_waits;
