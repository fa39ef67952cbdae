/* Tables follow each other, and the width of a column depends on the rows of those that it refers
 * to. So every table before the last that is read has to be described. */
#include "runtime/coreclr/metadata.h"

#include <string.h>

#include "base/cursor.h"
#include "runtime/common/peek.h"

enum {
    TYPE_DEF = 2,
    METHOD_DEF = 6,
    NESTED_CLASS = 41,
    GENERIC_PARAM = 42,
    HEADER_BYTES = 1024,
    ROOT_MAGIC = 0x424a5342,
    PE_32_MAGIC = 0x10b,
    CLI_DIRECTORY = 14,
    MAX_NESTING = 8,
    MAX_PARAMETERS = 17,
    MAX_NAME_BYTES = 1024,
};

/* A column is a number of 2 or 4 bytes, an index into a heap (s, g, b), a row of one table (a
 * capital from `plain`), or a coded index (another letter from `coded`). */
static const char *const columns[METADATA_TABLES] = {
    "2sggg", "rss", "4ssdFM",    "F",   "2sb",  "M",   "422sbP", "P",    "22s", "Td",   "psb",
    "2cb",   "atb", "fb",        "2eb", "24T",  "4F",  "b",      "TE",   "E",   "2sd",  "TY",
    "Y",     "2sb", "2Mh",       "Tmm", "s",    "b",   "2wsO",   "4F",   "44",  "4",    "422224bss",
    "4",     "444", "22224bssb", "4A",  "444A", "4sb", "44ssi",  "44si", "TT",  "22os",
};

static const struct column_kind {
    char letter;
    uint8_t tag_bits;
    uint64_t tables; /* a bit for each */
} kinds[] = {
    {'T', 0, 1 << 2},
    {'F', 0, 1 << 4},
    {'M', 0, 1 << 6},
    {'P', 0, 1 << 8},
    {'E', 0, 1 << 20},
    {'Y', 0, 1 << 23},
    {'O', 0, 1 << 26},
    {'A', 0, 1ULL << 35},
    {'d', 2, 1 << 1 | 1 << 2 | 1 << 27},
    {'c', 2, 1 << 4 | 1 << 8 | 1 << 23},
    {'a', 5,
     1 << 0 | 1 << 1 | 1 << 2 | 1 << 4 | 1 << 6 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 14 | 1 << 17 |
         1 << 20 | 1 << 23 | 1 << 26 | 1 << 27 | 1ULL << 32 | 1ULL << 35 | 7ULL << 38 | 7ULL << 42},
    {'f', 1, 1 << 4 | 1 << 8},
    {'e', 2, 1 << 2 | 1 << 6 | 1ULL << 32},
    {'p', 3, 1 << 1 | 1 << 2 | 1 << 6 | 1 << 26 | 1 << 27},
    {'h', 1, 1 << 20 | 1 << 23},
    {'m', 1, 1 << 6 | 1 << 10},
    {'w', 1, 1 << 4 | 1 << 6},
    {'i', 2, 1ULL << 35 | 3ULL << 38},
    {'t', 3, 1 << 6 | 1 << 10},
    {'r', 2, 1 << 0 | 1 << 1 | 1 << 26 | 1ULL << 35},
    {'o', 1, 1 << 2 | 1 << 6},
};

static unsigned column_bytes(const struct metadata *metadata, char letter)
{
    static const char heaps[] = "sgb";

    if (g_ascii_isdigit(letter))
        return letter - '0';
    if (strchr(heaps, letter))
        return metadata->heap_sizes >> (strchr(heaps, letter) - heaps) & 1 ? 4 : 2;
    for (const struct column_kind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        for (size_t table = 0; kind->letter == letter && table < 64; table++) {
            if (kind->tables >> table & 1 && metadata->rows[table] >> (16 - kind->tag_bits))
                return 4;
        }
    }
    return 2;
}

