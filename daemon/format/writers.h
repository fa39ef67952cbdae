/* The writers behind the format table. Each takes a profile that is already filtered. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "profile/selection.h"

#include <stdio.h>

typedef int profile_writer(const struct profile *profile, const struct selection *selection,
                           FILE *out, struct error *error);

profile_writer write_folded;
profile_writer write_json;
profile_writer write_flat;
profile_writer write_svg;
profile_writer write_animated;
profile_writer write_html;
profile_writer write_png;
profile_writer write_pprof;
profile_writer write_cpuprofile;
profile_writer write_speedscope;
profile_writer write_text;

/* The selection's title, or one that says what the profile measures. */
const char *format_title(const struct profile *profile, const struct selection *selection);

/* Returns struct timed_sample for formats that list samples: the profile's own, or else one for
 * each stack, in the tree's order. */
GArray *format_samples(const struct profile *profile);

/* Writes bits of `exclude` as a JSON array of their names. */
void write_category_list(FILE *out, unsigned bits);
