/* Names an address from Go's table, or else from the symbol tables, the PLT and DWARF. Each index
 * is built when an address first needs it. */
#include "symbols/worker/binary.h"

#include "symbols/worker/demangle.h"
#include "symbols/worker/fde.h"
#include "symbols/worker/go_globals.h"
#include "symbols/worker/go_table.h"
#include "symbols/worker/plt.h"
#include "symbols/worker/probes.h"
#include "symbols/worker/source_info.h"
#include "symbols/worker/symtab.h"
#include "symbols/worker/texts.h"
#include "symbols/worker/tls_access.h"

enum symbol_table {
    TABLE_DEBUG,
    TABLE_FULL,
    TABLE_DYNAMIC,
    TABLE_EMBEDDED,
    TABLE_COUNT
};

struct binary {
    GArray *indexes[TABLE_COUNT];
    GArray *fdes;
    GByteArray *embedded;
    struct source_info *source;
    bool lacks_dwarf;
};

/* A binary's files, mapped for the length of one request. */
struct binary_files {
    struct binary *binary;
    Elf *main, *debug, *embedded;
    struct symtab tables[TABLE_COUNT]; /* `symbols` is NULL for one that is missing */
    struct go_table go;
    bool is_go;
};

struct binary *binary_new(void)
{
    return g_new0(struct binary, 1);
}

void binary_free(struct binary *binary)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        g_clear_pointer(&binary->indexes[i], g_array_unref);
    g_clear_pointer(&binary->fdes, g_array_unref);
    g_clear_pointer(&binary->embedded, g_byte_array_unref);
    binary_close_files(binary);
    g_free(binary);
}

bool binary_holds_files(const struct binary *binary)
{
    return binary->source != NULL;
}

void binary_close_files(struct binary *binary)
{
    g_clear_pointer(&binary->source, source_info_free);
}

static struct binary_files files_open(struct binary *binary, const int fds[PART_COUNT])
{
    struct binary_files files = {binary, elf_file_open(fds[PART_MAIN])};

    if (fds[PART_DEBUG] >= 0)
        files.debug = elf_file_open(fds[PART_DEBUG]);
    if (!binary->embedded)
        binary->embedded = symtab_unpack_embedded(files.main);
    if (binary->embedded->len > 0)
        files.embedded = elf_memory((char *)binary->embedded->data, binary->embedded->len);
    symtab_open(files.debug, SHT_SYMTAB, &files.tables[TABLE_DEBUG]);
    symtab_open(files.main, SHT_SYMTAB, &files.tables[TABLE_FULL]);
    symtab_open(files.main, SHT_DYNSYM, &files.tables[TABLE_DYNAMIC]);
    symtab_open(files.embedded, SHT_SYMTAB, &files.tables[TABLE_EMBEDDED]);
    return files;
}

static void files_close(struct binary_files *files)
{
    elf_end(files->main);
    elf_end(files->debug);
    elf_end(files->embedded);
}

static const struct range *find_fde(struct binary_files *files, uint64_t address)
{
    if (!files->binary->fdes)
        files->binary->fdes = fde_list(files->main);
    return ranges_find(files->binary->fdes, address);
}

static const GArray *index_of(struct binary_files *files, enum symbol_table table)
{
    GArray **index = &files->binary->indexes[table];

    if (!*index)
        *index = symtab_index(&files->tables[table]);
    return *index;
}

static bool use_symbol(struct binary_files *files, enum symbol_table table,
                       const struct range *symbol, uint64_t end, struct naming *out)
{
    const char *name = symtab_name(&files->tables[table], symbol->value);

    if (!name[0])
        return false;
    naming_push(out, demangle(name));
    out->function_start = symbol->start;
    out->function_end = end;
    return true;
}

static bool name_by_size(struct binary_files *files, uint64_t address, struct naming *out)
{
    for (enum symbol_table table = 0; table < TABLE_COUNT; table++) {
        const struct range *symbol = ranges_find(index_of(files, table), address);

        if (symbol && use_symbol(files, table, symbol, range_end(symbol), out))
            return true;
    }
    return false;
}

/* A symbol without a size, as assembly leaves them, is trusted as far as the FDE that it lies in.
 * Without an FDE it reaches the next symbol, but only in a table that lists static functions. */
