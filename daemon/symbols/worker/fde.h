/* Where each function with call frame information starts and ends. libdw finds the rules for an
 * address, but does not list the addresses. */
#pragma once

#include "symbols/worker/elf_file.h"
#include "symbols/worker/ranges.h"

/* Sorted ranges of the FDEs in a section laid out as .eh_frame, or else as .debug_frame. */
GArray *fde_parse(const struct section_data *section, bool eh_frame, int elf_class);

/* Those of the file's .eh_frame, which is found even without section headers. */
GArray *fde_list(Elf *elf);
