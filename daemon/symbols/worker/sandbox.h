/* Confines a symbol worker, so that it can only read the descriptors that it is handed, and
 * reply. */
#pragma once

#include "base/error.h"

/* Caps memory and installs the seccomp filter. Drop privileges first. */
int sandbox_enter(struct error *error);
