/* The rows of tables of functions and of changes, for every writer that has them. The profile is
 * filtered with KEEP_ROWS. */
#pragma once

#include "profile/changes.h"

#include <jansson.h>

/* Tables give time in nanoseconds, whatever the profile's own unit is. */
double weight_amount(const struct profile *profile, double weight);
json_t *weight_to_json(const struct profile *profile, double weight);

json_t *function_to_json(const struct profile *profile, const struct function_row *row);

/* Adds `total`, `scale`, `base_scale`, `load`, `changes`, `omitted` and `noise`. */
void change_table_add_json(const struct profile *profile, const struct changes *changes,
                           uint32_t limit, json_t *json);

/* `format_reply (in snprintf)`, for g_free(). */
char *change_table_name(const struct profile *profile, const struct function_change *row);

/* Says how the baseline was scaled and whether the load differs, on one line. For g_free(). */
char *change_table_scaling(const struct profile *profile, const struct changes *changes);
