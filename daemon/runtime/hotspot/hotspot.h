/* HotSpot's row in the table of runtimes. */
#pragma once

#include "runtime/hotspot/jvm.h"

extern const struct runtime hotspot_runtime;

/* The JVM in the state that hotspot_runtime's `attach` made. */
const struct jvm *hotspot_jvm(const void *state);

/* The address of a JavaThread, or 0. */
uint64_t hotspot_thread(void *state, pid_t namespace_tid);
