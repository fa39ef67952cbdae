/* Finds the same function in the profiles of two builds, although its lines have shifted, its
 * folder or its bundle's hash is another, or its lambda has a new number. */
#pragma once

#include "profile/profile.h"

/* Returns the frames of `base`, by id, each as `other` has that function. A function that
 * `other` lacks keeps its name and line. */
GPtrArray *align_frames(const struct profile *base, const struct profile *other);
