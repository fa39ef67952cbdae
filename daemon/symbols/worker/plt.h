/* Names the stubs through which a file calls other files' functions. */
#pragma once

#include "symbols/worker/elf_file.h"
#include "symbols/worker/naming.h"

/* Gives "memcpy@plt", or "[plt]" where the target has no name. Returns false outside a PLT. */
bool plt_name(Elf *elf, uint64_t address, struct naming *out);
