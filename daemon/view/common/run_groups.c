/* Tells groups of short runs apart. */
#include "view/common/run_groups.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

struct row_key run_group_key(const struct store_process *about)
{
    return (struct row_key){{0, hash(about->exe), hash(about->parent_name), hash(about->cgroup)},
                            about->name};
}

bool run_group_is_forks(const struct store_process *about)
{
    return g_str_equal(about->name, about->parent_name);
}
