/* Some linkers, such as lld, write a position-independent program's pointers as 0, and leave their
 * values to the dynamic relocations. Each call reads through all of those. */
#pragma once

#include <gelf.h>

/* What the pointer at `place` is relocated to, or 0. */
uint64_t relocations_target(Elf *elf, uint64_t place);

/* The place of the first pointer that is relocated to `target`, or 0. */
uint64_t relocations_place(Elf *elf, uint64_t target);
