/* Tells steady growth from a cache that has filled, a single step and a collector's sawtooth.
 *
 * A stretch that reaches the process's last reading is cut into five parts. It is steady if each
 * part's peak is above all before it, by a fair share of the whole rise, and if it has neither
 * paused nor fallen at its end by much more than it did on the way. */
#include <math.h>

#include "base/clock.h"
#include "view/memory/memory.h"

#define LEAST_SPAN_NS (15 * NS_PER_SECOND)
#define LEAST_RISE_BYTES (8.0 * (1 << 20))
#define LEAST_RISE_SHARE 0.03
/* Of the mean rise from one part to the next. */
#define LEAST_PART_SHARE 0.2
#define LEAST_LAST_PART_SHARE 0.4
/* Of the whole rise: a new peak, and a fall, that are more than noise. */
#define NEW_PEAK_SHARE 0.005
#define FALL_SHARE 0.1
#define PAUSE_MARGIN_NS (3 * NS_PER_SECOND)
/* A heap that falls by this part of itself has had its old generation collected. */
#define OLD_COLLECTION_SHARE 0.1

enum {
    LEAST_OLD_COLLECTIONS = 3,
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

/* A step holds its peak, so only the last reading shows a fall within the last step. */
static double newest_value(const struct growth_search *search)
{
    const uint64_t *last = search->row->last.bytes;

    return fmin(value_at(search, search->end - 1),
                search->is_heap
                    ? (double)last[MEMORY_HEAP]
                    : (double)last[MEMORY_ANONYMOUS] + last[MEMORY_SHARED] + last[MEMORY_SWAP]);
}

/* Stairs pause and a sawtooth falls, so the end is held against what came before a new peak. */
static bool is_still_rising(const struct growth_search *search, size_t from, double rise)
{
    size_t peak = from;
    size_t longest_pause = 0;
    double deepest_fall = 0;
    double fall = 0;

    for (size_t step = from + 1; step < search->end; step++) {
        double gain = value_at(search, step) - value_at(search, peak);

        fall = fmax(fall, -gain);
        if (gain > NEW_PEAK_SHARE * rise) {
            longest_pause = MAX(longest_pause, step - peak);
            deepest_fall = fall;
            peak = step;
        }
    }

    size_t margin = (size_t)(PAUSE_MARGIN_NS / search->sizes->steps.step_ns);

    return search->end - 1 - peak <= 2 * longest_pause + margin &&
           value_at(search, peak) - newest_value(search) <= deepest_fall + FALL_SHARE * rise;
}

/* Young collections promote garbage too, so only what old ones leave is known to be live. Returns
 * false if that does not grow. */
static bool judge_survivors(const struct growth_search *search, size_t from,
                            struct memory_growth *growth)
{
    size_t collections = 0;
    size_t first = from;
    size_t last = from;
    bool was_falling = false;

    for (size_t step = from + 1; step + 1 < search->end; step++) {
        double before = value_at(search, step - 1);

        was_falling |=
            before - value_at(search, step) >= MAX(LEAST_RISE_BYTES, OLD_COLLECTION_SHARE * before);
        if (was_falling && value_at(search, step + 1) > value_at(search, step)) {
            first = collections++ ? first : step;
            last = step;
            was_falling = false;
        }
    }
    growth->may_be_garbage = collections < LEAST_OLD_COLLECTIONS;
    if (growth->may_be_garbage)
        return true;

    double rise = value_at(search, last) - value_at(search, first);

    growth->bytes_per_second =
        rise * NS_PER_SECOND / (double)(time_at(search, last) - time_at(search, first));
    return rise >= MAX(LEAST_RISE_BYTES, OLD_COLLECTION_SHARE * value_at(search, last));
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
    if (rise < MAX(LEAST_RISE_BYTES, LEAST_RISE_SHARE * peaks[PARTS - 1]) ||
        !is_still_rising(search, steps[1], rise))
        return false;
    growth->from_ns = time_at(search, from);
    growth->from_bytes = isnan(value_at(search, from)) ? peaks[0] : value_at(search, from);
    growth->bytes_per_second =
        (peaks[PARTS - 1] - peaks[1]) * NS_PER_SECOND /
        (double)(time_at(search, steps[PARTS - 1]) - time_at(search, steps[1]));
    return !search->is_heap || judge_survivors(search, from, growth);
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
 * resident memory counts only once it is well past the heap's limit, or halfway from there to its
 * cgroup's. */
static double most_without_leak(const uint64_t *last)
{
    double heap_bytes = (double)last[MEMORY_HEAP_LIMIT];
    double room =
        last[MEMORY_LIMIT] ? (double)last[MEMORY_LIMIT] - (double)last[MEMORY_OTHERS] : INFINITY;

    return MIN(1.25 * heap_bytes, MIN((heap_bytes + room) / 2, 0.9 * room));
}

void memory_find_growth(const struct memory_sizes *sizes, struct memory_row *row)
{
    const uint64_t *last = row->last.bytes;
    struct memory_growth *growth = &row->growth;
    struct memory_growth resident = {0};

    search_growth((struct growth_search){sizes, row}, &resident);
    resident.is_steady &= !last[MEMORY_HEAP_LIMIT] || resident.to_bytes > most_without_leak(last);
    if (!search_growth((struct growth_search){sizes, row, .is_heap = true}, growth) ||
        (growth->may_be_garbage && resident.is_steady))
        *growth = resident;
    if (growth->is_steady && !growth->may_be_garbage)
        find_limit(row, growth);
}
