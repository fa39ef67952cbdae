/* Shows a flame graph in the terminal: as an image where the terminal has a protocol for one, and
 * as coloured text elsewhere. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "profile/selection.h"

#include <stdio.h>

int preview_write(const struct profile *profile, const struct selection *selection, FILE *out,
                  struct error *error);
