/* Turns the rows of a Firefox profile's tables into frames and stacks, as samples ask for them. */
#include "format/import/firefox_tables.h"

#include "format/import/address_map.h"
#include "format/import/names.h"
#include "profile/classify.h"
#include "profile/runtime_name.h"

#include <string.h>
#include <xxhash.h>

enum firefox_column_id {
    STACK_PREFIX,
    STACK_PREFIX_OFFSET,
    STACK_FRAME,
    ROW_LOCATION,
    ROW_FUNCTION,
    ROW_LINE,
    ROW_INLINE_DEPTH,
    ROW_LIBRARY,
    FUNCTION_NAME,
    FUNCTION_IS_SCRIPT,
    FUNCTION_FILE,
    FUNCTION_SOURCE,
    FUNCTION_LINE,
    FUNCTION_RESOURCE,
    RESOURCE_LIBRARY,
    SOURCE_FILE,
    FIREFOX_COLUMN_COUNT,
};

static const struct {
    const char *table;
    const char *name;
} column_names[FIREFOX_COLUMN_COUNT] = {
    [STACK_PREFIX] = {"stackTable", "prefix"},
    [STACK_PREFIX_OFFSET] = {"stackTable", "prefixOffset"}, /* from version 66 */
    [STACK_FRAME] = {"stackTable", "frame"},
    [ROW_LOCATION] = {"frameTable", "location"}, /* Gecko's only */
    [ROW_FUNCTION] = {"frameTable", "func"},
    [ROW_LINE] = {"frameTable", "line"},
    [ROW_INLINE_DEPTH] = {"frameTable", "inlineDepth"},
    [ROW_LIBRARY] = {"frameTable", "lib"}, /* from version 70 */
    [FUNCTION_NAME] = {"funcTable", "name"},
    [FUNCTION_IS_SCRIPT] = {"funcTable", "isJS"},
    [FUNCTION_FILE] = {"funcTable", "fileName"},
    [FUNCTION_SOURCE] = {"funcTable", "source"}, /* from version 58 */
    [FUNCTION_LINE] = {"funcTable", "lineNumber"},
    [FUNCTION_RESOURCE] = {"funcTable", "resource"},
    [RESOURCE_LIBRARY] = {"resourceTable", "lib"},
    [SOURCE_FILE] = {"sources", "filename"},
};

struct firefox_tables {
    struct import *import;
    GPtrArray *columns[FIREFOX_COLUMN_COUNT];
    GPtrArray *strings;
    GPtrArray *libraries;
    struct address_map *addresses;
    struct symbol_cache *symbols;
    GHashTable *frames; /* by row */
    GHashTable *stacks; /* by root and row */
    GArray *pending;    /* uint32_t */
};

static GPtrArray *items_of(const struct json_value *array)
{
    GPtrArray *items = g_ptr_array_new();

    FOR_EACH_ITEM (item, array)
        g_ptr_array_add(items, (gpointer)item);
    return items;
}

GPtrArray *firefox_column(const struct json_value *table, const char *name)
{
    const struct json_value *schema = value_member(table, "schema");
    int64_t position = value_index(value_member(schema, name), UINT32_MAX);
    GPtrArray *column = items_of(schema ? NULL : value_member(table, name));

    FOR_EACH_ITEM (row, position < 0 ? NULL : value_member(table, "data")) {
        const struct json_value *cell = value_first(row);
        for (int64_t i = 0; i < position && cell; i++)
            cell = value_next(row, cell);
        g_ptr_array_add(column, (gpointer)cell);
    }
    return column;
}

const struct json_value *firefox_cell(const GPtrArray *column, int64_t row)
{
    return column && row >= 0 && row < column->len ? column->pdata[row] : NULL;
}

/* g_int64_hash() drops the upper half before GLib 2.76. */
static guint hash_key(gconstpointer key)
{
    return (guint)XXH3_64bits(key, sizeof(int64_t));
}

static void replace(GPtrArray **column, GPtrArray *values)
{
    g_clear_pointer(column, g_ptr_array_unref);
    *column = values;
}

void firefox_tables_enter(struct firefox_tables *tables, const struct json_value *thread)
{
    const struct json_value *strings =
        value_member(thread, "stringArray") ?: value_member(thread, "stringTable");
    const struct json_value *libraries = value_member(thread, "libs");

    for (size_t i = 0; i < FIREFOX_COLUMN_COUNT; i++) {
        const struct json_value *table = value_member(thread, column_names[i].table);
        if (table)
            replace(&tables->columns[i], firefox_column(table, column_names[i].name));
    }
    if (strings)
        replace(&tables->strings, items_of(strings));
    if (libraries)
        replace(&tables->libraries, items_of(libraries));
    if (value_member(thread, "stackTable")) {
        g_hash_table_remove_all(tables->frames);
        g_hash_table_remove_all(tables->stacks);
    }
}

