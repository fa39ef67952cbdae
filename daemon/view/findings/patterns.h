/* Recognises locks, garbage collection and servers by the names of frames. */
#pragma once

#include "profile/profile.h"
#include "view/common/stack_text.h"

/* The function that is acquiring a lock in this stack, or NULL. */
const char *patterns_lock_taker(const struct stack_text *stack);

/* Whether the stack leaves a Java monitor from compiled code, which records no inlined methods
 * there. */
bool patterns_hides_inlining(const struct stack_text *stack);

/* For each stack, by id: whether it collects garbage, talks over the network, or takes a client's
 * request. For g_free(). */
bool *patterns_collecting_stacks(const struct profile *profile);
bool *patterns_serving_stacks(const struct profile *profile);
bool *patterns_handling_stacks(const struct profile *profile);
