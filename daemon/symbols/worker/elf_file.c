/* Reads ELF headers, sections and build IDs, through libelf. */
#include "symbols/worker/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

enum {
    EDGE_BYTES = 4096
};

Elf *elf_file_open(int fd)
{
    elf_version(EV_CURRENT);

    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;

    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    if (elf_cntl(elf, ELF_C_FDREAD) < 0)
        return NULL;
    return g_steal_pointer(&elf);
}

const char *elf_file_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;

    return name ? name : "";
}

Elf_Scn *elf_file_find_section(Elf *elf, const char *name)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(elf, &header), name) == 0)
            return section;
    return NULL;
}

bool elf_file_section(Elf *elf, const char *name, struct section_data *out)
{
    Elf_Scn *section = elf_file_find_section(elf, name);
    const Elf_Data *data = elf_rawdata(section, NULL);
    GElf_Shdr header;

    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return false;
    *out = (struct section_data){data->d_buf, data->d_size, header.sh_addr};
    return true;
}

bool elf_file_bytes_at(Elf *elf, uint64_t address, struct section_data *out)
{
    size_t file_bytes = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_bytes);
    GElf_Phdr segment;

    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        const uint64_t skipped = address - segment.p_vaddr;

        if (segment.p_type != PT_LOAD || skipped >= segment.p_filesz ||
            segment.p_offset > file_bytes || segment.p_filesz > file_bytes - segment.p_offset)
            continue;
        *out = (struct section_data){file + segment.p_offset + skipped, segment.p_filesz - skipped,
                                     address};
        return true;
    }
    return false;
}

static void format_build_id(const uint8_t *bytes, ssize_t length, char *out)
{
    out[0] = '\0';
    for (ssize_t i = 0; length <= FILE_BUILD_ID_CHARS / 2 && i < length; i++)
        g_snprintf(out + 2 * i, 3, "%02x", bytes[i]);
}

void elf_file_build_id(Elf *elf, char out[FILE_BUILD_ID_CHARS + 1])
{
    const void *bytes = NULL;
    const ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);

    format_build_id(bytes, length, out);
}

/* With a build ID, only the file's size and its first and last pages are hashed too, to tell a
 * stripped copy from the original. Without one, two builds may differ in a single byte anywhere, so
 * the whole file is hashed. */
uint64_t elf_file_content_id(Elf *elf)
{
    char build_id[FILE_BUILD_ID_CHARS + 1];
    size_t size_bytes = 0;
    const char *file = elf_rawfile(elf, &size_bytes);
    const size_t edge_bytes = MIN(size_bytes, EDGE_BYTES);

    elf_file_build_id(elf, build_id);
    if (!build_id[0])
        return XXH3_64bits(file, size_bytes) | 1;

    uint64_t id = XXH3_64bits_withSeed(build_id, strlen(build_id), size_bytes);

    id = XXH3_64bits_withSeed(file, edge_bytes, id);
    return XXH3_64bits_withSeed(file + size_bytes - edge_bytes, edge_bytes, id) | 1;
}

bool elf_file_has_dwarf(Elf *elf)
{
    return elf_file_find_section(elf, ".debug_info") || elf_file_find_section(elf, ".zdebug_info");
}

/* Split DWARF leaves its addresses in this section. */
bool elf_file_may_be_split(Elf *elf)
{
    return elf_file_find_section(elf, ".debug_addr");
}

void elf_file_segments(Elf *elf, struct file_layout *out)
{
    GElf_Phdr segment;

    for (int i = 0; out->segment_count < FILE_MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            out->segments[out->segment_count++] =
                (struct file_segment){segment.p_offset, segment.p_vaddr, segment.p_filesz,
                                      segment.p_memsz, segment.p_flags};
}

void elf_file_describe(Elf *elf, struct file_description *out)
{
    struct file_layout *layout = &out->layout;
    GElf_Word crc;
    const char *debuglink = dwelf_elf_gnu_debuglink(elf, &crc);
    GElf_Ehdr header;

    gelf_getehdr(elf, &header);
    layout->id = elf_file_content_id(elf);
    layout->machine = header.e_machine;
    elf_file_build_id(elf, layout->build_id);
    elf_file_segments(elf, layout);
    g_strlcpy(out->debuglink, debuglink ? debuglink : "", sizeof(out->debuglink));
    out->has_dwarf = elf_file_has_dwarf(elf);
    out->may_be_split = elf_file_may_be_split(elf);
}

void elf_file_supplement_link(Elf *elf, struct supplement_link *out)
{
    struct section_data link;

    if (!elf_file_section(elf, ".gnu_debugaltlink", &link))
        return;

    const size_t path_bytes = strnlen((const char *)link.bytes, link.size_bytes) + 1;

    if (path_bytes >= link.size_bytes)
        return;
    g_strlcpy(out->path, (const char *)link.bytes, sizeof(out->path));
    format_build_id(link.bytes + path_bytes, (ssize_t)(link.size_bytes - path_bytes),
                    out->build_id);
}

bool elf_file_matches_debug(Elf *elf, Elf *debug)
{
    char wanted[FILE_BUILD_ID_CHARS + 1];
    char found[FILE_BUILD_ID_CHARS + 1];
    GElf_Word crc;
    size_t size_bytes = 0;

    elf_file_build_id(elf, wanted);
    elf_file_build_id(debug, found);
    if (wanted[0] && found[0])
        return strcmp(wanted, found) == 0;

    const Bytef *file = (const Bytef *)elf_rawfile(debug, &size_bytes);

    return file && dwelf_elf_gnu_debuglink(elf, &crc) && crc32_z(0, file, size_bytes) == crc;
}
