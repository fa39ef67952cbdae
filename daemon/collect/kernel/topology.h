/* Which CPUs are online, and where they sit. `root` is /sys/devices/system/cpu, but in tests. */
#pragma once

#include <glib.h>

#include "store/series/records.h"

#define TOPOLOGY_ROOT "/sys/devices/system/cpu"

/* Returns the online CPUs, as uint32_t in rising order; or NULL if the list cannot be read. */
GArray *topology_online(const char *root);

/* What sysfs does not say is guessed: a core of its own, in package 0 and node 0. */
struct store_cpu topology_locate(const char *root, uint32_t cpu);
