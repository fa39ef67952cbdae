/* Finds what is needed to list a Go program's goroutines, without its symbol table. */
#pragma once

#include "symbols/worker/elf_file.h"

/* Adds the symbols that GO_SYMBOLS describes. */
void go_globals_find(Elf *elf, GByteArray *reply);
