/* Opens ELF files, and reads what identifies them. Files are mapped, so one that is truncated
 * meanwhile raises SIGBUS. That ends the worker, and the client starts another. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

#include "symbols/description.h"

struct section_data {
    const uint8_t *bytes;
    size_t size_bytes;
    uint64_t address;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* Returns NULL unless `fd` is a little-endian ELF file. The result does not need `fd`. */
Elf *elf_file_open(int fd);

const char *elf_file_section_name(Elf *elf, const GElf_Shdr *header);

/* The first section of that name with content in the file, or NULL. */
Elf_Scn *elf_file_find_section(Elf *elf, const char *name);
bool elf_file_section(Elf *elf, const char *name, struct section_data *out);

/* The bytes from `address` to the end of the loaded segment that holds it. */
bool elf_file_bytes_at(Elf *elf, uint64_t address, struct section_data *out);

/* Leaves `out` empty if the file has none. */
void elf_file_build_id(Elf *elf, char out[FILE_BUILD_ID_CHARS + 1]);

uint64_t elf_file_content_id(Elf *elf);
bool elf_file_has_dwarf(Elf *elf);
bool elf_file_may_be_split(Elf *elf);
void elf_file_segments(Elf *elf, struct file_layout *out);
void elf_file_describe(Elf *elf, struct file_description *out);
void elf_file_supplement_link(Elf *elf, struct supplement_link *out);

/* Whether `debug` was split from `elf`: by build ID, or without one by the debuglink's CRC. */
bool elf_file_matches_debug(Elf *elf, Elf *debug);
