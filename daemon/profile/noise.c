/* The scale of a diff's baseline, and the variance of a change. */
#include "profile/noise.h"

#include <math.h>

/* Resampling errs for thousands of functions in one diff, so it is held to about 5 sigmas. */
#define RESAMPLING_MARGIN 2

enum diff_scale profile_scale(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;

    if (info->scale == SCALE_NONE || info->scale == SCALE_TOTAL)
        return info->scale;
    if (kind_is_level(info->kind))
        return SCALE_NONE;
    return info->base_duration_ns > 0 && info->to_ns > info->from_ns ? SCALE_TIME : SCALE_TOTAL;
}

const char *profile_scale_name(const struct profile *profile)
{
    enum diff_scale scale = profile_scale(profile);

    return scale == SCALE_TIME ? "time" : scale == SCALE_TOTAL ? "total" : "none";
}

struct diff_noise noise_of(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    struct diff_noise noise = {info, profile_total(profile), 1};

    if (profile_scale(profile) == SCALE_TIME)
        noise.scale = (double)(info->to_ns - info->from_ns) / (double)info->base_duration_ns;
    if (profile_scale(profile) == SCALE_TOTAL && noise.whole.base > 0 && noise.whole.weight > 0)
        noise.scale = noise.whole.weight / noise.whole.base;
    noise.scale = info->whole_scale ?: noise.scale;
    return noise;
}

double profile_base_scale(const struct profile *profile)
{
    return noise_of(profile).scale;
}

/* 0 if it is unknown. */
static double per_sample(double weight, double count)
{
    return weight > 0 && count > 0 ? weight / count : 0;
}

/* Samples arrive as Poisson counts. Had nothing changed, both sides would share one rate, and this
 * would be the variance of their difference. */
static double variance_from_sampling(const struct diff_noise *noise, struct measure part)
{
    double usual = per_sample(noise->whole.weight, noise->whole.count);
    double base_usual = per_sample(noise->whole.base, noise->whole.base_count);
    double step = per_sample(part.weight, part.count);
    double base_step = per_sample(part.base, part.base_count);
    /* The sides may have been sampled at two rates. The mean length of waits says nothing of it. */
    bool has_waits = noise->info->kind < KIND_COUNT && sample_kinds[noise->info->kind].has_waits;
    double ratio = usual > 0 && base_usual > 0 && !has_waits ? base_usual / usual : 1;

    step = step ?: base_step / ratio ?: usual ?: 1;
    base_step = base_step ?: step * ratio;
    return noise->scale * (part.weight * base_step + part.base * step);
}

/* Had nothing changed, either side could be the one that drew too few samples. So both variances
 * are taken at the larger weight. */
static double variance_from_resampling(const struct diff_noise *noise, struct measure part)
{
    double scale = noise->scale;
    double weight = fmax(part.weight, part.base * scale);

    return resampling_variance(&noise->info->resampling, weight) +
           resampling_variance(&noise->info->base_resampling, weight / scale) * scale * scale;
}

double noise_variance(const struct diff_noise *noise, struct measure part)
{
    return variance_from_sampling(noise, part) +
           RESAMPLING_MARGIN * variance_from_resampling(noise, part);
}

double noise_sigmas(const struct diff_noise *noise, struct measure part)
{
    double variance = noise_variance(noise, part);

    return variance > 0 ? noise_change(noise, part) / sqrt(variance) : 0;
}

bool noise_is_exceeded(const struct diff_noise *noise, struct measure part)
{
    return fabs(noise_sigmas(noise, part)) >= SIGNIFICANT_SIGMAS;
}
