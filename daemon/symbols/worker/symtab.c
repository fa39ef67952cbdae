/* Reads and indexes .symtab, .dynsym and MiniDebugInfo. */
#include "symbols/worker/symtab.h"

#include <inttypes.h>
#include <lzma.h>
#include <string.h>

#include "symbols/worker/naming.h"

enum {
    MAX_EMBEDDED_BYTES = 64 * 1024 * 1024,
    UNPACK_MEMORY_BYTES = 80 * 1024 * 1024
};

bool symtab_open(Elf *elf, GElf_Word type, struct symtab *out)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        *out = (struct symtab){elf, elf_getdata(section, NULL), 0, header.sh_link};
        if (!out->symbols)
            return false;
        out->count = MIN(out->symbols->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT), INT_MAX);
        return true;
    }
    return false;
}

static const char *name_of(const struct symtab *symtab, const GElf_Sym *symbol)
{
    const char *name = elf_strptr(symtab->elf, symtab->names_section, symbol->st_name);

    return name ? name : "";
}

const char *symtab_name(const struct symtab *symtab, size_t index)
{
    GElf_Sym symbol;

    return gelf_getsym(symtab->symbols, (int)index, &symbol) ? name_of(symtab, &symbol) : "";
}

/* Assembly often leaves a function's type out. Its local labels have no size, and are no names. */
static bool is_function(const GElf_Sym *symbol)
{
    const int type = GELF_ST_TYPE(symbol->st_info);

    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || symbol->st_name == 0)
        return false;
    if (type == STT_NOTYPE)
        return symbol->st_size > 0 || GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

/* Lower is better: `free` over `cfree@GLIBC_2.2.5`, `__libc_free` and `__GI___libc_free`. */
static uint64_t alias_rank(const struct symtab *symtab, const struct range *range)
{
    GElf_Sym symbol = {0};

    gelf_getsym(symtab->symbols, (int)range->value, &symbol);

    const char *name = name_of(symtab, &symbol);
    const uint64_t underscores = MIN(strspn(name, "_"), UINT8_MAX);

    return (uint64_t)(range->size_bytes == 0) << 48 | underscores << 40 |
           (uint64_t)(GELF_ST_BIND(symbol.st_info) == STB_LOCAL) << 32 |
           (uint32_t)strcspn(name, "@");
}

static void drop_aliases(const struct symtab *symtab, GArray *ranges)
{
    struct range *all = (struct range *)(void *)ranges->data;
    guint kept = 0;

    for (guint i = 0; i < ranges->len; i++) {
        if (kept == 0 || all[kept - 1].start != all[i].start)
            all[kept++] = all[i];
        else if (alias_rank(symtab, &all[i]) < alias_rank(symtab, &all[kept - 1]))
            all[kept - 1] = all[i];
    }
    g_array_set_size(ranges, kept);
}

GArray *symtab_index(const struct symtab *symtab)
{
    GArray *ranges = ranges_new();
    GElf_Sym symbol;

    for (size_t i = 0; i < symtab->count && gelf_getsym(symtab->symbols, (int)i, &symbol); i++)
        if (is_function(&symbol))
            ranges_add(ranges, symbol.st_value, symbol.st_size, (uint32_t)i);
    ranges_sort(ranges);
    drop_aliases(symtab, ranges);
    return ranges;
}

const char *symtab_variable_at(const struct symtab *symtab, uint64_t address)
{
    GElf_Sym symbol;

    for (size_t i = 0; i < symtab->count && gelf_getsym(symtab->symbols, (int)i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
            address - symbol.st_value < symbol.st_size)
            return name_of(symtab, &symbol);
    return "";
}

static bool matches(const GPtrArray *patterns, const char *name)
{
    for (guint i = 0; i < patterns->len; i++) {
        const char *pattern = patterns->pdata[i];
        const size_t length = strcspn(pattern, "*");

        if (strncmp(name, pattern, length) == 0 &&
            (pattern[length] == '*' || name[length] == '\0' || name[length] == '@'))
            return true;
    }
    return false;
}

void symtab_find(const struct symtab *symtab, const GPtrArray *patterns, GHashTable *seen,
                 GByteArray *reply)
{
    GElf_Sym symbol;

    for (size_t i = 0; i < symtab->count && gelf_getsym(symtab->symbols, (int)i, &symbol); i++) {
        const char *versioned = name_of(symtab, &symbol);

        if (symbol.st_shndx == SHN_UNDEF || !matches(patterns, versioned))
            continue;

        const struct wire_symbol found = {symbol.st_value, symbol.st_size};
        g_autofree char *name = g_strndup(versioned, strcspn(versioned, "@"));

        if (!g_hash_table_add(seen, g_strdup_printf("%" PRIx64 " %s", found.address, name)))
            continue;
        g_byte_array_append(reply, (const guint8 *)&found, sizeof(found));
        reply_add_text(reply, name);
    }
}

GByteArray *symtab_unpack_embedded(Elf *elf)
{
    GByteArray *image = g_byte_array_new();
    lzma_stream stream = LZMA_STREAM_INIT;
    struct section_data packed;

    if (!elf_file_section(elf, ".gnu_debugdata", &packed))
        return image;

    lzma_ret result = lzma_stream_decoder(&stream, UNPACK_MEMORY_BYTES, 0);

    stream.next_in = packed.bytes;
    stream.avail_in = packed.size_bytes;
    while (result == LZMA_OK && image->len < MAX_EMBEDDED_BYTES) {
        uint8_t piece[16 * 1024];

        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        result = lzma_code(&stream, LZMA_FINISH);
        g_byte_array_append(image, piece, (guint)(sizeof(piece) - stream.avail_out));
    }
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return image;
    g_byte_array_unref(image);
    return g_byte_array_new();
}
