/* Describes for the walker where a virtual thread keeps its frames on the heap. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define CHUNKS_BARRIER_SYMBOL "_ZN12StubRoutines19_cont_returnBarrierE"
#define CHUNKS_ENTRY_SYMBOL "_ZN17ContinuationEntry10_return_pcE"

/* All zeros before JDK 21, and for a libjvm.so without a symbol table. */
struct hotspot_chunks chunks_describe(const struct jvm *jvm, const struct runtime_target *target);
