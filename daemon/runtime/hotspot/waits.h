/* What Java threads wait for. */
#pragma once

#include "runtime/common/waits.h"
#include "runtime/hotspot/jvm.h"

extern const struct runtime_waits hotspot_waits;

/* What BPF needs to find a thread's lock. */
struct hotspot_locks hotspot_describe_locks(const struct jvm *jvm);
