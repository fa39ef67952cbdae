/* Adds up the runtimes' caches, and empties the largest. */
#include "collect/stacks/runtime_caches.h"

#include "collect/stacks/address_space.h"

static size_t bytes_of(const void *space)
{
    return attachments_cache_bytes(&((const struct address_space *)space)->attachments);
}

static void add_bytes(void *process, void *space, void *total)
{
    *(size_t *)total += bytes_of(space);
}

size_t runtime_caches_bytes(GHashTable *spaces)
{
    size_t total = 0;

    g_hash_table_foreach(spaces, add_bytes, &total);
    return total;
}

static int largest_first(const void *left, const void *right)
{
    return (bytes_of(left) < bytes_of(right)) - (bytes_of(left) > bytes_of(right));
}

void runtime_caches_trim(GHashTable *spaces)
{
    size_t total = runtime_caches_bytes(spaces);

    if (total <= RUNTIME_CACHES_MAX_BYTES)
        return;

    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(spaces), largest_first);

    for (GList *link = sorted; link && total > RUNTIME_CACHES_MAX_BYTES / 4 * 3;
         link = link->next) {
        struct address_space *space = link->data;

        total -= bytes_of(space);
        attachments_forget(&space->attachments);
    }
}
