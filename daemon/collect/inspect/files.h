/* Looks for symbols in the files of a live process. */
#pragma once

#include "collect/stacks/address_space.h"

/* The mapping of the program's own code, or NULL. */
const struct mapping *files_program(const struct address_space *space);

/* The first mapping of code whose file's path matches a shell pattern, or NULL. */
const struct mapping *files_matching(const struct address_space *space, const char *pattern);

/* Fills in `out`, but for its memory. It has no symbols if `mapping` is NULL or its file cannot be
 * read. `patterns` is static. Returns false while the file is being read. */
bool files_search(struct address_space *space, const struct mapping *mapping,
                  const char *const *patterns, struct runtime_target *out);
