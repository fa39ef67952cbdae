/* ELF symbol tables. An index holds no names, only symbols' numbers, so it is small and outlives
 * the open file. */
#pragma once

#include "symbols/worker/elf_file.h"
#include "symbols/worker/ranges.h"

struct symtab {
    Elf *elf;
    Elf_Data *symbols;
    size_t count;
    size_t names_section;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. `elf` may be NULL. */
bool symtab_open(Elf *elf, GElf_Word type, struct symtab *out);

/* Returns the functions' ranges, whose values are for symtab_name(). Of aliases, it keeps the name
 * that a programmer would call. */
GArray *symtab_index(const struct symtab *symtab);

/* Never NULL. */
const char *symtab_name(const struct symtab *symtab, size_t index);

/* Appends to `reply` the defined symbols that match a pattern and are not yet in `seen`, a set of
 * strings for g_free(). */
void symtab_find(const struct symtab *symtab, const GPtrArray *patterns, GHashTable *seen,
                 GByteArray *reply);

/* Returns the ELF image in .gnu_debugdata (MiniDebugInfo), or an empty array. */
GByteArray *symtab_unpack_embedded(Elf *elf);

/* The name of the variable that holds an address, or "". It reads the whole table. */
const char *symtab_variable_at(const struct symtab *symtab, uint64_t address);
