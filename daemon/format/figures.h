/* Weights as text: exact for programs, and rounded for people. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Writes a plain decimal, never an exponent. It rounds away the error that sums of doubles
 * gather. */
void figure_write(FILE *out, double value);

/* Each of these returns a string for g_free(). */
char *figure_nanoseconds(double ns);                                 /* 12.3 ms */
char *figure_span(double ns);                                        /* the same, or 2 h 5 min */
char *figure_bytes(double bytes);                                    /* 4.5 MiB */
char *figure_weight(const struct profile_info *info, double weight); /* 87 samples, 4.5 MiB */

/* Local time, in a format of g_date_time_format(). */
char *figure_time(int64_t time_ns, const char *format);

/* `2.1% lost, 0.4% unnamed`; empty if all the shares are zero. */
char *figure_quality(const struct profile *profile);

/* The total, the time that it covers and its quality, on one line. */
char *figure_summary(const struct profile *profile);
