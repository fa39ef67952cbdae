/* Names the code of one ELF file, and finds its symbols. A `struct binary` keeps the indexes
 * between requests. The files themselves are mapped anew for each. */
#pragma once

#include <stdbool.h>

#include "symbols/worker/naming.h"

struct binary;

struct binary *binary_new(void);
void binary_free(struct binary *binary);

/* Whether DWARF is open, which keeps files mapped and takes the most memory. */
bool binary_holds_files(const struct binary *binary);
void binary_close_files(struct binary *binary);

/* `fds` are the parts of enum file_part, with -1 for those that are missing. */
void binary_name(struct binary *binary, const int fds[PART_COUNT], bool with_dwarf,
                 const struct question *questions, size_t count, GByteArray *reply);

/* As source_info_want_split() and source_info_add_split(). */
bool binary_want_split(struct binary *binary, const int fds[PART_COUNT],
                       const struct question *questions, size_t count, GByteArray *reply);
void binary_add_split(struct binary *binary, const int *fds, size_t count);

void binary_find(struct binary *binary, const int fds[PART_COUNT], const GPtrArray *patterns,
                 GByteArray *reply);
