/* The set of summed rows of tally.h. */
#include "store/tally.h"

#include <string.h>
#include <xxhash.h>

static size_t key_bytes(const struct tally_entry *entry)
{
    return entry->series->keys * sizeof(uint64_t);
}

static guint hash_entry(const void *key)
{
    const struct tally_entry *entry = key;

    return XXH3_64bits(entry->row.cells, key_bytes(entry));
}

static gboolean entries_equal(const void *a, const void *b)
{
    const struct tally_entry *left = a;
    const struct tally_entry *right = b;

    return memcmp(left->row.cells, right->row.cells, key_bytes(left)) == 0;
}

GHashTable *tally_new(void)
{
    return g_hash_table_new_full(hash_entry, entries_equal, g_free, NULL);
}

static struct tally_entry *tally_entry_new(const struct series *series, const struct row *row)
{
    struct tally_entry *entry =
        g_malloc(offsetof(struct tally_entry, row) + series_row_bytes(series));

    entry->series = series;
    memcpy(&entry->row, row, series_row_bytes(series));
    return entry;
}

void tally_add(GHashTable *tally, const struct series *series, const struct row *row)
{
    struct tally_entry probe = {.series = series};

    memcpy(&probe.row, row, series_row_bytes(series));
    struct tally_entry *entry = g_hash_table_lookup(tally, &probe);

    if (entry)
        row_merge(series, &entry->row, row);
    else
        g_hash_table_add(tally, tally_entry_new(series, row));
}

int tally_compare(const struct tally_entry *left, const struct tally_entry *right)
{
    for (unsigned i = 0; i < left->series->keys; i++)
        if (left->row.cells[i] != right->row.cells[i])
            return left->row.cells[i] < right->row.cells[i] ? -1 : 1;
    return 0;
}

static int compare_pointers(const void *left, const void *right)
{
    return tally_compare(*(struct tally_entry *const *)left, *(struct tally_entry *const *)right);
}

GArray *tally_rows(GHashTable *tally, const struct series *series)
{
    guint count;
    g_autofree struct tally_entry **entries = (void *)g_hash_table_get_keys_as_array(tally, &count);
    GArray *rows = series_new_rows(series);

    qsort(entries, count, sizeof(*entries), compare_pointers);
    for (guint i = 0; i < count; i++)
        g_array_append_vals(rows, &entries[i]->row, 1);
    return rows;
}
