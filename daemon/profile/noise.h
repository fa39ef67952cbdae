/* How a diff's two sides are made comparable, and how far chance alone would set them apart. */
#pragma once

#include "profile/profile.h"

/* Chance exceeds this for about one function in 2,000. */
#define SIGNIFICANT_SIGMAS 3.5

struct diff_noise {
    const struct profile_info *info;
    struct measure whole;
    double scale; /* what the baseline's weights are multiplied by */
};

/* The scaling that a diff gets: the one that was asked for if its sides allow it, else by time if
 * they have durations, and else by total. */
enum diff_scale profile_scale(const struct profile *profile);

/* `time`, `total` or `none`. */
const char *profile_scale_name(const struct profile *profile);

double profile_base_scale(const struct profile *profile);

struct diff_noise noise_of(const struct profile *profile);

static inline double noise_change(const struct diff_noise *noise, struct measure part)
{
    return part.weight - part.base * noise->scale;
}

/* The variance that noise_change() would have if nothing had changed. */
double noise_variance(const struct diff_noise *noise, struct measure part);

/* The change in standard deviations, with its sign. */
double noise_sigmas(const struct diff_noise *noise, struct measure part);

bool noise_is_exceeded(const struct diff_noise *noise, struct measure part);
