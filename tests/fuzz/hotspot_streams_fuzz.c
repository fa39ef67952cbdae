/* A JVM's tables and names come from memory that its user controls. */
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/slow_path.h"
#include "runtime/hotspot/streams.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool avoids_zero_bytes = size % 2;
    g_autoptr(GArray) lines = line_table_decode(cursor_over(data, size), avoids_zero_bytes);
    g_autofree char *text = java_text_from_modified_utf8(data, size);
    g_autofree char *type = java_type_name(text);
    struct scope_table table = scope_table_decode(&(struct scope_source){
        .descriptors = cursor_over(data, size / 2),
        .scopes = cursor_over(data + size / 2, size - size / 2),
        .descriptor_bytes = 8,
        .scope_field = 4,
        .avoids_zero_bytes = avoids_zero_bytes,
    });

    g_assert(g_utf8_validate(type, -1, NULL));
    line_table_find(lines, size);
    g_array_unref(slow_paths_list(cursor_over(data, size), 0x70));
    for (guint i = 0; i < table.sites->len; i++) {
        const struct code_scope *chain[SCOPE_MAX_DEPTH] = {0};
        uint32_t offset = g_array_index(table.sites, struct code_site, i).end_offset;
        size_t depth = scope_table_chain(&table, scope_table_find(&table, offset), chain);

        g_assert(depth > 0);
        for (size_t level = 0; level < depth; level++)
            g_assert(chain[level] && chain[level]->depth == level);
    }
    scope_table_clear(&table);
    return 0;
}
