/* .NET 8 to 10. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime coreclr_runtime;
