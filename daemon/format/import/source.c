/* Reads an input through a chain of buffers: the file, then perhaps gzip, then perhaps UTF-16. Each
 * fills itself from the one before. */
#include "format/import/source.h"

#include <stdint.h>
#include <string.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 1 << 16,
    MAX_GZIP_LAYERS = 2,
    MAX_CHARACTER_BYTES = 4,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATES_END = 0xe000
};

struct source {
    /* Writes up to CHUNK_BYTES. Returns how many, 0 at the end, or an error. */
    int (*produce)(struct source *source, char *chunk, struct error *error);
    struct source *inner;
    GString *buffer;
    size_t position;
    size_t line_number;
    bool has_ended;
    char line_end;
    FILE *file;
    z_stream *gzip;
    bool is_between_members;
    uint64_t packed_bytes;
    uint64_t inflated_bytes;
    bool is_big_endian;
};

static struct source *layer_new(int (*produce)(struct source *, char *, struct error *),
                                struct source *inner)
{
    struct source *source = g_new0(struct source, 1);

    source->produce = produce;
    source->inner = inner;
    source->buffer = g_string_new(NULL);
    source->line_end = '\n';
    return source;
}

void source_free(struct source *source)
{
    while (source) {
        struct source *inner = source->inner;
        if (source->gzip)
            inflateEnd(source->gzip);
        g_free(source->gzip);
        g_string_free(source->buffer, true);
        g_free(source);
        source = inner;
    }
}

int source_peek(struct source *source, size_t wanted, const char **bytes, size_t *size,
                struct error *error)
{
    GString *buffer = source->buffer;

    while (buffer->len - source->position < wanted && !source->has_ended) {
        g_string_erase(buffer, 0, (gssize)source->position);
        source->position = 0;
        size_t used = buffer->len;
        g_string_set_size(buffer, used + CHUNK_BYTES);
        int produced = source->produce(source, buffer->str + used, error);
        g_string_truncate(buffer, used + MAX(produced, 0));
        if (produced < 0)
            return produced;
        source->has_ended = produced == 0;
    }
    *bytes = buffer->str + source->position;
    *size = buffer->len - source->position;
    return 0;
}

void source_skip(struct source *source, size_t size)
{
    source->position += size;
}

static int produce_from_file(struct source *source, char *chunk, struct error *error)
{
    size_t size = fread(chunk, 1, CHUNK_BYTES, source->file);

    if (ferror(source->file))
        return error_set(error, error_from_errno(), "cannot read it: %s", g_strerror(errno));
    return (int)size;
}

