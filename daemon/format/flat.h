/* The `flat` format, for a caller that knows more of the profile's quality than the profile does.
 */
#pragma once

#include "profile/profile.h"
#include "profile/selection.h"

#include <stdio.h>

/* Writes members of a JSON object, `quality` among them, without braces. */
typedef void flat_quality_writer(const void *context, FILE *out);

/* The profile is already filtered. */
void flat_write(const struct profile *profile, const struct selection *selection,
                flat_quality_writer *write_quality, const void *context, FILE *out);
