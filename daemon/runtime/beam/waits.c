/* An Erlang process that waits takes no thread. A thread that waits is a scheduler without work, or
 * is held up in C. A stripped VM exports these names. */
#include "runtime/beam/waits.h"

#include <stddef.h>

static const struct wait_rule rules[] = {
    {"erts_proc_lock_failed", WAIT_STALLED, REASON_LOCK, "process lock", LOCK_BY_KIND},
    {"ethr_rwmutex_r*lock", WAIT_STALLED, REASON_LOCK, "rwlock", LOCK_BY_CALLER},
    {"erts_thr_progress_block", WAIT_STALLED},
    {"erts_call_dirty_*", WAIT_IN_WORK},
    {"beam_jit_call_?if*", WAIT_IN_WORK},
    {"erts_schedule", WAIT_FOR_WORK},
    {NULL},
};

const struct runtime_waits beam_waits = {FRAME_ERLANG, rules};
