/* Reads a process's size from /proc, and its limit from its cgroup. Neither takes a lock that the
 * process can hold. */
#pragma once

#include <sys/types.h>

#include "store/series/records.h"

/* Sets the resident figures and swap. Returns false for a process that has no memory or is being
 * killed, whose pages the kernel may be taking away. */
bool sizes_read_resident(pid_t pid, struct store_memory *memory);

/* Sets MEMORY_LIMIT and, from the resident figures, MEMORY_OTHERS. */
void sizes_read_limit(pid_t pid, struct store_memory *memory);
