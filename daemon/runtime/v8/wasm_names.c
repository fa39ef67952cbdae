/* Follows the WebAssembly core specification: "Binary Format", and the appendix "Name Section". */
#include "runtime/v8/wasm_names.h"

#include "base/cursor.h"

enum {
    PREAMBLE_BYTES = 8,
    SECTION_CUSTOM = 0,
    SECTION_EXPORT = 7,
    EXPORT_FUNCTION = 0,
    SUBSECTION_FUNCTIONS = 1,
    HEADER_BYTES = 16, /* an ID, a size, and the title "name" */
    SECTIONS_MAX = 256,
    SECTION_MAX_BYTES = 8 << 20,
    NAMES_MAX = 1 << 17,
    NAME_MAX_BYTES = 2048,
    ENTRY_BYTES = 48,
};

struct wasm_names {
    GHashTable *by_index;
    size_t kept_bytes;
};

/* Steps over a size and that many bytes, and returns a cursor over them. */
static struct cursor take_sized(struct cursor *cursor)
{
    uint64_t size = cursor_varint(cursor);
    const uint8_t *bytes = cursor_bytes(cursor, size);

    return cursor_over(bytes, bytes ? size : 0);
}

static void add_name(struct wasm_names *names, uint32_t index, struct cursor text)
{
    if (!text.size || !text.data[0] || g_hash_table_size(names->by_index) >= NAMES_MAX)
        return;

    char *name = g_utf8_make_valid((const char *)text.data, (gssize)MIN(text.size, NAME_MAX_BYTES));

    names->kept_bytes += ENTRY_BYTES + strlen(name);
    g_hash_table_insert(names->by_index, GUINT_TO_POINTER(index), name);
}

static void read_exports(struct wasm_names *names, struct cursor section)
{
    for (uint64_t left = cursor_varint(&section); left > 0 && !section.failed; left--) {
        struct cursor text = take_sized(&section);
        bool is_function = cursor_u8(&section) == EXPORT_FUNCTION;
        uint32_t index = cursor_varint(&section);

        if (is_function && !section.failed)
            add_name(names, index, text);
    }
}

/* The section may have been cut at SECTION_MAX_BYTES, so the functions' own size is not used. */
static void read_name_section(struct wasm_names *names, struct cursor section)
{
    take_sized(&section);
    while (!section.failed && cursor_u8(&section) != SUBSECTION_FUNCTIONS)
        take_sized(&section);
    cursor_varint(&section);
    for (uint64_t left = cursor_varint(&section); left > 0 && !section.failed; left--) {
        uint32_t index = cursor_varint(&section);

        add_name(names, index, take_sized(&section));
    }
}

static bool has_title(struct cursor *header, const char *title)
{
    struct cursor text = take_sized(header);

    return text.size == strlen(title) && !memcmp(text.data, title, text.size);
}

GHashTable *wasm_names_read(uint64_t module_bytes, wasm_read_fn *read, void *data,
                            size_t *kept_bytes)
{
    struct wasm_names names = {g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    uint64_t offset = PREAMBLE_BYTES;
    bool has_exports = false;
    bool has_names = false;

    for (int i = 0; i < SECTIONS_MAX && offset < module_bytes && !has_names; i++) {
        uint8_t bytes[HEADER_BYTES];
        struct cursor header = cursor_over(bytes, MIN(sizeof(bytes), module_bytes - offset));

        if (!read(offset, bytes, header.size, data))
            break;

        uint8_t id = cursor_u8(&header);
        uint64_t size = cursor_varint(&header);
        uint64_t start = offset + header.position;

        if (header.failed || size > module_bytes - start)
            break;
        offset = start + size;
        has_names = id == SECTION_CUSTOM && has_title(&header, "name");
        if (!has_names && (id != SECTION_EXPORT || has_exports))
            continue;
        has_exports = true;
        size = MIN(size, SECTION_MAX_BYTES);

        g_autofree void *body = g_malloc(size);

        if (body && read(start, body, size, data))
            (has_names ? read_name_section : read_exports)(&names, cursor_over(body, size));
    }
    *kept_bytes = names.kept_bytes;
    return names.by_index;
}
