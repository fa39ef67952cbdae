/* The selection parameters as flags. The `offset` of each group is that of a `struct selection *`
 * in the command's settings, which the first flag creates. */
#pragma once

#include "config/options.h"
#include "profile/selection.h"

extern const struct option_spec sample_flags[];   /* time, processes, threads and waits */
extern const struct option_spec baseline_flags[]; /* their `base_` twins */
extern const struct option_spec stack_flags[];
extern const struct option_spec output_flags[];
extern const struct option_spec view_flags[];

/* A `parse` function for a flag that sets the parameter of its own name. */
int selection_flag_parse(void *field, const char *name, const char *value, struct error *error);

/* Takes the selection out of the settings, or makes one if no flag did. It is not finished. */
struct selection *selection_from_flags(struct selection **field);
