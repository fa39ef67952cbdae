/* The error bounds of resampling.h. */
#include "profile/resampling.h"

#include <math.h>

/* The bound is for all functions at once. One of them would pass three in about 1% of answers. */
#define STATED_SIGMAS 3.5

void resampling_add(struct resampling *resampling, double weight, double step)
{
    if (step > 0)
        resampling_merge(resampling, &(struct resampling){weight, weight * step, step}, 1);
}

void resampling_merge(struct resampling *sum, const struct resampling *term, double factor)
{
    sum->weight += term->weight * factor;
    sum->variance += term->variance * factor * factor;
    sum->step = fmax(sum->step, term->step * factor);
}

double resampling_variance(const struct resampling *resampling, double weight)
{
    return fmin(resampling->variance, weight * resampling->step);
}

double resampling_share_error(const struct resampling *resampling, double total)
{
    if (total <= 0)
        return 0;
    return fmin(STATED_SIGMAS * sqrt(resampling_variance(resampling, total)) / 2 / total, 1);
}
