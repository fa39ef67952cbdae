/* HotSpot's allocation probe. */
#pragma once

#include "runtime/common/allocations.h"

extern const struct runtime_allocations hotspot_allocations;
