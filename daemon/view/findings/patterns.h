/* Recognises locks and garbage collection by the names of frames. */
#pragma once

#include "profile/profile.h"
#include "view/common/stack_text.h"

/* The function that is acquiring a lock in this stack, or NULL. */
const char *patterns_lock_taker(const struct stack_text *stack);

/* The share of the weight whose stack collects garbage. */
double patterns_gc_share(const struct profile *profile);
