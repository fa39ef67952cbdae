/* What Ruby waits for. */
#pragma once

#include "runtime/common/waits.h"

extern const struct runtime_waits ruby_waits;
