/* HotSpot's row in the table of runtimes. */
#pragma once

#include "runtime/hotspot/jvm.h"

extern const struct runtime hotspot_runtime;

/* The JVM in what the row's `attach` made, or NULL for NULL. */
const struct jvm *hotspot_jvm(const void *state);
