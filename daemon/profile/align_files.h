/* Finds which file of one side of a diff is which of the other. */
#pragma once

#include "profile/align_side.h"

/* Pairs files by the longest end of their paths that they share, without versions and hashes; and
 * then files that were renamed, by the functions in them. Pairs no function. */
void align_files(GPtrArray *files, GPtrArray *functions);
