/* Searches the dynamic relocations of a 64-bit program. */
#include "symbols/worker/relocations.h"

#include "symbols/worker/elf_file.h"

static Elf64_Rela find(Elf *elf, uint64_t address, bool is_place)
{
    struct section_data section = {0};
    Elf64_Rela relocation;

    if (!elf_file_section(elf, ".rela.dyn", &section))
        elf_file_section(elf, ".rela", &section);
    for (size_t i = 0; i < section.size_bytes / sizeof(relocation); i++) {
        memcpy(&relocation, section.bytes + i * sizeof(relocation), sizeof(relocation));
        if (address == (is_place ? relocation.r_offset : (uint64_t)relocation.r_addend))
            return relocation;
    }
    return (Elf64_Rela){0};
}

uint64_t relocations_target(Elf *elf, uint64_t place)
{
    return find(elf, place, true).r_addend;
}

uint64_t relocations_place(Elf *elf, uint64_t target)
{
    return find(elf, target, false).r_offset;
}
