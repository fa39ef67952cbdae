/* CRuby 3.1 to 4.0, stripped or not. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime ruby_runtime;
