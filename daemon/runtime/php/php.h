/* PHP 7.4 to 8.5, without thread safety: the CLI, php-fpm and Apache's module. */
#pragma once

#include "runtime/common/runtime.h"

extern const struct runtime php_runtime;
