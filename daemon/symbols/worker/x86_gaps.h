/* Finds the x86-64 code that a file's rows leave out, and infers rules for it. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* `rows` are sorted. Returns whether any were appended, which leaves them to be sorted again.
 * Their addresses count from `base`. With `mark_padding`, padding gets UNWIND_NO_CALL. */
bool x86_fill_gaps(Elf *elf, uint64_t base, bool mark_padding, GArray *rows);
