/* Remembers the frames of recent stacks, so that one which comes again is not named again. It holds
 * pointers to frames, not copies, so forget everything before any of those frames is freed. */
#pragma once

#include "collect/stacks/resolver.h"

struct repeats;

struct repeats *repeats_new(void);
void repeats_free(struct repeats *repeats);
void repeats_forget(struct repeats *repeats);

/* `key` is a hash of all that the frames depend on. On a hit, sets the frames and the quality of
 * `stack`, whose time must be set. They are valid until the next change. */
bool repeats_find(const struct repeats *repeats, uint64_t key, struct resolved_stack *stack);

/* Does nothing for a stack whose names may differ the next time. */
void repeats_add(struct repeats *repeats, uint64_t key, const struct resolved_stack *stack);
