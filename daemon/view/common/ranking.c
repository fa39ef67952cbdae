/* An array of rows with a hash table over their keys. */
#include "view/common/ranking.h"

#include <string.h>
#include <xxhash.h>

#include "store/read/reader.h"

enum {
    INDEX_BYTES = 48 /* of a row: its place in the array and the table, and malloc()'s header */
};

struct ranking {
    GPtrArray *rows;
    GHashTable *by_key;
    GStringChunk *texts;
    size_t row_size;
    GDestroyNotify clear;
    struct row_cost cost;
};

static guint hash_key(const void *data)
{
    const struct row_key *key = data;
    return (guint)XXH3_64bits_withSeed(key->numbers, sizeof key->numbers,
                                       key->text ? g_str_hash(key->text) : 0);
}

static gboolean keys_equal(const void *left_data, const void *right_data)
{
    const struct row_key *left = left_data;
    const struct row_key *right = right_data;
    return memcmp(left->numbers, right->numbers, sizeof left->numbers) == 0 &&
           g_strcmp0(left->text, right->text) == 0;
}

struct ranking *ranking_new(size_t row_size, GDestroyNotify clear)
{
    struct ranking *ranking = g_new(struct ranking, 1);
    *ranking = (struct ranking){
        .rows = g_ptr_array_new_with_free_func(g_free),
        .by_key = g_hash_table_new(hash_key, keys_equal),
        .texts = g_string_chunk_new(1024),
        .row_size = row_size,
        .clear = clear,
    };
    return ranking;
}

void ranking_free(struct ranking *ranking)
{
    for (guint i = 0; ranking->clear && i < ranking->rows->len; i++)
        ranking->clear(ranking->rows->pdata[i]);
    g_hash_table_unref(ranking->by_key);
    g_ptr_array_unref(ranking->rows);
    g_string_chunk_free(ranking->texts);
    g_free(ranking);
}

void *ranking_find(const struct ranking *ranking, struct row_key key)
{
    return g_hash_table_lookup(ranking->by_key, &key);
}

const char *ranking_keep_text(struct ranking *ranking, const char *text)
{
    return g_string_chunk_insert_const(ranking->texts, text);
}

void ranking_set_cost(struct ranking *ranking, struct row_cost cost)
{
    ranking->cost = cost;
}

static void charge_row(const struct ranking *ranking, const char *text)
{
    const struct row_cost *cost = &ranking->cost;
    size_t bytes = INDEX_BYTES + ranking->row_size + cost->extra_bytes + (text ? strlen(text) : 0);

    if (cost->reader)
        store_reader_charge(
            cost->reader,
            bytes + (ranking->rows->len < cost->written_rows ? cost->written_bytes : 0));
}

void *ranking_row(struct ranking *ranking, struct row_key key)
{
    struct ranked *row = ranking_find(ranking, key);
    if (row)
        return row;
    charge_row(ranking, key.text);
    row = g_malloc0(ranking->row_size);
    row->key = key;
    if (key.text)
        row->key.text = ranking_keep_text(ranking, key.text);
    g_ptr_array_add(ranking->rows, row);
    g_hash_table_add(ranking->by_key, row);
    return row;
}

void ranking_merge(struct ranking *sum, const struct ranking *term,
                   void (*merge)(void *sum_row, const void *term_row))
{
    for (guint i = 0; i < term->rows->len; i++) {
        const struct ranked *term_row = term->rows->pdata[i];
        struct ranked *sum_row = ranking_row(sum, term_row->key);
        sum_row->weight += term_row->weight;
        if (merge)
            merge(sum_row, term_row);
    }
}

const GPtrArray *ranking_rows(const struct ranking *ranking)
{
    return ranking->rows;
}

static int heavier_first(const void *left_data, const void *right_data)
{
    const struct ranked *left = *(const struct ranked *const *)left_data;
    const struct ranked *right = *(const struct ranked *const *)right_data;
    return (left->weight < right->weight) - (left->weight > right->weight);
}

const GPtrArray *ranking_sorted(struct ranking *ranking)
{
    g_ptr_array_sort(ranking->rows, heavier_first);
    return ranking->rows;
}

json_t *ranking_to_json(struct ranking *ranking, size_t limit, row_describer *describe,
                        const void *context)
{
    const GPtrArray *rows = ranking_sorted(ranking);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(rows->len, limit); i++)
        json_array_append_new(list, describe(rows->pdata[i], context));
    return list;
}

size_t ranking_omitted(const struct ranking *ranking, size_t limit)
{
    return ranking->rows->len - MIN(ranking->rows->len, limit);
}

json_t *ranking_omitted_json(const struct ranking *ranking, size_t limit)
{
    return json_integer((json_int_t)ranking_omitted(ranking, limit));
}
