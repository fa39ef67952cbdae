/* Confines a reader to computing on the descriptors that it is handed. */
#pragma once

#include "base/error.h"

/* Caps memory and installs the seccomp filter. Drop privileges first. */
int sandbox_enter(struct error *error);