static bool open_tables(const struct process_memory *memory, uint64_t stream, struct metadata *out)
{
    uint8_t bytes[24 + sizeof(out->rows)];
    struct cursor header = cursor_over(bytes, sizeof(bytes));

    if (!stream || process_memory_read(memory, stream, bytes, sizeof(bytes)))
        return false;
    out->heap_sizes = bytes[6];
    cursor_seek(&header, 8);

    uint64_t present = cursor_u64(&header);

    cursor_u64(&header);
    for (size_t table = 0; table < G_N_ELEMENTS(out->rows); table++)
        out->rows[table] = present >> table & 1 ? cursor_u32(&header) : 0;

    uint64_t start = stream + header.position;

    for (size_t table = 0; table < METADATA_TABLES; table++) {
        out->tables[table].start = start;
        for (const char *column = columns[table]; *column; column++)
            out->tables[table].row_bytes += column_bytes(out, *column);
        start += (uint64_t)out->rows[table] * out->tables[table].row_bytes;
    }
    return true;
}

static bool open_root(const struct process_memory *memory, uint64_t root, struct metadata *out)
{
    uint8_t bytes[256];
    struct cursor header = cursor_over(bytes, sizeof(bytes));
    uint64_t tables = 0;

    if (process_memory_read(memory, root, bytes, sizeof(bytes)) ||
        cursor_u32(&header) != ROOT_MAGIC)
        return false;
    cursor_seek(&header, 12);
    cursor_bytes(&header, cursor_u32(&header) + UINT64_C(2));
    *out = (struct metadata){0};
    for (unsigned count = cursor_u16(&header); count && cursor_remaining(&header); count--) {
        uint64_t start = root + cursor_u32(&header);
        uint32_t size_bytes = cursor_u32(&header);
        const char *name = cursor_string(&header);

        cursor_seek(&header, (header.position + 3) / 4 * 4);
        if (g_strcmp0(name, "#~") == 0)
            tables = start;
        if (g_strcmp0(name, "#Strings") == 0) {
            out->strings = start;
            out->strings_bytes = size_bytes;
        }
    }
    return open_tables(memory, tables, out);
}

/* `sections` is at the table of sections. */
static uint64_t file_offset(struct cursor sections, unsigned count, uint32_t address)
{
    while (count-- && cursor_bytes(&sections, 8)) {
        uint32_t size_bytes = cursor_u32(&sections);
        uint32_t start = cursor_u32(&sections);
        uint64_t in_file = cursor_u64(&sections) >> 32;

        if (address - start < size_bytes)
            return in_file + (address - start);
        cursor_bytes(&sections, 16);
    }
    return 0;
}

bool metadata_open(const struct process_memory *memory, uint64_t image, struct metadata *out)
{
    uint8_t bytes[HEADER_BYTES];
    struct cursor header = cursor_over(bytes, sizeof(bytes));

    if (process_memory_read(memory, image, bytes, sizeof(bytes)) || memcmp(bytes, "MZ", 2) != 0)
        return false;
    cursor_seek(&header, 60);

    uint64_t optional = cursor_u32(&header) + UINT64_C(24);

    cursor_seek(&header, optional - 18);

    unsigned section_count = cursor_u16(&header);

    cursor_seek(&header, optional - 4);

    uint64_t sections = optional + cursor_u16(&header);

    cursor_seek(&header, optional);
    cursor_seek(&header,
                optional + (cursor_u16(&header) == PE_32_MAGIC ? 96 : 112) + 8ULL * CLI_DIRECTORY);

    uint32_t cli = cursor_u32(&header);

    cursor_seek(&header, sections);
    if (open_root(memory, image + (uint32_t)peek_int(memory, image + cli + 8), out))
        return true;

    uint32_t root = peek_int(memory, image + file_offset(header, section_count, cli) + 8);

    return open_root(memory, image + file_offset(header, section_count, root), out);
}

struct table_reader {
    const struct process_memory *memory;
    const struct metadata *metadata;
};

