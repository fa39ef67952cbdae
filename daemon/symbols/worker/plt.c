/* Names PLT stubs. A stub jumps through a slot, and the relocation of that slot names the
 * function. */
#include "symbols/worker/plt.h"

#include "base/cursor.h"
#include "symbols/worker/demangle.h"
#include "symbols/worker/symtab.h"

enum {
    STUB_BYTES = 16,
    SHORT_STUB_BYTES = 8
};

/* jmp *slot(%rip), perhaps after endbr64 and a prefix */
static uint64_t x86_slot(struct cursor code, uint64_t start)
{
    const uint8_t *jump = memmem(code.data, code.size, "\xff\x25", 2);

    if (!jump)
        return 0;
    cursor_seek(&code, jump + 2 - code.data);

    const int32_t distance = (int32_t)cursor_u32(&code);

    return start + code.position + distance;
}

/* adrp x16, page; ldr x17, [x16, #offset] */
static uint64_t arm_slot(struct cursor code, uint64_t start)
{
    const uint32_t adrp = cursor_u32(&code);
    const uint32_t load = cursor_u32(&code);
    const uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

    if ((adrp & 0x9f00001f) != 0x90000010)
        return 0;
    return (start & ~0xfffULL) + (uint64_t)((int32_t)(pages << 11) * 2LL) +
           (load >> 10 & 0xfff) * 8;
}

static const char *slot_target(Elf *elf, uint64_t slot)
{
    static const char *const tables[] = {".rela.plt", ".rela.dyn"};
    struct symtab symbols;
    GElf_Rela relocation;

    for (size_t t = 0; t < G_N_ELEMENTS(tables) && symtab_open(elf, SHT_DYNSYM, &symbols); t++) {
        Elf_Data *data = elf_getdata(elf_file_find_section(elf, tables[t]), NULL);

        for (int i = 0; gelf_getrela(data, i, &relocation); i++)
            if (relocation.r_offset == slot)
                return symtab_name(&symbols, GELF_R_SYM(relocation.r_info));
    }
    return "";
}

static void name_stub(Elf *elf, const struct section_data *plt, size_t stub_bytes, uint64_t address,
                      struct naming *out)
{
    const uint64_t offset = (address - plt->address) / stub_bytes * stub_bytes;
    const uint64_t start = plt->address + offset;
    const struct cursor code =
        cursor_over(plt->bytes + offset, MIN(stub_bytes, plt->size_bytes - offset));
    GElf_Ehdr header;
    const bool is_arm = gelf_getehdr(elf, &header) && header.e_machine == EM_AARCH64;
    const uint64_t slot = is_arm ? arm_slot(code, start) : x86_slot(code, start);
    g_autofree char *target = demangle(slot ? slot_target(elf, slot) : "");

    naming_push(out, target[0] ? g_strconcat(target, "@plt", NULL) : g_strdup("[plt]"));
    out->function_start = start;
    out->function_end = start + code.size;
}

bool plt_name(Elf *elf, uint64_t address, struct naming *out)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct section_data plt;
    GElf_Shdr header;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (!elf_file_section(elf, names[i], &plt) || address - plt.address >= plt.size_bytes ||
            !gelf_getshdr(elf_file_find_section(elf, names[i]), &header))
            continue;
        name_stub(elf, &plt, header.sh_entsize == SHORT_STUB_BYTES ? SHORT_STUB_BYTES : STUB_BYTES,
                  address, out);
        return true;
    }
    return false;
}