static bool is_gzip(const char *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

/* Files that were joined with cat have several members. Like gzip, ignore what follows the last. */
static int produce_from_gzip(struct source *source, char *chunk, struct error *error)
{
    z_stream *stream = source->gzip;

    stream->next_out = (Bytef *)chunk;
    stream->avail_out = CHUNK_BYTES;
    while (stream->avail_out == CHUNK_BYTES) {
        const char *bytes = NULL;
        size_t size = 0;
        int result = source_peek(source->inner, 2, &bytes, &size, error);
        if (result || (source->is_between_members && !is_gzip(bytes, size)))
            return result;
        stream->next_in = (Bytef *)bytes;
        stream->avail_in = (uInt)size;
        int status = inflate(stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return error_set(error, -EINVAL, "its gzip data is %s",
                             status == Z_BUF_ERROR ? "cut short" : "damaged");
        source_skip(source->inner, size - stream->avail_in);
        source->packed_bytes += size - stream->avail_in;
        source->is_between_members = status == Z_STREAM_END && inflateReset(stream) == Z_OK;
    }
    source->inflated_bytes += CHUNK_BYTES - stream->avail_out;
    /* The ratio is that of all layers together. */
    const struct source *outermost = source->inner->gzip ? source->inner : source;
    if (source->inflated_bytes > SOURCE_FREE_INFLATION_BYTES &&
        source->inflated_bytes > SOURCE_MAX_INFLATION * outermost->packed_bytes)
        return error_set(error, -E2BIG,
                         "it inflates to more than the limit of %d times its size; if that is "
                         "right, pipe it through gunzip",
                         SOURCE_MAX_INFLATION);
    return (int)(CHUNK_BYTES - stream->avail_out);
}

static gunichar utf16_unit(const struct source *source, const char *bytes)
{
    const uint8_t first = bytes[0];
    const uint8_t second = bytes[1];

    return source->is_big_endian ? first << 8 | second : second << 8 | first;
}

/* Returns how many bytes the first character takes, or 0 if it is cut short or invalid. iconv would
 * load a module from the host, which a static binary cannot do. */
static size_t decode_utf16(const struct source *source, const char *bytes, size_t size,
                           gunichar *character)
{
    if (size < 2)
        return 0;
    *character = utf16_unit(source, bytes);
    if (*character < HIGH_SURROGATES || *character >= SURROGATES_END)
        return 2;
    if (*character >= LOW_SURROGATES || size < 4)
        return 0;

    const gunichar low = utf16_unit(source, bytes + 2);

    *character = 0x10000 + ((*character - HIGH_SURROGATES) << 10) + (low - LOW_SURROGATES);
    return low >= LOW_SURROGATES && low < SURROGATES_END ? 4 : 0;
}

static int produce_from_utf16(struct source *source, char *chunk, struct error *error)
{
    const char *bytes = NULL;
    size_t size = 0;
    size_t used = 0;
    int produced = 0;
    int result = source_peek(source->inner, 4, &bytes, &size, error);

    if (result || size == 0)
        return result;
    while (produced <= CHUNK_BYTES - MAX_CHARACTER_BYTES) {
        gunichar character = 0;
        const size_t taken = decode_utf16(source, bytes + used, size - used, &character);

        if (taken == 0)
            break;
        used += taken;
        produced += g_unichar_to_utf8(character, chunk + produced);
    }
    source_skip(source->inner, used);
    return produced ?: error_set(error, -EINVAL, "it starts as UTF-16, but does not go on as such");
}

static struct source *add_gzip(struct source *inner)
{
    struct source *source = layer_new(produce_from_gzip, inner);

    source->gzip = g_new0(z_stream, 1);
    if (inflateInit2(source->gzip, MAX_WBITS + 16) != Z_OK)
        g_error("out of memory");
    return source;
}

static struct source *undo_byte_order_mark(struct source *source, const char *bytes)
{
    bool is_big_endian = g_str_has_prefix(bytes, "\xfe\xff");

    if (g_str_has_prefix(bytes, "\xef\xbb\xbf"))
        source_skip(source, 3);
    if (!is_big_endian && !g_str_has_prefix(bytes, "\xff\xfe"))
        return source;
    source_skip(source, 2);
    source = layer_new(produce_from_utf16, source);
    source->is_big_endian = is_big_endian;
    return source;
}

int source_open(FILE *file, struct source **source, struct error *error)
{
    g_autoptr(Source) chain = layer_new(produce_from_file, NULL);
    const char *bytes = NULL;
    size_t size = 0;

    chain->file = file;
    int result = source_peek(chain, 3, &bytes, &size, error);
    for (int layer = 0; result == 0 && layer < MAX_GZIP_LAYERS && is_gzip(bytes, size); layer++) {
        chain = add_gzip(chain);
        result = source_peek(chain, 3, &bytes, &size, error);
    }
    if (result)
        return result;
    chain = undo_byte_order_mark(chain, bytes);
    result = source_peek(chain, CHUNK_BYTES, &bytes, &size, error);
    if (result)
        return result;
    if (!memchr(bytes, '\n', size) && memchr(bytes, '\r', size))
        chain->line_end = '\r';
    *source = g_steal_pointer(&chain);
    return 0;
}

int source_line(struct source *source, char **line, struct error *error)
{
    const char *bytes = NULL;
    const char *end = NULL;
    size_t size = 0;

    for (size_t searched = 0; !end; searched = size) {
        int result = source_peek(source, searched + 1, &bytes, &size, error);
        if (result || size == 0)
            return result;
        end = size == searched ? bytes + size
                               : memchr(bytes + searched, source->line_end, size - searched);
        if ((end ? (size_t)(end - bytes) : size) > SOURCE_MAX_LINE_BYTES)
            return error_set(error, -E2BIG, "line %zu is longer than the limit of %d MiB",
                             source->line_number + 1, SOURCE_MAX_LINE_BYTES >> 20);
    }
    size_t length = end - bytes;
    *line = (char *)bytes;
    source_skip(source, MIN(length + 1, size));
    source->line_number++;
    while (length > 0 && g_ascii_isspace(bytes[length - 1]))
        length--;
    (*line)[length] = '\0';
    return 1;
}

size_t source_line_number(const struct source *source)
{
    return source->line_number;
}
