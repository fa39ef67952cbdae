/* A fork shares its parent's modules, so those to close are found by marking all that are in use.
 */
#include "collect/stacks/volumes.h"

#include "base/clock.h"
#include "collect/stacks/address_space.h"

/* A process is still sampled for a moment after its exit is reported, and a loop may be about to
 * run its program again. */
#define GRACE_NS (400 * NS_PER_MS)

bool volumes_release_ended(GHashTable *spaces, struct modules *modules, uint64_t drained_ns)
{
    GHashTableIter iterator;
    void *value;
    bool any_released = false;
    bool any_held = false;

    for (g_hash_table_iter_init(&iterator, spaces);
         g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct address_space *space = value;

        if (!space->image->ended_ns || space->is_released)
            continue;
        if (space->waiting_count || space->image->ended_ns + GRACE_NS > drained_ns) {
            any_held = true;
            continue;
        }
        address_space_close_jit_map(space);
        space->is_released = any_released = true;
    }
    if (!any_released || !modules_hold_volumes(modules))
        return any_held;
    for (g_hash_table_iter_init(&iterator, spaces);
         g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct address_space *space = value;

        if (!space->is_released)
            modules_mark_in_use(space->image);
    }
    modules_close_unused_on_volumes(modules);
    return any_held;
}

static void close_jit_map(void *process, void *space, void *data)
{
    address_space_close_jit_map(space);
}

void volumes_release_all(GHashTable *spaces, struct modules *modules)
{
    g_hash_table_foreach(spaces, close_jit_map, NULL);
    modules_close_unused_on_volumes(modules);
}
