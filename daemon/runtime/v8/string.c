/* Reads V8 strings. A string is a tree of pieces, which may change while we read it, so the number
 * of pieces that one read visits is limited. */
#include "runtime/v8/string.h"

#include "base/cursor.h"

/* The bits of a string's instance type. */
enum {
    FIRST_OTHER_TYPE = 128,
    REPRESENTATION = 7,
    SEQUENTIAL = 0,
    CONS = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,
    ONE_BYTE = 8,
    UNCACHED = 16,
};

enum {
    PIECES_MAX = 4096,
    CHUNK_UNITS = 8192,
    NAME_MAX_UNITS = 1024
};

struct piece {
    uint64_t string;
    uint32_t skip;
    uint32_t count;
};

struct string_scan {
    const struct v8_heap *heap;
    GArray *pending; /* the last is next */
    v8_units_fn *take;
    void *data;
};

static uint32_t length_of(const struct v8_heap *heap, uint64_t string)
{
    return (uint32_t)v8_heap_field(heap, string, heap->layout.string_length);
}

static bool scan_flat(const struct string_scan *scan, uint64_t chars, size_t unit_bytes,
                      struct piece piece)
{
    uint8_t bytes[CHUNK_UNITS * sizeof(gunichar2)];
    gunichar2 units[CHUNK_UNITS];

    for (uint32_t done = 0; done < piece.count; done += CHUNK_UNITS) {
        size_t count = MIN(piece.count - done, CHUNK_UNITS);
        struct cursor cursor = cursor_over(bytes, count * unit_bytes);

        if (process_memory_read(scan->heap->memory, chars + (piece.skip + done) * unit_bytes, bytes,
                                cursor.size))
            return false;
        for (size_t i = 0; i < count; i++)
            units[i] = unit_bytes == 1 ? cursor_u8(&cursor) : cursor_u16(&cursor);
        scan->take(units, count, scan->data);
    }
    return true;
}

static bool push(const struct string_scan *scan, uint64_t string, uint32_t skip, uint32_t count)
{
    if (count)
        g_array_append_val(scan->pending, ((struct piece){string, skip, count}));
    return true;
}

static bool scan_cons(const struct string_scan *scan, struct piece piece)
{
    const struct v8_heap *heap = scan->heap;
    uint64_t first = v8_heap_field(heap, piece.string, heap->layout.cons_first);
    uint64_t second = v8_heap_field(heap, piece.string, heap->layout.cons_second);
    uint32_t first_length = length_of(heap, first);
    uint32_t skipped = MIN(piece.skip, first_length);
    uint32_t taken = MIN(piece.count, first_length - skipped);

    push(scan, second, piece.skip - skipped, piece.count - taken);
    return push(scan, first, skipped, taken);
}

static bool scan_piece(const struct string_scan *scan, struct piece piece)
{
    const struct v8_heap *heap = scan->heap;
    const struct v8_layout *layout = &heap->layout;
    uint64_t string = piece.string;
    int type = v8_heap_type(heap, string);
    size_t unit_bytes = type & ONE_BYTE ? 1 : 2;

    switch (type < 0 || type >= FIRST_OTHER_TYPE ? -1 : type & REPRESENTATION) {
    case SEQUENTIAL:
        return scan_flat(scan, string - 1 + layout->string_chars, unit_bytes, piece);
    case EXTERNAL:
        /* The address of the characters is cached after that of their resource. */
        return !(type & UNCACHED) &&
               scan_flat(scan, v8_heap_field(heap, string, layout->external_resource + 8),
                         unit_bytes, piece);
    case CONS:
        return scan_cons(scan, piece);
    case SLICED:
        return push(scan, v8_heap_field(heap, string, layout->sliced_parent),
                    piece.skip +
                        v8_small_integer(v8_heap_field(heap, string, layout->sliced_offset)),
                    piece.count);
    case THIN:
        return push(scan, v8_heap_field(heap, string, layout->thin_actual), piece.skip,
                    piece.count);
    default:
        return false;
    }
}

bool v8_string_scan(const struct v8_heap *heap, uint64_t string, uint32_t max_units,
                    v8_units_fn *take, void *data)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct piece));
    const struct string_scan scan = {heap, pending, take, data};
    uint32_t length = length_of(heap, string);

    push(&scan, string, 0, MIN(length, max_units));
    for (int pieces = 0; pending->len; pieces++) {
        struct piece piece = g_array_index(pending, struct piece, pending->len - 1);

        g_array_set_size(pending, pending->len - 1);
        if (pieces == PIECES_MAX || !scan_piece(&scan, piece))
            return false;
    }
    return true;
}

static void append_units(const gunichar2 *units, size_t count, void *data)
{
    g_array_append_vals(data, units, count);
}

char *v8_string_read(const struct v8_heap *heap, uint64_t string)
{
    g_autoptr(GArray) units = g_array_new(FALSE, FALSE, sizeof(gunichar2));

    if (!v8_string_scan(heap, string, NAME_MAX_UNITS, append_units, units) || !units->len)
        return NULL;
    return g_utf16_to_utf8((gunichar2 *)units->data, units->len, NULL, NULL, NULL);
}
