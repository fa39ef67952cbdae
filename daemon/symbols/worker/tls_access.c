/* A program's own variable is at a fixed distance from the thread pointer. For any other, a
 * relocation says where the loader puts the answer. See "ELF Handling For Thread-Local Storage". */
#include "symbols/worker/tls_access.h"

#include "symbols/worker/naming.h"

enum {
    ARM64_CONTROL_BLOCK_BYTES = 16
};

static const struct {
    uint32_t on_x86_64;
    uint32_t on_arm64;
    enum tls_access access;
} relocation_types[] = {
    {R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL, TLS_INITIAL_EXEC},
    {R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD, TLS_GLOBAL_DYNAMIC},
    {R_X86_64_TLSDESC, R_AARCH64_TLSDESC, TLS_DESCRIPTOR},
};

static Elf_Data *next_of_type(Elf *elf, Elf_Scn **section, uint32_t type, GElf_Shdr *header)
{
    while ((*section = elf_nextscn(elf, *section)))
        if (gelf_getshdr(*section, header) && header->sh_type == type)
            return elf_getdata(*section, NULL);
    return NULL;
}

/* Returns its index in .dynsym, or 0. */
static int find_variable(Elf *elf, const char *name, GElf_Sym *out)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    Elf_Data *symbols = next_of_type(elf, &section, SHT_DYNSYM, &header);

    for (int i = 1; symbols && gelf_getsym(symbols, i, out); i++)
        if (GELF_ST_TYPE(out->st_info) == STT_TLS &&
            g_strcmp0(elf_strptr(elf, header.sh_link, out->st_name), name) == 0)
            return i;
    return 0;
}

static bool find_relocation(Elf *elf, bool is_arm64, uint32_t variable, struct wire_symbol *out)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Data *data; (data = next_of_type(elf, &section, SHT_RELA, &header));) {
        for (int i = 0; header.sh_flags & SHF_ALLOC && gelf_getrela(data, i, &relocation); i++) {
            for (size_t row = 0;
                 GELF_R_SYM(relocation.r_info) == variable && row < G_N_ELEMENTS(relocation_types);
                 row++) {
                *out = (struct wire_symbol){relocation.r_offset, relocation_types[row].access};
                if (GELF_R_TYPE(relocation.r_info) ==
                    (is_arm64 ? relocation_types[row].on_arm64 : relocation_types[row].on_x86_64))
                    return true;
            }
        }
    }
    return false;
}

/* The block of a program ends at the thread pointer on x86-64, and follows the control block on
 * arm64. Either way it keeps its alignment. A library's block is elsewhere: the caller knows which
 * file is the program. */
static bool find_own_offset(Elf *elf, bool is_arm64, uint64_t in_block, struct wire_symbol *out)
{
    GElf_Phdr block;

    for (int i = 0; gelf_getphdr(elf, i, &block); i++) {
        uint64_t mask = MAX(block.p_align, 1) - 1;

        if (block.p_type != PT_TLS)
            continue;

        uint64_t start = is_arm64 ? ARM64_CONTROL_BLOCK_BYTES +
                                        ((block.p_vaddr - ARM64_CONTROL_BLOCK_BYTES) & mask)
                                  : -(block.p_memsz + (-(block.p_vaddr + block.p_memsz) & mask));

        *out = (struct wire_symbol){start + in_block, TLS_LOCAL_EXEC};
        return true;
    }
    return false;
}

void tls_access_find(Elf *elf, const char *pattern, GByteArray *reply)
{
    struct wire_symbol found;
    GElf_Ehdr header;
    GElf_Sym symbol;
    int index = find_variable(elf, pattern + strlen(TLS_SYMBOL_PREFIX), &symbol);

    if (!index || !gelf_getehdr(elf, &header) || gelf_getclass(elf) != ELFCLASS64)
        return;

    bool is_arm64 = header.e_machine == EM_AARCH64;

    if (find_relocation(elf, is_arm64, index, &found) ||
        (symbol.st_shndx != SHN_UNDEF && find_own_offset(elf, is_arm64, symbol.st_value, &found)))
        reply_add_symbol(reply, pattern, found);
}
