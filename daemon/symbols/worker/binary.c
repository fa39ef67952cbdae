/* Asks each source of names in turn. An index is built when an address first needs it. */
#include "symbols/worker/binary.h"

#include "symbols/worker/demangle.h"
#include "symbols/worker/fde.h"
#include "symbols/worker/go_table.h"
#include "symbols/worker/plt.h"
#include "symbols/worker/probes.h"
#include "symbols/worker/source_info.h"
#include "symbols/worker/symtab.h"

enum table {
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

/* The files, while one request is served. */
struct view {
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

static struct view view_open(struct binary *binary, const int fds[PART_COUNT])
{
    struct view view = {binary, image_open(fds[PART_MAIN])};

    if (fds[PART_DEBUG] >= 0)
        view.debug = image_open(fds[PART_DEBUG]);
    if (!binary->embedded)
        binary->embedded = symtab_unpack_embedded(view.main);
    if (binary->embedded->len > 0)
        view.embedded = elf_memory((char *)binary->embedded->data, binary->embedded->len);
    symtab_open(view.debug, SHT_SYMTAB, &view.tables[TABLE_DEBUG]);
    symtab_open(view.main, SHT_SYMTAB, &view.tables[TABLE_FULL]);
    symtab_open(view.main, SHT_DYNSYM, &view.tables[TABLE_DYNAMIC]);
    symtab_open(view.embedded, SHT_SYMTAB, &view.tables[TABLE_EMBEDDED]);
    return view;
}

static void view_close(struct view *view)
{
    elf_end(view->main);
    elf_end(view->debug);
    elf_end(view->embedded);
}

static const struct range *find_fde(struct view *view, uint64_t address)
{
    if (!view->binary->fdes)
        view->binary->fdes = fde_list(view->main);
    return ranges_find(view->binary->fdes, address);
}

static const GArray *index_of(struct view *view, enum table table)
{
    GArray **index = &view->binary->indexes[table];

    if (!*index)
        *index = symtab_index(&view->tables[table]);
    return *index;
}

static bool use_symbol(struct view *view, enum table table, const struct range *symbol,
                       uint64_t end, struct naming *out)
{
    const char *name = symtab_name(&view->tables[table], symbol->value);

    if (!name[0])
        return false;
    naming_push(out, demangle(name));
    out->function_start = symbol->start;
    out->function_end = end;
    return true;
}

static bool name_by_size(struct view *view, uint64_t address, struct naming *out)
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        const struct range *symbol = ranges_find(index_of(view, table), address);

        if (symbol && use_symbol(view, table, symbol, range_end(symbol), out))
            return true;
    }
    return false;
}

/* A symbol without a size, as assembly leaves them, is trusted as far as the FDE that it lies in.
 * Without an FDE it reaches the next symbol, but only in a table that lists static functions. */
static bool name_unsized(struct view *view, uint64_t address, struct naming *out)
{
    const struct range *fde = find_fde(view, address);

    for (enum table table = 0; table < TABLE_COUNT; table++) {
        const GArray *index = index_of(view, table);
        const struct range *symbol = ranges_before(index, address);

        if (!symbol || symbol->size_bytes > 0)
            continue;

        const struct range *last = &g_array_index(index, struct range, index->len - 1);

        if (fde && symbol->start >= fde->start)
            return use_symbol(view, table, symbol, range_end(fde), out);
        if (!fde && table <= TABLE_FULL && symbol != last)
            return use_symbol(view, table, symbol, symbol[1].start, out);
    }
    return false;
}

static struct source_info *source_of(struct view *view, const int fds[PART_COUNT])
{
    struct binary *binary = view->binary;
    const enum file_part part = image_has_dwarf(view->debug) ? PART_DEBUG : PART_MAIN;

    if (!binary->source && !binary->lacks_dwarf) {
        if (part == PART_DEBUG || image_has_dwarf(view->main))
            binary->source = source_info_open(fds[part], fds[PART_SUPPLEMENT]);
        binary->lacks_dwarf = !binary->source;
    }
    return binary->source;
}

static void name_address(struct view *view, const int fds[PART_COUNT], bool with_dwarf,
                         uint64_t address, struct naming *out)
{
    if (view->is_go && go_table_name(&view->go, address, out))
        return;
    if (!name_by_size(view, address, out) && !plt_name(view->main, address, out))
        name_unsized(view, address, out);
    if (with_dwarf && (view->binary->source || source_of(view, fds)))
        source_info_name(view->binary->source, address, out);

    const struct range *fde = out->count == 0 ? find_fde(view, address) : NULL;

    if (fde) {
        out->function_start = fde->start;
        out->function_end = range_end(fde);
    }
}

void binary_name(struct binary *binary, const int fds[PART_COUNT], bool with_dwarf,
                 const struct question *questions, size_t count, GByteArray *reply)
{
    struct view view = view_open(binary, fds);
    struct naming naming = {0};

    view.is_go = go_table_open(view.main, &view.go);
    for (size_t i = 0; i < count; i++) {
        name_address(&view, fds, with_dwarf && !binary->lacks_dwarf, questions[i].address, &naming);
        naming_write(&naming, reply);
        naming_clear(&naming);
    }
    view_close(&view);
}

void binary_find(struct binary *binary, const int fds[PART_COUNT], const GPtrArray *patterns,
                 GByteArray *reply)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct view view = view_open(binary, fds);

    for (size_t i = 0; i < TABLE_COUNT; i++)
        symtab_find(&view.tables[i], patterns, seen, reply);
    probes_find(view.main, patterns, reply);
    view_close(&view);
}
