/* A curve keeps whole steps of a span as a rise and a fall, and sums those up when it is read. */
#include "view/common/steps.h"

#include <glib.h>
#include <math.h>

#include "base/clock.h"
#include "view/common/json.h"

struct curve {
    struct steps steps;
    double cells[]; /* `count` amounts, then `count` changes of level */
};

struct steps steps_exact(int64_t from_ns, int64_t to_ns, size_t count)
{
    int64_t step_ns = (to_ns - from_ns + (int64_t)count - 1) / (int64_t)count;
    return (struct steps){.start_ns = from_ns, .step_ns = MAX(step_ns, 1), .count = count};
}

struct steps steps_round(int64_t from_ns, int64_t to_ns, size_t most)
{
    static const int64_t lengths_ms[] = {
        100,     200,     500,     1000,     2000,     5000,     10000,
        20000,   30000,   60000,   120000,   300000,   600000,   1200000,
        1800000, 3600000, 7200000, 10800000, 21600000, 43200000, 86400000,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lengths_ms); i++) {
        int64_t step_ns = lengths_ms[i] * NS_PER_MS;
        int64_t start_ns = from_ns - from_ns % step_ns;
        size_t count = (size_t)((to_ns - start_ns - 1) / step_ns) + 1;
        if (count <= most)
            return (struct steps){.start_ns = start_ns, .step_ns = step_ns, .count = count};
    }
    return steps_exact(from_ns, to_ns, most);
}

struct curve *curve_new(const struct steps *steps)
{
    struct curve *curve = g_malloc0(sizeof *curve + 2 * steps->count * sizeof(double));
    curve->steps = *steps;
    return curve;
}

static size_t step_at(const struct steps *steps, int64_t time_ns)
{
    int64_t index = (time_ns - steps->start_ns) / steps->step_ns;
    return (size_t)CLAMP(index, 0, (int64_t)steps->count - 1);
}

void curve_add(struct curve *curve, int64_t from_ns, int64_t to_ns, double amount)
{
    const struct steps *steps = &curve->steps;
    size_t first = step_at(steps, from_ns);
    size_t last = step_at(steps, to_ns - 1);
    if (last <= first) {
        curve->cells[first] += amount;
        return;
    }

    double per_ns = amount / (double)(to_ns - from_ns);
    int64_t first_end_ns = steps->start_ns + (int64_t)(first + 1) * steps->step_ns;
    int64_t last_start_ns = steps->start_ns + (int64_t)last * steps->step_ns;
    curve->cells[first] += per_ns * (double)(first_end_ns - from_ns);
    curve->cells[last] += per_ns * (double)(to_ns - last_start_ns);

    double *changes = curve->cells + steps->count;
    changes[first + 1] += per_ns * (double)steps->step_ns;
    changes[last] -= per_ns * (double)steps->step_ns;
}

const double *curve_amounts(struct curve *curve)
{
    double *changes = curve->cells + curve->steps.count;
    double level = 0;
    for (size_t i = 0; i < curve->steps.count; i++) {
        level += changes[i];
        changes[i] = 0;
        curve->cells[i] += level;
    }
    return curve->cells;
}

void curve_merge(struct curve *sum, struct curve *term)
{
    const double *amounts = curve_amounts(term);
    int64_t from_ns = term->steps.start_ns;
    for (size_t i = 0; i < term->steps.count; i++, from_ns += term->steps.step_ns)
        curve_add(sum, from_ns, from_ns + term->steps.step_ns, amounts[i]);
}

double curve_total(struct curve *curve)
{
    const double *amounts = curve_amounts(curve);
    double total = 0;
    for (size_t i = 0; i < curve->steps.count; i++)
        total += amounts[i];
    return total;
}

static void move_share(struct curve *curve, size_t from, size_t to, double share)
{
    double moved = curve->cells[from] * share;
    curve->cells[from] -= moved;
    curve->cells[to] += moved;
}

static void move_excess(struct curve *total, size_t from, size_t to, double room,
                        struct curve *const *parts, size_t part_count)
{
    if (total->cells[from] <= room)
        return;
    double share = 1 - room / total->cells[from];
    move_share(total, from, to, share);
    for (size_t i = 0; i < part_count; i++)
        move_share(parts[i], from, to, share);
}

void curve_level(struct curve *total, struct curve *room, struct curve *const *parts,
                 size_t part_count)
{
    const double *amounts = curve_amounts(total);
    const double *rooms = curve_amounts(room);
    double needed = curve_total(total);
    size_t end = total->steps.count - 1;
    size_t first = 0;
    size_t last = end;
    double found = 0;

    /* Spreading leaves rounding errors, in steps that have nothing and in sums. */
    while (first < last && amounts[first] < 0.5)
        first++;
    while (last > first && amounts[last] < 0.5)
        last--;
    for (size_t i = first; i <= last; i++)
        found += rooms[i];
    while (found + 0.5 < needed && (first > 0 || last < end)) {
        found += first > 0 ? rooms[--first] : 0;
        found += last < end ? rooms[++last] : 0;
    }
    if (needed < 0.5)
        return;
    for (size_t i = 0; i < part_count; i++)
        curve_amounts(parts[i]);

    double scale = MAX(needed / found, 1);
    for (size_t i = first; i < last; i++)
        move_excess(total, i, i + 1, scale * rooms[i], parts, part_count);
    for (size_t i = last; i > first; i--)
        move_excess(total, i, i - 1, scale * rooms[i], parts, part_count);
}

int64_t *curve_rounded(struct curve *curve)
{
    const double *amounts = curve_amounts(curve);
    int64_t *rounded = g_new(int64_t, curve->steps.count);
    /* Rounding the running sum keeps the total, which matters for small counts. */
    double owed = 0;
    for (size_t i = 0; i < curve->steps.count; i++) {
        rounded[i] = llround(MAX(amounts[i] + owed, 0));
        owed += amounts[i] - (double)rounded[i];
    }
    return rounded;
}

json_t *curve_to_json(struct curve *curve)
{
    g_autofree int64_t *rounded = curve_rounded(curve);
    json_t *list = json_array();
    for (size_t i = 0; i < curve->steps.count; i++)
        json_array_append_new(list, json_integer(rounded[i]));
    return list;
}

json_t *curve_rates_to_json(struct curve *curve)
{
    const double *amounts = curve_amounts(curve);
    json_t *list = json_array();
    for (size_t i = 0; i < curve->steps.count; i++)
        json_array_append_new(list, json_ratio(amounts[i], (double)curve->steps.step_ns));
    return list;
}
