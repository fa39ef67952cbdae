/* One unit of split DWARF (-gsplit-dwarf). The binary keeps a skeleton of the unit, with its lines
 * and addresses, and the functions are described in a .dwo file or a .dwp package. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/worker/elf_file.h"

struct split_unit;

/* Returns NULL unless `fd` holds the rest of `skeleton`, whose file must outlive the result. */
struct split_unit *split_unit_open(int fd, Dwarf_Die *skeleton);
void split_unit_free(struct split_unit *unit);

Dwarf_Die *split_unit_die(struct split_unit *unit);

/* Appends the code of one of its DIEs to `ranges`, each with `value`. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, uint32_t value,
                       GArray *ranges);
