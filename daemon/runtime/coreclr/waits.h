/* What .NET waits for. */
#pragma once

#include "runtime/common/waits.h"

extern const struct runtime_waits coreclr_waits;
