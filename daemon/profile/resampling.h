/* How much error resampling has put into a profile's weights.
 *
 * Resampling drops samples and gives their weight to others, in draws that each weigh one `step`.
 * Totals stay exact, and a function's weight becomes an unbiased estimate, whose variance is at
 * most that weight times the step. */
#pragma once

/* All in the profile's unit, and all zero in a profile that is exact. */
struct resampling {
    double weight;   /* of the samples that were drawn */
    double variance; /* the sum of their weights times their steps */
    double step;     /* the largest */
};

/* Notes a drawn sample. A `step` of 0, as an exact sample has, changes nothing. */
void resampling_add(struct resampling *resampling, double weight, double step);

/* Adds `term`, whose unit is `factor` times the sum's. */
void resampling_merge(struct resampling *sum, const struct resampling *term, double factor);

/* A bound on the variance of a part of the profile whose true weight is `weight`. */
double resampling_variance(const struct resampling *resampling, double weight);

/* How far any function's share of `total` may be from its exact share, from 0 to 1: three standard
 * deviations for a share of one half, which is the worst case. */
double resampling_share_error(const struct resampling *resampling, double total);
