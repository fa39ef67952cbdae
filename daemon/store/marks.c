/* The bitmaps of marks.h. */
#include "store/marks.h"

enum {
    MAX_BITS = 1 << 25,
    SPARE_BITS = 1 << 16, /* for IDs given out while the marks are in use */
};

struct marks *marks_new(const uint64_t last_ids[TABLE_COUNT])
{
    struct marks *marks = g_new(struct marks, 1);

    for (int table = 0; table < TABLE_COUNT; table++) {
        uint64_t last_id = last_ids[table];

        marks->sizes[table] =
            (last_id < MAX_BITS ? last_id : MAX_BITS + last_id % 4093) + SPARE_BITS;
        marks->bits[table] = g_malloc0(marks->sizes[table] / 8 + 1);
    }
    return marks;
}

void marks_free(struct marks *marks)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        g_free(marks->bits[table]);
    g_free(marks);
}

void marks_set(struct marks *marks, enum dictionary_table table, uint64_t id)
{
    if (!marks)
        return;
    uint64_t bit = id % marks->sizes[table];

    marks->bits[table][bit / 8] |= 1U << (bit % 8);
}

bool marks_has(const struct marks *marks, enum dictionary_table table, uint64_t id)
{
    uint64_t bit = id % marks->sizes[table];

    return marks->bits[table][bit / 8] & (1U << (bit % 8));
}

void marks_set_row(struct marks *marks, const struct series *series, const struct row *row)
{
    for (unsigned i = 0; i < series->keys; i++)
        if (series->columns[i].role <= ROLE_STACK)
            marks_set(marks, (enum dictionary_table)series->columns[i].role, row->cells[i]);
}
