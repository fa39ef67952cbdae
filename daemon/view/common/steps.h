/* Time cut into equal steps, and curves of amounts over them. */
#pragma once

#include <jansson.h>
#include <stdint.h>

struct steps {
    int64_t start_ns;
    int64_t step_ns;
    size_t count;
};

/* Exactly `count` steps over the range. */
struct steps steps_exact(int64_t from_ns, int64_t to_ns, size_t count);

/* At most `most` steps of a round length that start at a round time, so that a chart which
 * follows the present does not shimmer. */
struct steps steps_round(int64_t from_ns, int64_t to_ns, size_t most);

/* For g_free(). */
struct curve *curve_new(const struct steps *steps);

/* Spreads `amount` evenly over [from_ns, to_ns), in constant time however long that is. The span
 * may be one instant. What lies outside the steps goes to the nearest. */
void curve_add(struct curve *curve, int64_t from_ns, int64_t to_ns, double amount);

/* Spreads each step of `term` over `sum`. That is exact if each lies within one step of `sum`. */
void curve_merge(struct curve *sum, struct curve *term);

/* Moves what a step of `total` has above `room` to the nearest steps with some left. It spreads
 * beyond its first and last amounts only as far as it must. If all the room is too little, every
 * step is over by the same factor. `parts` add up to `total`, before and after. */
void curve_level(struct curve *total, struct curve *room, struct curve *const *parts,
                 size_t part_count);

double curve_total(struct curve *curve);

/* The amount in each step. The array is the curve's, and lasts until the next curve_add(). */
const double *curve_amounts(struct curve *curve);

/* The amounts as whole numbers with the same total, for g_free(). */
int64_t *curve_rounded(struct curve *curve);

/* Arrays of those, and of the amounts over the step's length. */
json_t *curve_to_json(struct curve *curve);
json_t *curve_rates_to_json(struct curve *curve);
