/* Keeps long-lived copies of frames that are otherwise valid only during a call. */
#pragma once

#include <stdint.h>

#include <stdbool.h>

#include "profile/frame.h"

struct frame_pool;

struct frame_pool *frame_pool_new(void);
void frame_pool_free(struct frame_pool *pool);

/* Returns the pool's copy of a finished frame, and notes its use. `stamp` is any number that never
 * decreases. */
const struct frame *frame_pool_keep(struct frame_pool *pool, const struct frame *frame,
                                    uint64_t stamp);

/* The same for `frame` with another category. */
const struct frame *frame_pool_recategorize(struct frame_pool *pool, const struct frame *frame,
                                            enum frame_category category, uint64_t stamp);

/* If the pool is large, frees the frames that have had no use from `stamp` on. Returns whether
 * there were any. */
bool frame_pool_trim(struct frame_pool *pool, uint64_t stamp);
