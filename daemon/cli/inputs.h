/* Reads the files or stores that a command names into one profile, and tells the user what was
 * skipped. */
#pragma once

#include "format/import/import.h"
#include "profile/merge.h"

/* No paths, or `-`, is standard input. With MERGE_BASELINE, the first of two is the baseline. */
int inputs_read(char *const *paths, int count, const struct import_options *options,
                enum merge_mode mode, struct profile **profile, struct error *error);
