/* The event loop and libuv's pool are idle by the common rules. These are the waits that are not.
 * Node.js exports the names, so a stripped build has them. */
#include "runtime/v8/waits.h"

#include <stddef.h>

static const struct wait_rule rules[] = {
    {"v8::internal::Heap::CollectGarbage", WAIT_STALLED, REASON_GC},
    {"v8::internal::Heap::PerformGarbageCollection", WAIT_STALLED, REASON_GC},
    {"v8::internal::*Safepoint*::Wait*", WAIT_STALLED, REASON_GC},
    {"v8::internal::CollectionBarrier::*", WAIT_STALLED, REASON_GC},
    {"node::SyncProcessRunner::*", WAIT_STALLED, REASON_CHILD},
    {"node::fs::*", WAIT_IN_WORK},
    {NULL},
};

const struct runtime_waits v8_waits = {FRAME_JAVASCRIPT, rules};
