/* A hash table by the frames' identities. */
#include "collect/resolver_frames.h"

#include <glib.h>

enum {
    MAX_IDLE_FRAMES = 16384
};

struct frame_pool {
    GHashTable *by_identity;
};

struct kept_frame {
    struct frame *frame;
    uint64_t sequence;
};

static void free_kept(void *kept)
{
    g_free(((struct kept_frame *)kept)->frame);
    g_free(kept);
}

struct frame_pool *frame_pool_new(void)
{
    struct frame_pool *pool = g_new(struct frame_pool, 1);

    pool->by_identity = g_hash_table_new_full(NULL, NULL, NULL, free_kept);
    return pool;
}

void frame_pool_free(struct frame_pool *pool)
{
    g_hash_table_unref(pool->by_identity);
    g_free(pool);
}

static const struct frame *keep(struct frame_pool *pool, uint64_t key, const struct frame *frame,
                                uint64_t sequence)
{
    struct kept_frame *kept = g_hash_table_lookup(pool->by_identity, GSIZE_TO_POINTER(key));

    if (!kept) {
        kept = g_new(struct kept_frame, 1);
        *kept = (struct kept_frame){frame_copy(frame), sequence};
        g_hash_table_insert(pool->by_identity, GSIZE_TO_POINTER(key), kept);
    }
    kept->sequence = MAX(kept->sequence, sequence);
    return kept->frame;
}

const struct frame *frame_pool_keep(struct frame_pool *pool, const struct frame *frame,
                                    uint64_t sequence)
{
    return keep(pool, frame->identity, frame, sequence);
}

/* The key comes from the old identity, so that the names are hashed only for the first copy. */
const struct frame *frame_pool_recategorize(struct frame_pool *pool, const struct frame *frame,
                                            enum frame_category category, uint64_t sequence)
{
    struct frame changed = *frame;

    changed.category = category;
    return keep(pool, frame->identity + 1 + category, &changed, sequence);
}

static gboolean is_older(void *identity, void *kept, void *sequence)
{
    return ((struct kept_frame *)kept)->sequence < *(const uint64_t *)sequence;
}

void frame_pool_trim(struct frame_pool *pool, uint64_t sequence)
{
    if (g_hash_table_size(pool->by_identity) > MAX_IDLE_FRAMES)
        g_hash_table_foreach_remove(pool->by_identity, is_older, &sequence);
}