static const char *library_path(const struct json_value *library)
{
    return value_text(value_member(library, "path") ?: value_member(library, "name"));
}

static uint64_t address_in(const struct json_value *library, const char *member)
{
    return (uint64_t)CLAMP(value_number(value_member(library, member), 0), 0, 0x1p63);
}

struct firefox_tables *firefox_tables_new(struct import *import, const struct json_value *process)
{
    struct firefox_tables *tables = g_new0(struct firefox_tables, 1);

    tables->import = import;
    tables->addresses = address_map_new();
    tables->symbols = symbol_cache_new(import->profile);
    tables->frames = g_hash_table_new(NULL, NULL);
    tables->stacks = g_hash_table_new_full(hash_key, g_int64_equal, g_free, NULL);
    tables->pending = g_array_new(false, false, sizeof(uint32_t));
    tables->libraries = items_of(value_member(process, "libs"));
    FOR_EACH_ITEM (library, value_member(process, "libs"))
        address_map_add(tables->addresses, address_in(library, "start"), address_in(library, "end"),
                        address_in(library, "offset"), library_path(library));
    firefox_tables_enter(tables, value_member(process, "shared"));
    return tables;
}

void firefox_tables_free(struct firefox_tables *tables)
{
    for (size_t i = 0; i < FIREFOX_COLUMN_COUNT; i++)
        replace(&tables->columns[i], NULL);
    replace(&tables->strings, NULL);
    replace(&tables->libraries, NULL);
    address_map_free(tables->addresses);
    symbol_cache_free(tables->symbols);
    g_hash_table_unref(tables->frames);
    g_hash_table_unref(tables->stacks);
    g_array_unref(tables->pending);
    g_free(tables);
}

/* A cell that holds a row of another table, or a line. Returns -1 for none. */
static int64_t index_at(const struct firefox_tables *tables, enum firefox_column_id id, int64_t row)
{
    return value_index(firefox_cell(tables->columns[id], row), INT32_MAX);
}

static const char *text_at(const struct firefox_tables *tables, enum firefox_column_id id,
                           int64_t row)
{
    return value_text(firefox_cell(tables->strings, index_at(tables, id, row)));
}

/* A script that another has loaded is spelled `loader -> script`. */
static uint32_t intern_script(struct firefox_tables *tables, struct frame frame)
{
    const char *arrow = g_strrstr(frame.file, " -> ");

    frame.file = arrow ? arrow + strlen(" -> ") : frame.file;
    frame.name = *frame.name ? frame.name : "(anonymous)";
    frame.kind = classify_file(frame.file, true);
    return names_intern_function(tables->import->profile, frame);
}

/* Gecko has an address, a label, `name (script:line:column)` or `script:line:column`. The last two
 * may end in `[source]`. */
static uint32_t intern_location(struct firefox_tables *tables, int64_t row)
{
    const char *location = text_at(tables, ROW_LOCATION, row);
    g_autofree char *text = g_strdup(location);
    char *source = strrchr(text, '[');
    char *opening = strstr(text, " (");
    struct frame frame = {.name = "", .file = text};

    if (g_str_has_prefix(text, "0x"))
        return address_map_intern(tables->addresses, tables->import->profile,
                                  g_ascii_strtoull(text, NULL, 16));
    if (source && strcmp(source + 1 + strspn(source + 1, "0123456789"), "]") == 0)
        *source = '\0';
    if (opening && g_str_has_suffix(opening, ")")) {
        opening[strlen(opening) - 1] = '\0';
        *opening = '\0';
        frame = (struct frame){.name = text, .file = opening + 2};
    }
    uint32_t last_number = runtime_name_take_line((char *)frame.file);
    frame.first_line = runtime_name_take_line((char *)frame.file) ?: last_number;
    if (!frame.first_line || (!*frame.name && frame.file[strcspn(frame.file, " :")] != ':'))
        return names_intern_function(tables->import->profile, (struct frame){.name = location});
    frame.line = (uint32_t)MAX(index_at(tables, ROW_LINE, row), 0);
    return intern_script(tables, frame);
}

/* Symbols have their parameters, which pilotlight's names do not. */
static uint32_t intern_symbol(struct firefox_tables *tables, struct frame frame)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    g_autofree char *place = NULL;

    if (g_str_has_prefix(frame.name, "0x")) {
        frame.name = place = names_unnamed(frame.module, g_ascii_strtoull(frame.name, NULL, 16));
        frame.flags |= FRAME_UNNAMED;
        return names_intern_function(tables->import->profile, frame);
    }
    symbol_cache_append(tables->symbols, frame.name,
                        (struct frame){.kind = frame.kind, .module = frame.module}, frames);
    frame.name = profile_frame(tables->import->profile, g_array_index(frames, uint32_t, 0))->name;
    return names_intern_function(tables->import->profile, frame);
}

