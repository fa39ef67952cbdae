/* Perl 5.32 to 5.44, with threads or without. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime perl_runtime;
