/* The encoder and decoder of pack.h. */
#include "store/series/pack.h"

#include <errno.h>

#include "base/clock.h"
#include "base/cursor.h"

/* Format 1 had the first three, and its times, processes and threads were always differences. */
enum {
    ENCODING_CONSTANT = 0,
    ENCODING_VARINTS = 1,
    ENCODING_ZSTD = 2,
    ENCODING_KIND = 3, /* a mask */
    ENCODING_DIFFERENCES = 4,
    ENCODING_PLANES = 8,
};
enum {
    COLUMN_START,
    COLUMN_LENGTH,
    COLUMN_CELLS
};
enum {
    PACK_VERSION = 2,
    VARINT_MAX_BYTES = 10,
    WORTH_A_BLOCK_BYTES = 256,
    WORTH_COMPRESSING_BYTES = 32,
    COMPRESSION_LEVEL = 3
};

/* Keeps the sum of a start and a length, in nanoseconds, within an int64_t. */
#define TIME_MAX_MS (INT64_MAX / NS_PER_MS / 4)

void packer_clear(struct packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->decompressor);
    g_clear_pointer(&packer->values, g_array_unref);
    g_clear_pointer(&packer->varints, g_byte_array_unref);
    *packer = (struct packer){0};
}

static uint64_t *make_room(struct packer *packer, size_t rows, size_t columns)
{
    if (!packer->values) {
        packer->values = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        packer->varints = g_byte_array_new();
    }
    g_array_set_size(packer->values, rows * columns);
    g_byte_array_set_size(packer->varints, rows * VARINT_MAX_BYTES);
    return (uint64_t *)(void *)packer->values->data;
}

/* Rows are ordered by their keys and times, so these change in small steps. */
static bool is_ordered(const struct series *series, unsigned column)
{
    return column != COLUMN_LENGTH && column < COLUMN_CELLS + series->keys;
}

static uint64_t implied_by_format_1(uint64_t tag)
{
    return tag == COLUMN_START || tag == COLUMN_CELLS + CELL_PROCESS ||
                   tag == COLUMN_CELLS + CELL_TID
               ? ENCODING_DIFFERENCES
               : 0;
}

static uint64_t tag_of(const struct series *series, unsigned column)
{
    return column < COLUMN_CELLS ? column
                                 : COLUMN_CELLS + series->columns[column - COLUMN_CELLS].id;
}

static bool is_constant(const uint64_t *values, size_t count)
{
    return memcmp(values, values + 1, (count - 1) * sizeof(*values)) == 0;
}

static bool is_all_zeros(const uint64_t *values, size_t count)
{
    return values[0] == 0 && is_constant(values, count);
}

static uint64_t zigzag(uint64_t difference)
{
    return (difference << 1) ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
    return (code >> 1) ^ -(code & 1);
}

static size_t put_varint(uint8_t *bytes, uint64_t value)
{
    size_t size = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[size++] = value | 0x80;
    bytes[size] = value;
    return size + 1;
}

static void append_varint(GByteArray *pack, uint64_t value)
{
    uint8_t bytes[VARINT_MAX_BYTES];

    g_byte_array_append(pack, bytes, put_varint(bytes, value));
}

/* Writes the first byte of every varint, then every second byte, and so on. Sets where each of
 * these planes ends. The values are used up. */
static void put_planes(uint8_t *bytes, uint64_t *values, size_t count,
                       size_t ends[VARINT_MAX_BYTES])
{
    size_t size = 0;

    for (int plane = 0; plane < VARINT_MAX_BYTES; plane++) {
        size_t longer = 0;

        for (size_t i = 0; i < count; i++) {
            uint64_t value = values[i];

            bytes[size++] = value < 0x80 ? value : value | 0x80;
            if (value >= 0x80)
                values[longer++] = value >> 7;
        }
        count = longer;
        ends[plane] = size;
    }
}

/* Each large plane gets a zstd block, and so a Huffman table, of its own. Returns false if the
 * result does not fit in `output`. */
