/* Keeps copies of frames in a hash table, keyed by their identity. */
#include "profile/frame_pool.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_IDLE_FRAMES = 16384,
    RECENT_COUNT = 1024
};

struct frame_pool {
    GHashTable *by_identity;
    struct kept_frame *recents[RECENT_COUNT]; /* a direct-mapped cache in front of the table */
};

struct kept_frame {
    uint64_t key;
    struct frame *frame;
    uint64_t stamp;
};

static void free_kept(void *kept)
{
    g_free(((struct kept_frame *)kept)->frame);
    g_free(kept);
}

struct frame_pool *frame_pool_new(void)
{
    struct frame_pool *pool = g_new0(struct frame_pool, 1);

    pool->by_identity = g_hash_table_new_full(NULL, NULL, NULL, free_kept);
    return pool;
}

void frame_pool_free(struct frame_pool *pool)
{
    g_hash_table_unref(pool->by_identity);
    g_free(pool);
}

static struct kept_frame *find(struct frame_pool *pool, uint64_t key)
{
    struct kept_frame **recent = &pool->recents[key % RECENT_COUNT];

    if (!*recent || (*recent)->key != key)
        *recent = g_hash_table_lookup(pool->by_identity, GSIZE_TO_POINTER(key));
    return *recent;
}

static const struct frame *keep(struct frame_pool *pool, uint64_t key, const struct frame *frame,
                                enum frame_category category, uint64_t stamp)
{
    struct kept_frame *kept = find(pool, key);

    if (!kept) {
        struct frame changed = *frame;

        changed.category = category;
        kept = g_new(struct kept_frame, 1);
        *kept = (struct kept_frame){key, frame_copy(&changed), stamp};
        g_hash_table_insert(pool->by_identity, GSIZE_TO_POINTER(key), kept);
    }
    kept->stamp = MAX(kept->stamp, stamp);
    return kept->frame;
}

const struct frame *frame_pool_keep(struct frame_pool *pool, const struct frame *frame,
                                    uint64_t stamp)
{
    return keep(pool, frame->identity, frame, frame->category, stamp);
}

/* The key comes from the old identity, so that the names are hashed only for the first copy. */
const struct frame *frame_pool_recategorize(struct frame_pool *pool, const struct frame *frame,
                                            enum frame_category category, uint64_t stamp)
{
    return keep(pool, frame->identity + 1 + category, frame, category, stamp);
}

static gboolean is_older(void *identity, void *kept, void *stamp)
{
    return ((struct kept_frame *)kept)->stamp < *(const uint64_t *)stamp;
}

bool frame_pool_trim(struct frame_pool *pool, uint64_t stamp)
{
    if (g_hash_table_size(pool->by_identity) <= MAX_IDLE_FRAMES)
        return false;
    memset(pool->recents, 0, sizeof(pool->recents));
    return g_hash_table_foreach_remove(pool->by_identity, is_older, &stamp) > 0;
}
