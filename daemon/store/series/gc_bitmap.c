/* The bitmaps of gc_bitmap.h. */
#include "store/series/gc_bitmap.h"

enum {
    MAX_BITS = 1 << 25,
    SPARE_BITS = 1 << 16, /* for IDs given out during the collection */
};

struct gc_bitmap *gc_bitmap_new(const uint64_t last_ids[TABLE_COUNT])
{
    struct gc_bitmap *bitmap = g_new(struct gc_bitmap, 1);

    for (int table = 0; table < TABLE_COUNT; table++) {
        uint64_t last_id = last_ids[table];

        bitmap->sizes[table] =
            (last_id < MAX_BITS ? last_id : MAX_BITS + last_id % 4093) + SPARE_BITS;
        bitmap->bits[table] = g_malloc0(bitmap->sizes[table] / 8 + 1);
    }
    return bitmap;
}

void gc_bitmap_free(struct gc_bitmap *bitmap)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        g_free(bitmap->bits[table]);
    g_free(bitmap);
}

void gc_bitmap_set(struct gc_bitmap *bitmap, enum dictionary_table table, uint64_t id)
{
    if (!bitmap)
        return;
    uint64_t bit = id % bitmap->sizes[table];

    bitmap->bits[table][bit / 8] |= 1U << (bit % 8);
}

bool gc_bitmap_has(const struct gc_bitmap *bitmap, enum dictionary_table table, uint64_t id)
{
    uint64_t bit = id % bitmap->sizes[table];

    return bitmap->bits[table][bit / 8] & (1U << (bit % 8));
}

void gc_bitmap_set_row(struct gc_bitmap *bitmap, const struct series *series, const struct row *row)
{
    for (unsigned i = 0; i < series->keys; i++)
        if (series->columns[i].role <= ROLE_STACK)
            gc_bitmap_set(bitmap, (enum dictionary_table)series->columns[i].role, row->cells[i]);
}
