/* What the kernel's part of a stack says about a wait or a wake-up. */
#pragma once

#include <stdbool.h>

#include "profile/kind.h"
#include "store/writer.h"

/* Drops the innermost frames that only lead from the scheduler to our hook. */
struct store_stack reasons_trim(struct store_stack stack);

/* Why a thread with this stack is blocked. */
enum wait_reason reasons_of_wait(struct store_stack stack, enum wait_state state, bool in_iowait);

/* Who made the wake-up that has this stack. For an interrupt, the frames of whatever it interrupted
 * are dropped from `stack`. */
enum store_waker_context reasons_of_wakeup(struct store_stack *stack);
