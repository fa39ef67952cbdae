/* A compact table of address ranges, built once and searched often: a GArray of `struct range`. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct range {
    uint64_t start;
    uint32_t size_bytes;
    uint32_t value; /* the builder's own: a symbol's index, a name's offset */
};

GArray *ranges_new(void);

/* Ignores a range that wraps around or is 4 GiB or longer. */
void ranges_add(GArray *ranges, uint64_t start, uint64_t size_bytes, uint32_t value);

/* Orders by start, then by value. */
void ranges_sort(GArray *ranges);

/* The last range that starts at or before `address`, whether it covers it or not; or NULL. */
const struct range *ranges_before(const GArray *ranges, uint64_t address);

/* The range that covers `address` and starts last, or NULL. */
const struct range *ranges_find(const GArray *ranges, uint64_t address);

static inline uint64_t range_end(const struct range *range)
{
    return range->start + range->size_bytes;
}
