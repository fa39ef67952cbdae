/* Prepares debug sections for libdw. It would unpack them all at once, so the unwanted ones are
 * hidden. Before 0.189 it cannot unpack zstd, so that is done here. */
#include "symbols/worker/debug_sections.h"

#include <string.h>
#include <zstd.h>

enum {
    COMPRESSED_WITH_ZSTD = 2,
    MAX_UNPACKED_BYTES = 128 * 1024 * 1024
};

static const char *debug_suffix(const char *name)
{
    return g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")
               ? strchr(name, '_') + 1
               : NULL;
}

static bool unpack_zstd(Elf *elf, Elf_Scn *section, size_t size_bytes, GPtrArray *buffers)
{
    const size_t header_bytes = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    Elf_Data *data = elf_getdata(section, NULL);
    void *plain = g_malloc(size_bytes);

    g_ptr_array_add(buffers, plain);
    if (!data || data->d_size < header_bytes ||
        ZSTD_decompress(plain, size_bytes, (const char *)data->d_buf + header_bytes,
                        data->d_size - header_bytes) != size_bytes)
        return false;
    data->d_buf = plain;
    data->d_size = size_bytes;
    data->d_type = ELF_T_BYTE;
    return true;
}

Dwarf *debug_sections_open(Elf *elf, const char *const *wanted, GPtrArray *buffers)
{
    uint64_t room_bytes = MAX_UNPACKED_BYTES;
    GElf_Shdr header;
    GElf_Chdr packed;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *suffix = gelf_getshdr(section, &header)
                                 ? debug_suffix(elf_file_section_name(elf, &header))
                                 : NULL;

        if (!suffix)
            continue;
        if (!g_strv_contains(wanted, suffix)) {
            header.sh_type = SHT_NOBITS;
            /* By the name of a package's index, libdw would take it for a file that is not split.
             */
            header.sh_name = 0;
        } else if (gelf_getchdr(section, &packed)) {
            if (packed.ch_size > room_bytes)
                return NULL;
            room_bytes -= packed.ch_size;
            if (packed.ch_type == COMPRESSED_WITH_ZSTD &&
                unpack_zstd(elf, section, packed.ch_size, buffers))
                header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        }
        gelf_update_shdr(section, &header);
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}
