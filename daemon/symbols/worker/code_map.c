/* Keeps a JIT's code ranges in a tree. They never overlap: a new range trims or replaces older
 * ones. */
#include "symbols/worker/code_map.h"

#include <glib.h>

struct code_map {
    GTree *ranges; /* of struct jit_range, by end */
    size_t max_ranges;
};

static int compare_ends(const void *left, const void *right, void *unused)
{
    const struct jit_range *a = left;
    const struct jit_range *b = right;

    return (a->end > b->end) - (a->end < b->end);
}

struct code_map *code_map_new(size_t max_ranges)
{
    struct code_map *map = g_new(struct code_map, 1);

    *map = (struct code_map){g_tree_new_full(compare_ends, NULL, g_free, NULL), max_ranges};
    return map;
}

void code_map_free(struct code_map *map)
{
    g_tree_unref(map->ranges);
    g_free(map);
}

void code_map_clear(struct code_map *map)
{
    g_tree_remove_all(map->ranges);
}

static const struct jit_range *first_ending_after(const struct code_map *map, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(map->ranges, &(struct jit_range){.end = address});

    return node ? g_tree_node_key(node) : NULL;
}

static void insert(struct code_map *map, struct jit_range range)
{
    if (range.start < range.end)
        g_tree_insert(map->ranges, g_memdup2(&range, sizeof(range)), NULL);
}

static gboolean collect(void *range, void *unused, void *all)
{
    g_ptr_array_add(all, range);
    return FALSE;
}

static int compare_ages(const void *left, const void *right)
{
    const struct jit_range *a = *(const struct jit_range *const *)left;
    const struct jit_range *b = *(const struct jit_range *const *)right;

    return (a->name_offset > b->name_offset) - (a->name_offset < b->name_offset);
}

static void drop_oldest_quarter(struct code_map *map)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    g_tree_foreach(map->ranges, collect, all);
    g_ptr_array_sort(all, compare_ages);
    for (guint i = 0; i <= all->len / 4; i++)
        g_tree_remove(map->ranges, all->pdata[i]);
}

void code_map_add(struct code_map *map, struct jit_range range)
{
    const struct jit_range *found;

    if (range.start >= range.end)
        return;
    while ((found = first_ending_after(map, range.start)) && found->start < range.end) {
        const struct jit_range old = *found;

        g_tree_remove(map->ranges, found);
        insert(map, (struct jit_range){old.start, range.start, old.name_offset});
        insert(map, (struct jit_range){range.end, old.end, old.name_offset});
    }
    insert(map, range);
    if ((size_t)g_tree_nnodes(map->ranges) > map->max_ranges)
        drop_oldest_quarter(map);
}

const struct jit_range *code_map_find(const struct code_map *map, uint64_t address)
{
    const struct jit_range *range = first_ending_after(map, address);

    return range && range->start <= address ? range : NULL;
}
