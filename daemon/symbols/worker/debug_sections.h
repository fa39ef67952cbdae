/* Opens DWARF without paying for the sections that the caller does not read. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/worker/elf_file.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf, dwarf_end)

/* `wanted` lists what follows ".debug_", and ends with NULL; the other debug sections are hidden in
 * `elf` for good. `buffers` gets memory that must outlive the result. Returns NULL if there is no
 * DWARF, or if it unpacks to more than a worker may hold. */
Dwarf *debug_sections_open(Elf *elf, const char *const *wanted, GPtrArray *buffers);
