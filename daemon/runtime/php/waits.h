/* What PHP waits for. */
#pragma once

#include "runtime/common/waits.h"

extern const struct runtime_waits php_waits;
