/* Tells steady growth from a cache that has filled, a single step and a collector's sawtooth.
 *
 * A stretch that reaches the process's last reading is cut into five parts. It is steady if each
 * part's peak is above all before it, by a fair share of the whole rise. */
#include <math.h>

#include "base/clock.h"
#include "view/memory/memory.h"

#define LEAST_SPAN_NS (15 * NS_PER_SECOND)
#define LEAST_RISE_BYTES (8.0 * (1 << 20))
#define LEAST_RISE_SHARE 0.03
/* Of the mean rise from one part to the next. */
#define LEAST_PART_SHARE 0.2
#define LEAST_LAST_PART_SHARE 0.4

enum {
    PARTS = 5,
    LEAST_STEPS = 2 * PARTS,
    /* The whole life in the range is tried, then its later half, and so on. */
    STRETCHES = 4
};

struct growth_search {
    const struct memory_sizes *sizes;
    const struct memory_row *row;
    bool is_heap;
    size_t first; /* the steps that have readings lie within these */
    size_t end;
};

/* Files' pages can be dropped, so they are no leak. */
static double value_at(const struct growth_search *search, size_t step)
{
    const struct memory_sizes *sizes = search->sizes;

    if (search->is_heap)
        return memory_curve(sizes, search->row, MEMORY_HEAP)[step] ?: NAN;
    return (double)memory_curve(sizes, search->row, MEMORY_ANONYMOUS)[step] +
           memory_curve(sizes, search->row, MEMORY_SHARED)[step] +
           memory_curve(sizes, search->row, MEMORY_SWAP)[step];
}

static int64_t time_at(const struct growth_search *search, size_t step)
{
    const struct steps *steps = &search->sizes->steps;

    return MAX(steps->start_ns + (int64_t)step * steps->step_ns,
               search->sizes->answer.selection->from_ns);
}

/* Returns the first step from `from` to `end` that has their peak, or `end` if all are blank. */
static size_t find_peak(const struct growth_search *search, size_t from, size_t end)
{
    size_t peak = end;

    for (size_t step = from; step < end; step++)
        if (!isnan(value_at(search, step)) &&
            (peak == end || value_at(search, step) > value_at(search, peak)))
            peak = step;
    return peak;
}

static bool is_steady(const struct growth_search *search, size_t from, struct memory_growth *growth)
{
    size_t count = search->end - from;
    size_t steps[PARTS];
    double peaks[PARTS];

    if (count < LEAST_STEPS || (int64_t)count * search->sizes->steps.step_ns < LEAST_SPAN_NS)
        return false;
    for (size_t part = 0; part < PARTS; part++) {
        size_t end = from + count * (part + 1) / PARTS;

        steps[part] = find_peak(search, part ? from + count * part / PARTS : search->first, end);
        if (steps[part] == end)
            return false;
        peaks[part] = value_at(search, steps[part]);
    }

    double rise = peaks[PARTS - 1] - peaks[0];

    for (size_t part = 1; part < PARTS; part++)
        if (peaks[part] - peaks[part - 1] <
            rise / (PARTS - 1) * (part == PARTS - 1 ? LEAST_LAST_PART_SHARE : LEAST_PART_SHARE))
            return false;
    if (rise < MAX(LEAST_RISE_BYTES, LEAST_RISE_SHARE * peaks[PARTS - 1]))
        return false;
    growth->from_ns = time_at(search, from);
    growth->from_bytes = isnan(value_at(search, from)) ? peaks[0] : value_at(search, from);
    growth->bytes_per_second =
        (peaks[PARTS - 1] - peaks[1]) * NS_PER_SECOND /
        (double)(time_at(search, steps[PARTS - 1]) - time_at(search, steps[1]));
    return true;
}

static void find_limit(const struct memory_row *row, struct memory_growth *growth)
{
    const uint64_t *last = row->last.bytes;
    double charged = (double)last[MEMORY_ANONYMOUS] + last[MEMORY_SHARED] + last[MEMORY_OTHERS];
    double room = last[MEMORY_LIMIT] ? (double)last[MEMORY_LIMIT] - charged : INFINITY;
    double heap_room = (double)last[MEMORY_HEAP_LIMIT] - (double)last[MEMORY_HEAP];

    /* A heap grows into pages that are resident already, so the cgroup's limit may never come. */
    growth->is_heap_limit =
        growth->is_heap && last[MEMORY_HEAP_LIMIT] &&
        (heap_room <= room || (double)last[MEMORY_HEAP_LIMIT] <= (double)last[MEMORY_ANONYMOUS]);
    growth->limit_bytes = (double)last[growth->is_heap_limit ? MEMORY_HEAP_LIMIT : MEMORY_LIMIT];
    if (growth->limit_bytes > 0)
        growth->seconds_left =
            MAX(growth->is_heap_limit ? heap_room : room, 0) / growth->bytes_per_second;
}

static bool search_growth(struct growth_search search, struct memory_growth *growth)
{
    for (search.end = search.sizes->steps.count; search.end > 0; search.end--)
        if (!isnan(value_at(&search, search.end - 1)))
            break;
    while (search.first < search.end && isnan(value_at(&search, search.first)))
        search.first++;
    if (search.first == search.end)
        return false;
    *growth = (struct memory_growth){
        .is_heap = search.is_heap,
        .from_ns = time_at(&search, search.first),
        .to_ns = MIN(time_at(&search, search.end), search.sizes->answer.selection->to_ns),
        .from_bytes = value_at(&search, search.first),
        .to_bytes = value_at(&search, search.end - 1),
    };
    for (unsigned halvings = 0; halvings < STRETCHES && !growth->is_steady; halvings++)
        growth->is_steady =
            is_steady(&search, search.end - ((search.end - search.first) >> halvings), growth);
    return growth->is_steady;
}

/* A runtime's process grows as it touches the heap that it was given, which is no leak. So its
 * resident memory counts only once it is well past the heap's limit. */
void memory_find_growth(const struct memory_sizes *sizes, struct memory_row *row)
{
    const uint64_t *last = row->last.bytes;
    struct memory_growth *growth = &row->growth;

    if (!search_growth((struct growth_search){sizes, row, .is_heap = true}, growth)) {
        search_growth((struct growth_search){sizes, row}, growth);
        growth->is_steady &= growth->to_bytes > 1.25 * (double)last[MEMORY_HEAP_LIMIT];
    }
    if (growth->is_steady)
        find_limit(row, growth);
}
