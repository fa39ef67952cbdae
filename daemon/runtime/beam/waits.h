/* What Erlang's VM waits for. */
#pragma once

#include "runtime/common/waits.h"

extern const struct runtime_waits beam_waits;