/* Rows count from 1. Returns 0 for one that is not there. */
static uint32_t cell(const struct table_reader *read, size_t table, uint32_t row, size_t column)
{
    const struct metadata *metadata = read->metadata;
    uint64_t at = metadata->tables[table].start + (row - 1ULL) * metadata->tables[table].row_bytes;

    for (size_t i = 0; i < column; i++)
        at += column_bytes(metadata, columns[table][i]);
    return row && row <= metadata->rows[table]
               ? peek_bytes(read->memory, at, column_bytes(metadata, columns[table][column]))
               : 0;
}

/* The first row whose value in a sorted column is at least `value`. */
static uint32_t search(const struct table_reader *read, size_t table, size_t column, uint32_t value)
{
    uint32_t low = 0;

    for (uint32_t high = read->metadata->rows[table]; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (cell(read, table, middle + 1, column) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low + 1;
}

static bool append_string(const struct table_reader *read, GString *out, uint32_t index)
{
    char text[MAX_NAME_BYTES];

    if (index >= read->metadata->strings_bytes ||
        process_memory_read_string(read->memory, read->metadata->strings + index, text,
                                   sizeof(text)))
        return false;
    g_string_append(out, text);
    return *text;
}

/* A nested type repeats the parameters of those around it, so only its last `own` are shown. */
static void append_parameters(const struct table_reader *read, GString *out, uint32_t owner,
                              uint32_t own)
{
    uint32_t end = search(read, GENERIC_PARAM, 2, owner + 1);
    uint32_t count = MIN(end - search(read, GENERIC_PARAM, 2, owner), MIN(own, MAX_PARAMETERS));

    for (uint32_t i = 0; i < count; i++) {
        g_string_append_c(out, i ? ',' : '<');
        append_string(read, out, cell(read, GENERIC_PARAM, end - count + i, 3));
    }
    if (count)
        g_string_append_c(out, '>');
}

/* A generic type's name ends with a backquote and the number of its own parameters. */
static char *type_name(const struct table_reader *read, uint32_t type)
{
    g_autoptr(GString) name = g_string_new(NULL);

    if (append_string(read, name, cell(read, TYPE_DEF, type, 2)))
        g_string_append_c(name, '.');
    if (!append_string(read, name, cell(read, TYPE_DEF, type, 1)))
        return NULL;

    const char *mark = strrchr(name->str, '`');

    if (mark) {
        uint32_t own = g_ascii_strtoull(mark + 1, NULL, 10);

        g_string_truncate(name, mark - name->str);
        append_parameters(read, name, 2 * type, own);
    }
    return g_strdup(name->str);
}

char **metadata_method_name(const struct process_memory *memory, const struct metadata *metadata,
                            uint32_t type, uint32_t method)
{
    const struct table_reader read = {memory, metadata};
    g_autoptr(GPtrArray) parts = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    g_autoptr(GString) name = g_string_new(NULL);

    /* A type has the methods from its own first up to the next type's. */
    if (!type || cell(&read, TYPE_DEF, type, 5) > method ||
        cell(&read, TYPE_DEF, type + 1, 5) - 1 < method ||
        !append_string(&read, name, cell(&read, METHOD_DEF, method, 3)))
        return NULL;
    append_parameters(&read, name, 2 * method + 1, MAX_PARAMETERS);
    g_ptr_array_add(parts, g_strdup(name->str));
    while (type && parts->len <= MAX_NESTING) {
        uint32_t nesting = search(&read, NESTED_CLASS, 0, type);
        char *part = type_name(&read, type);

        if (!part)
            return NULL;
        g_ptr_array_insert(parts, 0, part);
        type = cell(&read, NESTED_CLASS, nesting, 0) == type ? cell(&read, NESTED_CLASS, nesting, 1)
                                                             : 0;
    }
    return (char **)g_ptr_array_free(g_steal_pointer(&parts), FALSE);
}
