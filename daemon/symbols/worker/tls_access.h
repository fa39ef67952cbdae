/* Finds how a file reaches a thread-local variable. */
#pragma once

#include "symbols/worker/elf_file.h"

/* `pattern` begins with TLS_SYMBOL_PREFIX. Adds a symbol of that name, as enum tls_access says. */
void tls_access_find(Elf *elf, const char *pattern, GByteArray *reply);
