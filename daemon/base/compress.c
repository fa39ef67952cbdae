/* Compresses into one zstd frame, whose header holds the original size. */
#include "base/compress.h"

#include <zstd.h>

enum {
    FAST_LEVEL = 1
};

GBytes *compress_bytes(const void *bytes, size_t size_bytes)
{
    const size_t capacity = ZSTD_compressBound(size_bytes);
    g_autofree void *room = g_malloc(capacity);
    const size_t used_bytes = ZSTD_compress(room, capacity, bytes, size_bytes, FAST_LEVEL);

    return g_bytes_new(room, ZSTD_isError(used_bytes) ? 0 : used_bytes);
}

GBytes *decompress_bytes(GBytes *compressed)
{
    size_t frame_bytes;
    const void *frame = g_bytes_get_data(compressed, &frame_bytes);
    const size_t capacity = frame_bytes ? ZSTD_getFrameContentSize(frame, frame_bytes) : 0;
    void *plain = g_malloc(capacity);
    const size_t size_bytes = ZSTD_decompress(plain, capacity, frame, frame_bytes);

    return g_bytes_new_take(plain, ZSTD_isError(size_bytes) ? 0 : size_bytes);
}
