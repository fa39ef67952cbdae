/* The set of summed rows of aggregate.h. */
#include "store/series/aggregate.h"

#include <string.h>
#include <xxhash.h>

static size_t key_bytes(const struct aggregate_entry *entry)
{
    return entry->series->keys * sizeof(uint64_t);
}

static guint hash_entry(const void *key)
{
    const struct aggregate_entry *entry = key;

    return XXH3_64bits(entry->row.cells, key_bytes(entry));
}

static gboolean entries_equal(const void *a, const void *b)
{
    const struct aggregate_entry *left = a;
    const struct aggregate_entry *right = b;

    return memcmp(left->row.cells, right->row.cells, key_bytes(left)) == 0;
}

GHashTable *aggregate_new(void)
{
    return g_hash_table_new_full(hash_entry, entries_equal, g_free, NULL);
}

static struct aggregate_entry *aggregate_entry_new(const struct series *series,
                                                   const struct row *row)
{
    struct aggregate_entry *entry =
        g_malloc(offsetof(struct aggregate_entry, row) + series_row_bytes(series));

    entry->series = series;
    memcpy(&entry->row, row, series_row_bytes(series));
    return entry;
}

void aggregate_add(GHashTable *aggregate, const struct series *series, const struct row *row)
{
    struct aggregate_entry probe = {.series = series};

    memcpy(&probe.row, row, series_row_bytes(series));
    struct aggregate_entry *entry = g_hash_table_lookup(aggregate, &probe);

    if (entry)
        row_merge(series, &entry->row, row);
    else
        g_hash_table_add(aggregate, aggregate_entry_new(series, row));
}

int aggregate_compare(const struct aggregate_entry *left, const struct aggregate_entry *right)
{
    for (unsigned i = 0; i < left->series->keys; i++)
        if (left->row.cells[i] != right->row.cells[i])
            return left->row.cells[i] < right->row.cells[i] ? -1 : 1;
    return 0;
}

static int compare_pointers(const void *left, const void *right)
{
    return aggregate_compare(*(struct aggregate_entry *const *)left,
                             *(struct aggregate_entry *const *)right);
}

GArray *aggregate_rows(GHashTable *aggregate, const struct series *series)
{
    guint count;
    g_autofree struct aggregate_entry **entries =
        (void *)g_hash_table_get_keys_as_array(aggregate, &count);
    GArray *rows = series_new_rows(series);

    qsort(entries, count, sizeof(*entries), compare_pointers);
    for (guint i = 0; i < count; i++)
        g_array_append_vals(rows, &entries[i]->row, 1);
    return rows;
}
