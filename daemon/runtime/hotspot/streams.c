/* Decodes HotSpot's compressed streams. The formats are those of its unsigned5.hpp,
 * CompressedLineNumberReadStream and ScopeDesc. */
#include "runtime/hotspot/streams.h"

enum {
    LAST_BYTE_BELOW = 192,
    LINE_ESCAPE = 0xff
};

struct cursor stream_over(GBytes *bytes)
{
    size_t size = 0;
    const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    return cursor_over(data ?: "", size);
}

uint32_t stream_unsigned(struct cursor *cursor, bool avoids_zero_bytes)
{
    uint32_t value = 0;

    for (unsigned shift = 0; shift <= 24; shift += 6) {
        uint32_t byte = cursor_u8(cursor);

        value += (byte - avoids_zero_bytes) << shift;
        if (byte < LAST_BYTE_BELOW)
            break;
    }
    return cursor->failed ? 0 : value;
}

/* In two's complement. */
static uint32_t stream_signed(struct cursor *cursor, bool avoids_zero_bytes)
{
    uint32_t value = stream_unsigned(cursor, avoids_zero_bytes);

    return (value >> 1) ^ -(value & 1);
}

GArray *line_table_decode(struct cursor table, bool avoids_zero_bytes)
{
    GArray *lines = g_array_new(false, false, sizeof(struct line_entry));
    struct line_entry entry = {0};

    for (uint8_t byte = cursor_u8(&table); byte; byte = cursor_u8(&table)) {
        if (byte == LINE_ESCAPE) {
            entry.bytecode_index += stream_signed(&table, avoids_zero_bytes);
            entry.line += stream_signed(&table, avoids_zero_bytes);
        } else {
            entry.bytecode_index += byte >> 3;
            entry.line += byte & 7;
        }
        if (!table.failed)
            g_array_append_val(lines, entry);
    }
    return lines;
}

uint32_t line_table_find(const GArray *lines, uint32_t bytecode_index)
{
    struct line_entry best = {0};

    for (guint i = 0; i < lines->len; i++) {
        struct line_entry entry = g_array_index(lines, struct line_entry, i);

        if (entry.bytecode_index <= bytecode_index && entry.bytecode_index >= best.bytecode_index)
            best = entry;
    }
    return best.line;
}

/* Adds the scope at `offset` and those of its callers that are new. `seen` maps offsets to indexes
 * plus one, since sites share their callers. */
static uint32_t add_scope(const struct scope_source *source, uint32_t offset, GHashTable *seen,
                          GArray *scopes)
{
    struct code_scope fresh[SCOPE_MAX_DEPTH];
    uint32_t offsets[SCOPE_MAX_DEPTH];
    size_t count = 0;

    while (offset && !g_hash_table_contains(seen, GUINT_TO_POINTER(offset))) {
        struct cursor cursor = source->scopes;

        if (count == SCOPE_MAX_DEPTH)
            return SCOPE_NONE;
        cursor_seek(&cursor, offset);
        offsets[count] = offset;
        offset = stream_unsigned(&cursor, source->avoids_zero_bytes);
        fresh[count].method_index = stream_unsigned(&cursor, source->avoids_zero_bytes);

        /* It is stored plus one, and -1 stands for a synchronized method's entry. */
        uint32_t stored_index = stream_unsigned(&cursor, source->avoids_zero_bytes);

        if (cursor.failed || !fresh[count].method_index)
            return SCOPE_NONE;
        fresh[count++].bytecode_index = stored_index ? stored_index - 1 : 0;
    }

    uint32_t caller = GPOINTER_TO_UINT(g_hash_table_lookup(seen, GUINT_TO_POINTER(offset))) - 1;

    while (count--) {
        struct code_scope *scope = &fresh[count];

        scope->caller = caller;
        scope->depth =
            caller == SCOPE_NONE ? 0 : g_array_index(scopes, struct code_scope, caller).depth + 1;
        if (scope->depth == SCOPE_MAX_DEPTH)
            return SCOPE_NONE;
        caller = scopes->len;
        g_array_append_val(scopes, *scope);
        g_hash_table_insert(seen, GUINT_TO_POINTER(offsets[count]), GUINT_TO_POINTER(caller + 1));
    }
    return caller;
}

static uint32_t descriptor_field(const struct scope_source *source, size_t index, size_t field)
{
    struct cursor cursor = source->descriptors;

    cursor_seek(&cursor, index * source->descriptor_bytes + field);
    return cursor_u32(&cursor);
}

struct scope_table scope_table_decode(const struct scope_source *source)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    size_t count =
        source->descriptors.size / MAX(source->descriptor_bytes, sizeof(struct code_site));
    uint32_t last_offset = 0;
    struct scope_table table = {
        .sites = g_array_sized_new(false, false, sizeof(struct code_site), count),
        .scopes = g_array_new(false, false, sizeof(struct code_scope)),
    };

    for (size_t i = 0; i < count; i++) {
        uint32_t scope_offset = descriptor_field(source, i, source->scope_field);
        struct code_site site = {.end_offset = descriptor_field(source, i, source->pc_field)};

        /* The sentinels at both ends have no scope. */
        if (!scope_offset || site.end_offset < last_offset)
            continue;
        site.scope = add_scope(source, scope_offset, seen, table.scopes);
        if (site.scope == SCOPE_NONE)
            break;
        last_offset = site.end_offset;
        g_array_append_val(table.sites, site);
    }
    return table;
}

void scope_table_clear(struct scope_table *table)
{
    g_clear_pointer(&table->sites, g_array_unref);
    g_clear_pointer(&table->scopes, g_array_unref);
}

static const struct code_site *find_site(const struct scope_table *table, uint64_t offset)
{
    guint low = 0;
    guint high = table->sites->len;

    while (low < high) {
        guint middle = low + (high - low) / 2;

        if (g_array_index(table->sites, struct code_site, middle).end_offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < table->sites->len ? &g_array_index(table->sites, struct code_site, low) : NULL;
}

uint32_t scope_table_find(const struct scope_table *table, uint64_t offset)
{
    const struct code_site *site = find_site(table, offset);

    return site ? site->scope : SCOPE_NONE;
}

bool scope_table_describes(const struct scope_table *table, uint64_t offset)
{
    const struct code_site *site = find_site(table, offset);

    return site && site->end_offset == offset;
}

size_t scope_table_chain(const struct scope_table *table, uint32_t scope,
                         const struct code_scope *chain[SCOPE_MAX_DEPTH])
{
    size_t count = 0;

    for (; scope != SCOPE_NONE; count++) {
        const struct code_scope *found = &g_array_index(table->scopes, struct code_scope, scope);

        chain[found->depth] = found;
        scope = found->caller;
    }
    return count;
}