static bool name_unsized(struct binary_files *files, uint64_t address, struct naming *out)
{
    const struct range *fde = find_fde(files, address);

    for (enum symbol_table table = 0; table < TABLE_COUNT; table++) {
        const GArray *index = index_of(files, table);
        const struct range *symbol = ranges_before(index, address);

        if (!symbol || symbol->size_bytes > 0)
            continue;

        const struct range *last = &g_array_index(index, struct range, index->len - 1);

        if (fde && symbol->start >= fde->start)
            return use_symbol(files, table, symbol, range_end(fde), out);
        if (!fde && table <= TABLE_FULL && symbol != last)
            return use_symbol(files, table, symbol, symbol[1].start, out);
    }
    return false;
}

static struct source_info *source_of(struct binary_files *files, const int fds[PART_COUNT])
{
    struct binary *binary = files->binary;
    const enum file_part part = elf_file_has_dwarf(files->debug) ? PART_DEBUG : PART_MAIN;

    if (!binary->source && !binary->lacks_dwarf) {
        if (part == PART_DEBUG || elf_file_has_dwarf(files->main))
            binary->source = source_info_open(fds[part], fds[PART_SUPPLEMENT]);
        binary->lacks_dwarf = !binary->source;
    }
    return binary->source;
}

static bool is_data(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz)
            return (segment.p_flags & (PF_W | PF_X)) == PF_W;
    return false;
}

static void name_variable(struct binary_files *files, uint64_t address, struct naming *out)
{
    for (enum symbol_table table = 0; table < TABLE_COUNT && out->count == 0; table++) {
        const char *name = symtab_variable_at(&files->tables[table], address);

        if (*name)
            naming_push(out, demangle(name));
    }
}

static void name_address(struct binary_files *files, const int fds[PART_COUNT], bool with_dwarf,
                         uint64_t address, struct naming *out)
{
    if (is_data(files->main, address)) {
        name_variable(files, address, out);
        return;
    }
    if (files->is_go && go_table_name(&files->go, address, out))
        return;
    if (!name_by_size(files, address, out) && !plt_name(files->main, address, out))
        name_unsized(files, address, out);
    if (with_dwarf && (files->binary->source || source_of(files, fds)))
        source_info_name(files->binary->source, address, out);

    const struct range *fde = out->count == 0 ? find_fde(files, address) : NULL;

    if (fde) {
        out->function_start = fde->start;
        out->function_end = range_end(fde);
    }
}

void binary_name(struct binary *binary, const int fds[PART_COUNT], bool with_dwarf,
                 const struct question *questions, size_t count, GByteArray *reply)
{
    struct binary_files files = files_open(binary, fds);
    struct naming naming = {0};

    files.is_go = go_table_open(files.main, &files.go);
    for (size_t i = 0; i < count; i++) {
        name_address(&files, fds, with_dwarf && !binary->lacks_dwarf, questions[i].address,
                     &naming);
        naming_write(&naming, reply);
        naming_clear(&naming);
    }
    files_close(&files);
}

bool binary_want_split(struct binary *binary, const int fds[PART_COUNT],
                       const struct question *questions, size_t count, GByteArray *reply)
{
    if (!binary->source) {
        struct binary_files files = files_open(binary, fds);

        /* Go's own table names nearly all of its code, and its DWARF is slow to unpack. */
        if (!elf_file_find_section(files.main, ".go.buildinfo"))
            source_of(&files, fds);
        files_close(&files);
    }
    return binary->source && source_info_want_split(binary->source, questions, count, reply);
}

void binary_add_split(struct binary *binary, const int *fds, size_t count)
{
    if (binary->source)
        source_info_add_split(binary->source, fds, count);
}

static void find_derived(Elf *elf, const char *pattern, GByteArray *reply)
{
    struct section_data section;

    if (g_str_equal(pattern, GO_SYMBOLS))
        go_globals_find(elf, reply);
    else if (g_str_has_prefix(pattern, TLS_SYMBOL_PREFIX))
        tls_access_find(elf, pattern, reply);
    else if (g_str_has_prefix(pattern, SECTION_SYMBOL_PREFIX) &&
             elf_file_section(elf, pattern + strlen(SECTION_SYMBOL_PREFIX), &section))
        reply_add_symbol(reply, pattern, (struct wire_symbol){section.address, section.size_bytes});
}

void binary_find(struct binary *binary, const int fds[PART_COUNT], const GPtrArray *patterns,
                 GByteArray *reply)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct binary_files files = files_open(binary, fds);

    for (size_t i = 0; i < TABLE_COUNT; i++)
        symtab_find(&files.tables[i], patterns, seen, reply);
    probes_find(files.main, patterns, reply);
    texts_find(files.main, patterns, reply);
    for (guint i = 0; files.main && i < patterns->len; i++)
        find_derived(files.main, patterns->pdata[i], reply);
    files_close(&files);
}
