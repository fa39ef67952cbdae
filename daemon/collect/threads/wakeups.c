/* Keeps the first half of each wake-up, with its frames, until the second arrives. */
#include "collect/threads/wakeups.h"

#include <xxhash.h>

#include "profile/frame_pool.h"
#include "store/series/losses.h"

/* When a crowd of threads is woken at once, all their wakers come before the first of them runs. */
#define MAX_HALVES 32768

struct half {
    struct wakeup_key key;
    uint64_t added_ns;
    bool is_waker;
    struct store_wakeup wakeup;
    char *name;
    struct wait_object *object;
    const struct frame *frames[];
};

struct wakeups {
    struct store_writer *writer;
    GHashTable *halves;
    struct frame_pool *pool; /* stamped with the time */
};

static guint key_hash(gconstpointer key)
{
    return (guint)XXH3_64bits(key, sizeof(struct wakeup_key));
}

static gboolean key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(struct wakeup_key)) == 0;
}

static void half_free(gpointer data)
{
    struct half *half = data;

    g_free(half->name);
    g_free(half->object);
    g_free(half);
}

struct wakeups *wakeups_new(struct store_writer *writer)
{
    struct wakeups *wakeups = g_new0(struct wakeups, 1);

    wakeups->writer = writer;
    wakeups->halves = g_hash_table_new_full(key_hash, key_equal, NULL, half_free);
    wakeups->pool = frame_pool_new();
    return wakeups;
}

void wakeups_free(struct wakeups *wakeups)
{
    g_hash_table_unref(wakeups->halves);
    frame_pool_free(wakeups->pool);
    g_free(wakeups);
}

/* `waker` is NULL if BPF sent it but it could not be held until its other half came. */
static void store(struct wakeups *wakeups, const struct store_wakeup *wakee,
                  const struct store_wakeup *waker)
{
    struct store_wakeup whole = *wakee;

    whole.context = STORE_WAKER_UNKNOWN;
    if (waker) {
        whole.context = waker->context;
        whole.waker = waker->waker;
        whole.waker_stack = waker->waker_stack;
    } else {
        store_writer_loss(wakeups->writer, wakee->time_ns, LOSS_SUBJECT_WAKER "_not_paired", 1);
    }
    store_writer_wakeup(wakeups->writer, &whole);
}

static void keep(struct wakeups *wakeups, const struct wakeup_key *key,
                 const struct store_wakeup *wakeup, bool is_waker, uint64_t now_ns)
{
    size_t depth = is_waker ? wakeup->waker_stack.depth : wakeup->stack.depth;
    struct half *half = g_malloc(sizeof(*half) + depth * sizeof(struct frame *));
    struct store_thread *thread = is_waker ? &half->wakeup.waker : &half->wakeup.thread;
    struct store_stack *stack = is_waker ? &half->wakeup.waker_stack : &half->wakeup.stack;

    *half = (struct half){.key = *key, .added_ns = now_ns, .is_waker = is_waker, .wakeup = *wakeup};
    half->name = g_strdup(thread->name);
    thread->name = half->name;
    half->wakeup.object = half->object = wait_object_copy(wakeup->object);
    for (size_t i = 0; i < depth; i++)
        half->frames[i] = frame_pool_keep(wakeups->pool, stack->frames[i], now_ns);
    stack->frames = half->frames;
    g_hash_table_replace(wakeups->halves, &half->key, half);
}

static void add(struct wakeups *wakeups, const struct wakeup_key *key,
                const struct store_wakeup *wakeup, bool is_waker, uint64_t now_ns)
{
    const struct half *other = g_hash_table_lookup(wakeups->halves, key);

    if (other && other->is_waker != is_waker) {
        store(wakeups, is_waker ? &other->wakeup : wakeup, is_waker ? wakeup : &other->wakeup);
        g_hash_table_remove(wakeups->halves, key);
    } else if (g_hash_table_size(wakeups->halves) < MAX_HALVES) {
        keep(wakeups, key, wakeup, is_waker, now_ns);
    } else if (!is_waker) {
        store(wakeups, wakeup, NULL);
    }
}

void wakeups_add_waker(struct wakeups *wakeups, const struct wakeup_key *key,
                       const struct store_wakeup *half, uint64_t now_ns)
{
    add(wakeups, key, half, true, now_ns);
}

void wakeups_add_wakee(struct wakeups *wakeups, const struct wakeup_key *key,
                       const struct store_wakeup *half, uint64_t now_ns)
{
    add(wakeups, key, half, false, now_ns);
}

void wakeups_expire(struct wakeups *wakeups, uint64_t before_ns, int64_t complete_ns)
{
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, wakeups->halves);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        const struct half *half = value;

        if (half->added_ns >= before_ns && (half->is_waker || half->wakeup.time_ns >= complete_ns))
            continue;
        if (!half->is_waker)
            store(wakeups, &half->wakeup, NULL);
        g_hash_table_iter_remove(&iterator);
    }
    frame_pool_trim(wakeups->pool, before_ns);
}
