/* Decodes the address ranges of FDEs. libdw splits the section into entries. */
#include "symbols/worker/fde.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70
};

/* Says how large an absolute pointer is, which depends on the file. */
static uint8_t with_size(uint8_t encoding, int elf_class)
{
    return (encoding & FORMAT_MASK) == DW_EH_PE_absptr && elf_class == ELFCLASS32
               ? encoding | DW_EH_PE_udata4
               : encoding;
}

static uint64_t read_value(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_uleb128:
        return cursor_varint(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* `base_address` is the address of the cursor's first byte. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t base_address)
{
    const uint64_t here = base_address + cursor->position;
    const uint64_t value = read_value(cursor, encoding);

    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        return here + value;
    cursor->failed |= (encoding & BASE_MASK) != DW_EH_PE_absptr;
    return value;
}

static uint8_t pointer_encoding(const Dwarf_CIE *cie, int elf_class)
{
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);

    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return with_size(cursor_u8(&data), elf_class);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            read_value(&data, with_size(cursor_u8(&data), elf_class));
    }
    return with_size(DW_EH_PE_absptr, elf_class);
}

static void add_fde(GArray *ranges, const struct section_data *section, const Dwarf_FDE *fde,
                    uint8_t encoding)
{
    struct cursor cursor = cursor_over(section->bytes, fde->end - section->bytes);

    cursor_seek(&cursor, fde->start - section->bytes);

    const uint64_t start = read_pointer(&cursor, encoding, section->address);
    const uint64_t size_bytes = read_value(&cursor, encoding);

    /* A linker leaves the entries of discarded functions at address 0. */
    if (!cursor.failed && start > 0 && size_bytes > 0)
        ranges_add(ranges, start, size_bytes, 0);
}

GArray *fde_parse(const struct section_data *section, bool eh_frame, int elf_class)
{
    const unsigned char identity[EI_NIDENT] = {[EI_CLASS] = elf_class, [EI_DATA] = ELFDATA2LSB};
    GArray *ranges = ranges_new();
    g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL);
    Elf_Data data = {.d_buf = (void *)section->bytes, .d_size = section->size_bytes};
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    void *encoding;

    for (Dwarf_Off offset = 0;
         dwarf_next_cfi(identity, &data, eh_frame, offset, &next, &entry) == 0 && next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry))
            g_hash_table_insert(encodings, GSIZE_TO_POINTER(offset),
                                GUINT_TO_POINTER(pointer_encoding(&entry.cie, elf_class)));
        else if (g_hash_table_lookup_extended(encodings, GSIZE_TO_POINTER(entry.fde.CIE_pointer),
                                              NULL, &encoding))
            add_fde(ranges, section, &entry.fde, GPOINTER_TO_UINT(encoding));
    }
    ranges_sort(ranges);
    return ranges;
}

static bool find_through_segment(Elf *elf, struct section_data *out)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME || !elf_file_bytes_at(elf, segment.p_vaddr, out))
            continue;

        struct cursor header = cursor_over(out->bytes, out->size_bytes);
        const uint8_t encoding = cursor_u32(&header) >> 8;
        const uint64_t address = read_pointer(&header, encoding, out->address);

        return !header.failed && elf_file_bytes_at(elf, address, out);
    }
    return false;
}

GArray *fde_list(Elf *elf)
{
    struct section_data section;

    if (elf_file_section(elf, ".eh_frame", &section) || find_through_segment(elf, &section))
        return fde_parse(&section, true, gelf_getclass(elf));
    return ranges_new();
}