static uint32_t intern_function(struct firefox_tables *tables, int64_t row)
{
    int64_t function = index_at(tables, ROW_FUNCTION, row);
    int64_t library =
        MAX(index_at(tables, ROW_LIBRARY, row),
            index_at(tables, RESOURCE_LIBRARY, index_at(tables, FUNCTION_RESOURCE, function)));
    int64_t source = index_at(tables, FUNCTION_SOURCE, function);
    struct frame frame = {
        .name = text_at(tables, FUNCTION_NAME, function),
        .file = source < 0 ? text_at(tables, FUNCTION_FILE, function)
                           : text_at(tables, SOURCE_FILE, source),
        .module = library_path(firefox_cell(tables->libraries, library)),
        .line = (uint32_t)MAX(index_at(tables, ROW_LINE, row), 0),
        .first_line = (uint32_t)MAX(index_at(tables, FUNCTION_LINE, function), 0),
        .flags = index_at(tables, ROW_INLINE_DEPTH, row) > 0 ? FRAME_INLINED : 0,
    };

    if (value_is_true(firefox_cell(tables->columns[FUNCTION_IS_SCRIPT], function)))
        return intern_script(tables, frame);
    if (g_str_has_prefix(frame.module, "[kernel"))
        frame.kind = FRAME_KERNEL;
    return *frame.module ? intern_symbol(tables, frame)
                         : names_intern_function(tables->import->profile, frame);
}

static int push_frame(struct firefox_tables *tables, int64_t row, uint32_t *stack)
{
    struct import *import = tables->import;
    bool is_gecko = index_at(tables, ROW_LOCATION, row) >= 0;
    gpointer id = NULL;

    if (!*(is_gecko ? text_at(tables, ROW_LOCATION, row) : "") &&
        !firefox_cell(tables->strings,
                      index_at(tables, FUNCTION_NAME, index_at(tables, ROW_FUNCTION, row))))
        return error_set(import->error, -EINVAL, "its frame %" G_GINT64_FORMAT " has no name", row);
    if (!g_hash_table_lookup_extended(tables->frames, GSIZE_TO_POINTER(row), NULL, &id)) {
        id = GUINT_TO_POINTER((is_gecko ? intern_location : intern_function)(tables, row));
        g_hash_table_insert(tables->frames, GSIZE_TO_POINTER(row), id);
    }
    if (strcmp(profile_frame(import->profile, GPOINTER_TO_UINT(id))->name, "(root)") == 0)
        return 0;
    return import_push(import, stack, GPOINTER_TO_UINT(id));
}

/* Returns -1 for a root, and the row itself for a parent that is wrong. */
static int64_t parent_of(const struct firefox_tables *tables, int64_t row)
{
    const struct json_value *prefix = firefox_cell(tables->columns[STACK_PREFIX], row);
    int64_t offset = index_at(tables, STACK_PREFIX_OFFSET, row);

    if (offset >= 0)
        return offset == 0 ? -1 : offset <= row ? row - offset : row;
    if (!prefix || prefix->type == JSON_VALUE_TEXT)
        return row;
    return index_at(tables, STACK_PREFIX, row);
}

int firefox_tables_push(struct firefox_tables *tables, const struct json_value *index,
                        uint32_t *stack)
{
    const int64_t root = (int64_t)*stack << 32;
    int64_t row = value_index(index, INT32_MAX);
    gpointer known = NULL;
    int result = 0;

    if (row < 0)
        return error_set(tables->import->error, -EINVAL, "a sample's stack is not a row's number");
    g_array_set_size(tables->pending, 0);
    while (row >= 0 &&
           !g_hash_table_lookup_extended(tables->stacks, &(int64_t){root | row}, NULL, &known)) {
        int64_t parent = parent_of(tables, row);
        if (parent >= row)
            return error_set(tables->import->error, -EINVAL,
                             "its stack %" G_GINT64_FORMAT " is missing, or has no earlier parent",
                             row);
        g_array_append_vals(tables->pending, &(uint32_t){row}, 1);
        row = parent;
    }
    *stack = row < 0 ? *stack : GPOINTER_TO_UINT(known);
    for (guint i = tables->pending->len; i-- > 0 && result == 0;) {
        int64_t key = root | g_array_index(tables->pending, uint32_t, i);
        result = push_frame(tables, index_at(tables, STACK_FRAME, key - root), stack);
        g_hash_table_insert(tables->stacks, g_memdup2(&key, sizeof(key)), GUINT_TO_POINTER(*stack));
    }
    return result;
}
