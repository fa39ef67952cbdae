/* Finds the x86-64 code that a file's rows leave out, and infers rules for it. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>

/* `rows` are sorted. Returns whether any were appended, which leaves them to be sorted again. */
bool x86_fill_gaps(Elf *elf, GArray *rows);
