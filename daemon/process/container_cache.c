/* Reads each container's names once, on another thread. The kubelet writes some of them only after
 * the container has started, so what is missing is looked for a few more times. */
#include "process/container_cache.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define FIRST_PAUSE_NS (NS_PER_SECOND / 2) /* and doubles with each try */
#define PATIENCE_US (250 * G_TIME_SPAN_MILLISECOND)

enum {
    MAX_CACHED = 1024,
    MAX_QUEUED = 1024,
    MAX_TRIES = 7,
};

/* Shared with a thread, which alone uses `found` and `is_complete` while `is_reading` is set. */
struct container_entry {
    struct container_key key;
    char *root;
    struct container_names found;
    bool is_complete;
    int is_reading; /* atomic */
    GMutex lock;
    GCond read;
    struct container_names answer; /* a copy of `found` for the caller */
    unsigned tries;
    int64_t next_try_ns;
};

struct container_cache {
    char *root;
    GHashTable *entries; /* by their keys */
    /* For the host's files, and for users', which may hang. NULL until needed. */
    GThreadPool *pools[2];
};

static void entry_clear(void *data)
{
    struct container_entry *entry = data;

    g_mutex_clear(&entry->lock);
    g_cond_clear(&entry->read);
    g_free(entry->root);
}

static void entry_release(void *entry)
{
    g_atomic_rc_box_release_full(entry, entry_clear);
}

static guint hash_key(const void *key)
{
    return g_str_hash(((const struct container_key *)key)->id) ^
           g_str_hash(((const struct container_key *)key)->pod_uid);
}

static gboolean equal_keys(const void *left, const void *right)
{
    const struct container_key *a = left;
    const struct container_key *b = right;

    return g_str_equal(a->id, b->id) && g_str_equal(a->pod_uid, b->pod_uid) &&
           a->is_podman == b->is_podman && a->owner == b->owner;
}

struct container_cache *container_cache_new(const char *root)
{
    struct container_cache *cache = g_new0(struct container_cache, 1);

    cache->root = g_strdup(root);
    cache->entries = g_hash_table_new_full(hash_key, equal_keys, NULL, entry_release);
    return cache;
}

void container_cache_free(struct container_cache *cache)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cache->pools); i++)
        if (cache->pools[i])
            g_thread_pool_free(cache->pools[i], FALSE, FALSE);
    g_hash_table_unref(cache->entries);
    g_free(cache->root);
    g_free(cache);
}

static void read_entry(void *data, void *unused)
{
    struct container_entry *entry = data;
    AUTO_FD root_fd = open(entry->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct container_names names;

    entry->is_complete = container_state_read(root_fd, &entry->key, &names);
    /* A pod that has been deleted since the last try keeps what was found then. */
    if (*names.name || *names.pod)
        entry->found = names;
    g_mutex_lock(&entry->lock);
    g_atomic_int_set(&entry->is_reading, false);
    g_cond_signal(&entry->read);
    g_mutex_unlock(&entry->lock);
    entry_release(entry);
}

static void await_reading(struct container_entry *entry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&entry->lock);
    int64_t until_us = g_get_monotonic_time() + PATIENCE_US;

    while (g_atomic_int_get(&entry->is_reading) &&
           g_cond_wait_until(&entry->read, &entry->lock, until_us))
        continue;
}

static void start_reading(struct container_cache *cache, struct container_entry *entry,
                          int64_t now_ns)
{
    GThreadPool **pool = &cache->pools[entry->key.owner != 0];

    if (!*pool)
        *pool = g_thread_pool_new(read_entry, NULL, 1, TRUE, NULL);
    entry->next_try_ns = now_ns + (FIRST_PAUSE_NS << entry->tries++);
    if (!*pool || g_thread_pool_unprocessed(*pool) >= MAX_QUEUED)
        return;
    /* So that a container's first samples have its names, however soon they are pushed. Nothing
     * waits for a user's disk, or behind one that hangs. */
    bool waits = entry->tries == 1 && !entry->key.owner && g_thread_pool_unprocessed(*pool) == 0;

    entry->is_reading = true;
    g_thread_pool_push(*pool, g_atomic_rc_box_acquire(entry), NULL);
    if (waits)
        await_reading(entry);
}

static struct container_entry *entry_of(struct container_cache *cache,
                                        const struct container_key *key)
{
    struct container_entry *entry = g_hash_table_lookup(cache->entries, key);

    if (entry)
        return entry;
    if (g_hash_table_size(cache->entries) >= MAX_CACHED)
        g_hash_table_remove_all(cache->entries);
    entry = g_atomic_rc_box_new0(struct container_entry);
    entry->key = *key;
    entry->root = g_strdup(cache->root);
    g_hash_table_insert(cache->entries, &entry->key, entry);
    return entry;
}

/* Returns false while the thread reads. */
static bool take_answer(struct container_entry *entry)
{
    if (g_atomic_int_get(&entry->is_reading))
        return false;
    entry->answer = entry->found;
    return true;
}

static bool may_find_more(const struct container_entry *entry)
{
    return !entry->is_complete && entry->tries < MAX_TRIES;
}

const struct container_names *container_cache_get(struct container_cache *cache, const char *cgroup,
                                                  const char *id, int64_t now_ns, bool *may_grow)
{
    struct container_key key;

    *may_grow = container_key_parse(cgroup, id, &key);
    if (!*may_grow)
        return NULL;

    struct container_entry *entry = entry_of(cache, &key);

    if (take_answer(entry) && may_find_more(entry) && now_ns >= entry->next_try_ns)
        start_reading(cache, entry, now_ns);
    *may_grow = !take_answer(entry) || may_find_more(entry);
    return &entry->answer;
}
