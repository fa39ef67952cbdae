/* The names of .NET's threads, of which the kernel keeps only 15 bytes. */
#pragma once

#include "runtime/coreclr/layout.h"

/* Fits struct runtime. It returns NULL for a name that the kernel has whole. */
const char *coreclr_thread_name(void *state, pid_t namespace_tid);
