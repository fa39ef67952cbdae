/* Erlang's VM with its JIT, from OTP 25, and so Elixir. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime beam_runtime;
