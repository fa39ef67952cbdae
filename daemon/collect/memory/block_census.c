/* Reads the map in batches. */
#include "collect/memory/block_census.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glib.h>

#include "bpf/records/live_blocks.h"

enum {
    BATCH_BLOCKS = 1024
};

struct block_census {
    int map_fd;
    GArray *keys;          /* struct block_key */
    GHashTable *unclaimed; /* by ID, the index of the key */
};

static void census_free(struct block_census *census)
{
    g_array_unref(census->keys);
    g_hash_table_unref(census->unclaimed);
    g_free(census);
}

struct block_census *block_census_take(int map_fd)
{
    struct block_census *census = g_new(struct block_census, 1);
    struct block_key keys[BATCH_BLOCKS];
    uint64_t ids[BATCH_BLOCKS];
    uint64_t place = 0;
    int result = 0;

    *census = (struct block_census){map_fd, g_array_new(false, false, sizeof(*keys)),
                                    g_hash_table_new(NULL, NULL)};
    for (void *from = NULL; result == 0; from = &place) {
        uint32_t count = BATCH_BLOCKS;

        result = bpf_map_lookup_batch(map_fd, from, &place, keys, ids, &count, NULL);
        if (result < 0 && result != -ENOENT) {
            census_free(census);
            return NULL;
        }
        for (uint32_t i = 0; i < count; i++)
            g_hash_table_insert(census->unclaimed, (void *)ids[i],
                                GUINT_TO_POINTER(census->keys->len + i));
        g_array_append_vals(census->keys, keys, count);
    }
    return census;
}

bool block_census_claim(struct block_census *census, uint64_t id)
{
    return g_hash_table_remove(census->unclaimed, (void *)id);
}

bool block_census_finish(struct block_census *census, uint64_t before_ns)
{
    size_t left = census->keys->len;
    GHashTableIter iterator;
    void *id;
    void *index;

    g_hash_table_iter_init(&iterator, census->unclaimed);
    while (g_hash_table_iter_next(&iterator, &id, &index)) {
        const struct block_key *key =
            &g_array_index(census->keys, struct block_key, GPOINTER_TO_UINT(index));
        uint64_t present_id = 0;

        /* Another block may have the address by now. */
        if ((uintptr_t)id < before_ns && !bpf_map_lookup_elem(census->map_fd, key, &present_id) &&
            present_id == (uintptr_t)id)
            left -= bpf_map_delete_elem(census->map_fd, key) == 0;
    }
    census_free(census);
    return left > 0;
}
