/* Sorted address ranges. */
#include "symbols/worker/ranges.h"

#include <stdlib.h>

/* Assembly nests functions in functions, but never many. */
enum {
    MAX_NESTED = 16
};

GArray *ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t size_bytes, uint32_t value)
{
    const struct range range = {start, (uint32_t)size_bytes, value};

    if (size_bytes <= UINT32_MAX && start + size_bytes >= start)
        g_array_append_val(ranges, range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_ranges);
}

static size_t count_up_to(const GArray *ranges, uint64_t address)
{
    size_t low = 0;
    size_t high = ranges->len;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (g_array_index(ranges, struct range, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *ranges_before(const GArray *ranges, uint64_t address)
{
    const size_t count = count_up_to(ranges, address);

    return count > 0 ? &g_array_index(ranges, struct range, count - 1) : NULL;
}

const struct range *ranges_find(const GArray *ranges, uint64_t address)
{
    const size_t count = count_up_to(ranges, address);

    for (size_t back = 1; back <= MIN(count, MAX_NESTED); back++) {
        const struct range *range = &g_array_index(ranges, struct range, count - back);

        if (address < range_end(range))
            return range;
    }
    return NULL;
}
