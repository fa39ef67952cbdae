/* Reads little-endian values from untrusted bytes. A read past the end yields zero, sets `failed`
 * and leaves `position` at the bad byte; so do all later reads. Check `failed` once at the end,
 * and in the condition of every loop. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_remaining(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->position;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->size - cursor->position) {
        cursor->failed = true;
        return NULL;
    }
    cursor->position += size;
    return cursor->data + cursor->position - size;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (cursor->failed || position > cursor->size)
        cursor->failed = true;
    else
        cursor->position = position;
}

/* An unsigned value of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(cursor, size <= sizeof(value) ? size : UINT64_MAX);

    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

static inline int64_t cursor_zigzag(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);

    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A string that ends in a NUL inside the buffer, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t remaining = cursor_remaining(cursor);
    size_t length =
        remaining ? strnlen((const char *)cursor->data + cursor->position, remaining) : 0;
    const uint8_t *bytes = cursor_bytes(cursor, length + 1);

    return bytes ? (const char *)bytes : "";
}
