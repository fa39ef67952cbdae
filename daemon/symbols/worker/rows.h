/* A file's unwind rows, from .eh_frame, .debug_frame and Go's tables. */
#pragma once

#include "symbols/worker/cfi.h"
#include "symbols/worker/elf_file.h"

/* Returns a GArray of `struct unwind_row`. `debug` may be NULL. */
GArray *rows_build(Elf *elf, Elf *debug);