static bool compress_planes(struct packer *packer, const size_t ends[VARINT_MAX_BYTES],
                            ZSTD_outBuffer *output)
{
    ZSTD_inBuffer input = {packer->varints->data};
    size_t size = ends[VARINT_MAX_BYTES - 1];

    if (!packer->compressor) {
        packer->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    }
    ZSTD_CCtx_reset(packer->compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(packer->compressor, size);
    for (int plane = 0; input.size < size; plane++) {
        input.size = ends[plane];
        if (input.size < size && input.size - input.pos < WORTH_A_BLOCK_BYTES)
            continue;
        if (ZSTD_compressStream2(packer->compressor, output, &input,
                                 input.size < size ? ZSTD_e_flush : ZSTD_e_end) != 0)
            return false;
    }
    return true;
}

/* The values are used up. */
static void encode_column(struct packer *packer, GByteArray *pack, uint64_t *values, size_t count,
                          bool as_differences)
{
    size_t ends[VARINT_MAX_BYTES];

    if (is_constant(values, count)) {
        append_varint(pack, ENCODING_CONSTANT);
        append_varint(pack, values[0]);
        return;
    }
    for (size_t i = count; as_differences && i-- > 0;)
        values[i] = zigzag(values[i] - (i ? values[i - 1] : 0));
    put_planes(packer->varints->data, values, count, ends);
    size_t size = ends[VARINT_MAX_BYTES - 1];
    g_autofree uint8_t *compressed = g_malloc(size);
    ZSTD_outBuffer output = {compressed, size};
    bool is_smaller = size >= WORTH_COMPRESSING_BYTES && compress_planes(packer, ends, &output);

    append_varint(pack, (is_smaller ? ENCODING_ZSTD : ENCODING_VARINTS) | ENCODING_PLANES |
                            (as_differences ? ENCODING_DIFFERENCES : 0));
    append_varint(pack, is_smaller ? output.pos : size);
    g_byte_array_append(pack, is_smaller ? compressed : packer->varints->data,
                        is_smaller ? output.pos : size);
}

/* An exact wait is as long as its amount, so its length is kept as the difference from that. */
static uint64_t expected_length_ms(const struct series *series, const uint64_t *cells)
{
    return series == &series_table[SERIES_OFFCPU] ? cells[SAMPLE_AMOUNT] / NS_PER_MS : 0;
}

static uint64_t encode_length(const struct series *series, const struct row *row)
{
    if (row->to_ns - row->from_ns < NS_PER_MS)
        return 0;
    uint64_t length_ms = (row->to_ns + NS_PER_MS / 2) / NS_PER_MS - row->from_ns / NS_PER_MS;

    return zigzag(length_ms - expected_length_ms(series, row->cells)) + 1;
}

static int64_t decode_length_ns(const struct series *series, const uint64_t *cells, uint64_t code)
{
    uint64_t difference = unzigzag(code - 1);

    return code ? MIN(expected_length_ms(series, cells) + difference, TIME_MAX_MS) * NS_PER_MS : 0;
}

static GByteArray *encode(struct packer *packer, const struct series *series,
                          const struct row *const *rows, size_t count)
{
    GByteArray *pack = g_byte_array_new();
    unsigned columns = COLUMN_CELLS + series->width;
    uint64_t *values = make_room(packer, count, columns);
    unsigned present = 0;

    for (size_t i = 0; i < count; i++) {
        const struct row *row = rows[i];

        values[COLUMN_START * count + i] = row->from_ns / NS_PER_MS;
        values[COLUMN_LENGTH * count + i] = encode_length(series, row);
        for (unsigned cell = 0; cell < series->width; cell++)
            values[(COLUMN_CELLS + cell) * count + i] = row->cells[cell];
    }
    for (unsigned column = 0; column < columns; column++)
        present += !is_all_zeros(values + column * count, count);
    append_varint(pack, 0);
    append_varint(pack, PACK_VERSION);
    append_varint(pack, count);
    append_varint(pack, present);
    for (unsigned column = 0; column < columns; column++) {
        if (is_all_zeros(values + column * count, count))
            continue;
        append_varint(pack, tag_of(series, column));
        encode_column(packer, pack, values + column * count, count, is_ordered(series, column));
    }
    return pack;
}

static int compare_cells(const struct row *left, const struct row *right, unsigned cell)
{
    return (left->cells[cell] > right->cells[cell]) - (left->cells[cell] < right->cells[cell]);
}

/* The thread comes last of the keys, since the threads of a pool have the same stacks. */
static int compare_rows(const void *a, const void *b, void *series)
{
    const struct row *left = *(struct row *const *)a;
    const struct row *right = *(struct row *const *)b;

    for (unsigned cell = 0; cell < ((const struct series *)series)->keys; cell++)
        if (cell != CELL_TID && left->cells[cell] != right->cells[cell])
            return compare_cells(left, right, cell);
    return compare_cells(left, right, CELL_TID)
               ?: (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

GPtrArray *pack_encode(struct packer *packer, const struct series *series, const GArray *rows)
{
    GPtrArray *packs = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(rows->len);

    for (guint i = 0; i < rows->len; i++)
        g_ptr_array_add(order, series_row_at(series, rows, i));
    g_ptr_array_sort_with_data(order, compare_rows, (void *)series);
    for (guint first = 0; first < rows->len; first += PACK_MAX_ROWS)
        g_ptr_array_add(packs, encode(packer, series, (const struct row **)order->pdata + first,
                                      MIN(rows->len - first, PACK_MAX_ROWS)));
    return packs;
}

static struct cursor open_varints(struct packer *packer, struct cursor *pack, uint64_t encoding)
{
    uint64_t size = cursor_varint(pack);
    const uint8_t *bytes = cursor_bytes(pack, size);

    if (bytes && encoding == ENCODING_VARINTS)
        return cursor_over(bytes, size);
    if (bytes && encoding == ENCODING_ZSTD) {
        if (!packer->decompressor)
            packer->decompressor = ZSTD_createDCtx();
        size = ZSTD_decompressDCtx(packer->decompressor, packer->varints->data,
                                   packer->varints->len, bytes, size);
        if (!ZSTD_isError(size))
            return cursor_over(packer->varints->data, size);
    }
    return (struct cursor){.failed = true};
}

static bool get_planes(struct cursor *cursor, uint64_t *values, size_t count)
{
    const uint8_t *planes[VARINT_MAX_BYTES];
    size_t size = count;

    for (int plane = 0; plane < VARINT_MAX_BYTES; plane++) {
        size_t longer = 0;

        planes[plane] = cursor_bytes(cursor, size);
        for (size_t i = 0; planes[plane] && i < size; i++)
            longer += planes[plane][i] >> 7;
        size = longer;
    }
    if (size || cursor->failed)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t byte = 0x80;

        values[i] = 0;
        for (int plane = 0; byte & 0x80; plane++) {
            byte = *planes[plane]++;
            values[i] |= (byte & 0x7f) << (7 * plane);
        }
    }
    return true;
}

static bool decode_column(struct packer *packer, struct cursor *pack, uint64_t *values,
                          size_t count, uint64_t implied_encoding)
{
    uint64_t encoding = cursor_varint(pack) | implied_encoding;
    uint64_t value = 0;

    if ((encoding & ENCODING_KIND) == ENCODING_CONSTANT) {
        value = cursor_varint(pack);
        for (size_t i = 0; i < count; i++)
            values[i] = value;
        return !pack->failed;
    }
    struct cursor varints = open_varints(packer, pack, encoding & ENCODING_KIND);

    if ((encoding & ENCODING_PLANES) && !get_planes(&varints, values, count))
        return false;
    for (size_t i = 0; !(encoding & ENCODING_PLANES) && i < count; i++)
        values[i] = cursor_varint(&varints);
    for (size_t i = 0; (encoding & ENCODING_DIFFERENCES) && i < count; i++)
        values[i] = value += unzigzag(values[i]);
    return !varints.failed && !cursor_remaining(&varints);
}

static bool skip_column(struct cursor *pack)
{
    uint64_t encoding = cursor_varint(pack);
    uint64_t value_or_size = cursor_varint(pack);

    if ((encoding & ENCODING_KIND) != ENCODING_CONSTANT)
        cursor_bytes(pack, value_or_size);
    return !pack->failed;
}

static bool decode_tagged(struct packer *packer, const struct series *series, struct cursor *pack,
                          uint64_t tag, size_t count, uint64_t implied_encoding)
{
    for (unsigned column = 0; column < COLUMN_CELLS + series->width; column++)
        if (tag_of(series, column) == tag)
            return decode_column(packer, pack,
                                 &g_array_index(packer->values, uint64_t, column * count), count,
                                 implied_encoding);
    return skip_column(pack);
}

static uint64_t columns_in_format_1(const struct series *series)
{
    uint64_t columns = COLUMN_CELLS;

    for (unsigned cell = 0; cell < series->width; cell++)
        columns += series->columns[cell].id < FIRST_ADDED_COLUMN;
    return columns;
}

int pack_decode(struct packer *packer, const struct series *series, const void *data, size_t size)
{
    struct cursor pack = cursor_over(data, size);
    uint64_t count = cursor_varint(&pack);
    bool has_tags = count == 0;

    if (has_tags && cursor_varint(&pack) == PACK_VERSION)
        count = cursor_varint(&pack);
    uint64_t columns = has_tags ? cursor_varint(&pack) : columns_in_format_1(series);

    if (pack.failed || count == 0 || count > PACK_MAX_ROWS)
        return -EUCLEAN;
    uint64_t *values = make_room(packer, count, COLUMN_CELLS + series->width);

    memset(values, 0, packer->values->len * sizeof(*values));
    for (uint64_t i = 0; i < columns; i++) {
        uint64_t tag = has_tags ? cursor_varint(&pack) : i;

        if (!decode_tagged(packer, series, &pack, tag, count,
                           has_tags ? 0 : implied_by_format_1(tag)))
            return -EUCLEAN;
    }
    for (size_t i = 0; i < count; i++)
        if (values[COLUMN_START * count + i] > TIME_MAX_MS)
            return -EUCLEAN;
    return cursor_remaining(&pack) ? -EUCLEAN : (int)count;
}

void pack_row(const struct packer *packer, const struct series *series, size_t count, size_t index,
              struct row *row)
{
    const uint64_t *values = &g_array_index(packer->values, uint64_t, index);

    row->from_ns = values[COLUMN_START * count] * NS_PER_MS;
    for (unsigned cell = 0; cell < series->width; cell++)
        row->cells[cell] = values[(COLUMN_CELLS + cell) * count];
    row->to_ns = row->from_ns + decode_length_ns(series, row->cells, values[COLUMN_LENGTH * count]);
}
