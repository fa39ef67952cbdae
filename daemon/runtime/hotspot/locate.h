/* Opens the JVM in a process without a collector, for a command that wants only that one. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* Blocks while a symbol worker looks up libjvm.so's symbols. `memory` is that of `pid`. */
int jvm_locate(pid_t pid, const struct process_memory *memory, struct jvm *out,
               struct error *error);
