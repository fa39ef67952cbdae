/* The set of sampled blocks that have not been freed. It has no lock: a block is added and removed
 * by whoever owns it, and slots are claimed atomically.
 *
 * Every free asks whether its block is here, so a byte for each bucket says how full that is. Those
 * bytes stay in the cache, and the buckets are touched only for sampled blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BLOCK_BUCKET_BITS = 13,
    BLOCK_BUCKET_SLOTS = 16
};

static uint8_t block_counts[1 << BLOCK_BUCKET_BITS];
static void *block_buckets[1 << BLOCK_BUCKET_BITS][BLOCK_BUCKET_SLOTS];

static inline size_t blocks_bucket_of(const void *block)
{
    return (uintptr_t)block * 0x9e3779b97f4a7c15U >> (64 - BLOCK_BUCKET_BITS);
}

static inline bool blocks_may_have(const void *block)
{
    return __atomic_load_n(&block_counts[blocks_bucket_of(block)], __ATOMIC_RELAXED);
}

static inline bool blocks_replace(size_t bucket, void *old, void *new)
{
    for (void **slot = block_buckets[bucket]; slot < block_buckets[bucket] + BLOCK_BUCKET_SLOTS;
         slot++) {
        void *expected = old;

        if (__atomic_load_n(slot, __ATOMIC_RELAXED) == old &&
            __atomic_compare_exchange_n(slot, &expected, new, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* Returns false if its bucket is full. */
static inline bool blocks_add(void *block)
{
    size_t bucket = blocks_bucket_of(block);

    if (!blocks_replace(bucket, NULL, block))
        return false;
    __atomic_fetch_add(&block_counts[bucket], 1, __ATOMIC_RELAXED);
    return true;
}

/* Makes blocks_may_have() true of it for good. */
static inline void blocks_flag(const void *block)
{
    __atomic_fetch_add(&block_counts[blocks_bucket_of(block)], 1, __ATOMIC_RELAXED);
}

/* Returns whether it was there. */
static inline bool blocks_remove(void *block)
{
    size_t bucket = blocks_bucket_of(block);

    if (!block || !blocks_replace(bucket, block, NULL))
        return false;
    __atomic_fetch_sub(&block_counts[bucket], 1, __ATOMIC_RELAXED);
    return true;
}
