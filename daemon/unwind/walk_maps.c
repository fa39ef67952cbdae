/* Loads code ranges, unwind rows and runtime data into BPF's maps. Rows are loaded in groups of
 * pages and evicted first in, first out. The host cannot see which rows BPF uses, and evicting a
 * group that is in use costs only one more copy of a stack. */
#include "unwind/walk_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <glib.h>
#include <string.h>

#include "bpf/records/stack_record.h"
#include "unwind/rule_set.h"

enum {
    GROUP_SHIFT = 15,
    GROUP_PAGES = 1 << (GROUP_SHIFT - ROW_PAGE_SHIFT),
    PAGE_BYTES = 1 << ROW_PAGE_SHIFT,
    UNUSED_OFFSET = 0xffff,
};

enum map_id {
    MAP_RANGES,
    MAP_ROWS,
    MAP_RUNTIMES,
    MAP_RULES,
    MAP_COUNT
};

static const struct {
    const char *name;
    uint32_t capacity;
} map_table[MAP_COUNT] = {
    [MAP_RANGES] = {"walk_ranges", 16384},
    [MAP_ROWS] = {"walk_rows", 16384},
    [MAP_RUNTIMES] = {"walk_runtimes", 4096},
    [MAP_RULES] = {"walk_rules", WALK_MAX_RULES},
};

struct walk_maps {
    const struct bpf_map *maps[MAP_COUNT];
    size_t used[MAP_COUNT];
    struct rule_set *rules;
    GQueue groups;      /* oldest first; each is a table's number above a group's */
    GHashTable *loaded; /* the same, as a set */
    uint32_t generation;
    uint64_t evictions;
    uint64_t failures;
};

static int size_maps(struct walk_maps *maps, struct bpf_object *object, struct error *error)
{
    struct bpf_map *slots = bpf_object__find_map_by_name(object, "stack_slots");
    int cpus = libbpf_num_possible_cpus();

    if (!slots || cpus < 0 || bpf_map__set_max_entries(slots, 1 + cpus * STACK_SLOTS_PER_CPU) < 0)
        return error_set(error, -EINVAL, "cannot size the stack walker's scratch space");
    for (size_t i = 0; i < MAP_COUNT; i++) {
        struct bpf_map *map = bpf_object__find_map_by_name(object, map_table[i].name);

        if (!map || bpf_map__set_max_entries(map, map_table[i].capacity) < 0)
            return error_set(error, -EINVAL, "cannot size the BPF map %s", map_table[i].name);
        maps->maps[i] = map;
    }
    return 0;
}

int walk_maps_new(struct bpf_object *object, struct walk_maps **out, struct error *error)
{
    g_autofree struct walk_maps *maps = g_new0(struct walk_maps, 1);
    int result = object ? size_maps(maps, object, error) : 0;

    if (result < 0)
        return result;
    maps->rules = rule_set_new(WALK_MAX_RULES);
    maps->loaded = g_hash_table_new(NULL, NULL);
    *out = g_steal_pointer(&maps);
    return 0;
}

void walk_maps_free(struct walk_maps *maps)
{
    rule_set_free(maps->rules);
    g_queue_clear(&maps->groups);
    g_hash_table_unref(maps->loaded);
    g_free(maps);
}

static bool put(struct walk_maps *maps, enum map_id id, const void *key, const void *value)
{
    if (!maps->maps[id])
        return true;

    int fd = bpf_map__fd(maps->maps[id]);

    if (bpf_map_update_elem(fd, key, value, id == MAP_RULES ? BPF_ANY : BPF_NOEXIST) == 0) {
        maps->used[id]++;
        return true;
    }
    if (errno == EEXIST && bpf_map_update_elem(fd, key, value, BPF_EXIST) == 0)
        return true;
    maps->failures++;
    return false;
}

static bool drop(struct walk_maps *maps, enum map_id id, const void *key)
{
    bool found = maps->maps[id] && bpf_map_delete_elem(bpf_map__fd(maps->maps[id]), key) == 0;

    maps->used[id] -= found;
    return found;
}

static void drop_group(struct walk_maps *maps, void *group)
{
    uint64_t bits = GPOINTER_TO_SIZE(group);

    for (uint32_t page = 0; page < GROUP_PAGES; page++) {
        struct row_part_key key = {bits >> 32, (uint32_t)bits * GROUP_PAGES + page, 0};

        while (drop(maps, MAP_ROWS, &key))
            key.part++;
    }
    g_hash_table_remove(maps->loaded, group);
}

static void evict_group(struct walk_maps *maps)
{
    drop_group(maps, g_queue_pop_head(&maps->groups));
    maps->evictions++;
}

void walk_maps_drop_rows(struct walk_maps *maps, uint32_t table)
{
    for (GList *link = maps->groups.head, *next; link; link = next) {
        next = link->next;
        if (GPOINTER_TO_SIZE(link->data) >> 32 == table) {
            drop_group(maps, link->data);
            g_queue_delete_link(&maps->groups, link);
        }
    }
}

/* Returns the rule's index in the kernel, or a negative errno. */
static int load_rule(struct walk_maps *maps, const struct unwind_rule *rule)
{
    size_t count = rule_set_count(maps->rules);
    int index = rule_set_add(maps->rules, rule);

    if (index == (int)count)
        put(maps, MAP_RULES, &index, rule);
    return index;
}

static bool load_page(struct walk_maps *maps, struct row_part_key key, const struct row_table *rows)
{
    uint64_t start = (uint64_t)key.page << ROW_PAGE_SHIFT;

    for (uint64_t at = start; at < start + PAGE_BYTES && key.part < ROW_MAX_PARTS; key.part++) {
        struct row_part part = {0};

        memset(part.offsets, UNUSED_OFFSET & 0xff, sizeof(part.offsets));
        for (size_t i = 0; i < ROWS_PER_PART && at < start + PAGE_BYTES; i++) {
            part.offsets[i] = (uint16_t)(at - start);

            int rule = load_rule(maps, row_table_find(rows, at, &at));

            if (rule < 0)
                return false;
            part.rules[i] = (uint16_t)rule;
        }
        part.limit = (uint16_t)MIN(at - start, PAGE_BYTES);
        if (!put(maps, MAP_ROWS, &key, &part))
            return false;
    }
    return true;
}

/* Empties the full table of rules. Any row may refer to any rule, so all rows are evicted too. */
static void start_afresh(struct walk_maps *maps)
{
    while (maps->groups.length)
        evict_group(maps);
    rule_set_free(maps->rules);
    maps->rules = rule_set_new(WALK_MAX_RULES);
    maps->used[MAP_RULES] = 0;
}

void walk_maps_load_rows(struct walk_maps *maps, uint32_t table, const struct row_table *rows,
                         uint64_t address)
{
    void *group = GSIZE_TO_POINTER((uint64_t)table << 32 | address >> GROUP_SHIFT);
    uint32_t first_page = (uint32_t)(address >> GROUP_SHIFT) * GROUP_PAGES;
    bool whole = true;

    if (address > UINT32_MAX || g_hash_table_contains(maps->loaded, group))
        return;
    if (rule_set_count(maps->rules) == WALK_MAX_RULES)
        start_afresh(maps);
    while (maps->groups.length && maps->used[MAP_ROWS] + (size_t)GROUP_PAGES * ROW_MAX_PARTS >
                                      map_table[MAP_ROWS].capacity)
        evict_group(maps);
    for (uint32_t page = 0; whole && page < GROUP_PAGES; page++)
        whole = load_page(maps, (struct row_part_key){table, first_page + page, 0}, rows);
    if (!whole) {
        drop_group(maps, group);
        return;
    }
    g_hash_table_add(maps->loaded, group);
    g_queue_push_tail(&maps->groups, group);
}

static void drop_ranges_from(struct walk_maps *maps, const struct process_key *process, size_t part)
{
    struct range_key key = {*process, part};

    while (drop(maps, MAP_RANGES, &key))
        key.part++;
}

uint32_t walk_maps_set_ranges(struct walk_maps *maps, const struct process_key *process,
                              const struct code_range *ranges, size_t count, unsigned interpreters)
{
    size_t index = 0;

    /* Generation 0 means none. */
    maps->generation = MAX(maps->generation + 1, 1);
    count = MIN(count, (size_t)RANGES_PER_PART * RANGE_MAX_PARTS);
    for (size_t done = 0; index == 0 || done < count; index++) {
        struct range_part part = {UINT64_MAX, maps->generation, interpreters};

        for (size_t i = 0; i < RANGES_PER_PART && done < count; i++)
            part.ranges[i] = ranges[done++];
        if (done < count)
            part.limit = ranges[done].start;
        if (!put(maps, MAP_RANGES, &(struct range_key){*process, index}, &part))
            break;
    }
    drop_ranges_from(maps, process, index);
    return maps->generation;
}

void walk_maps_set_runtime(struct walk_maps *maps, const struct process_key *process,
                           enum walk_runtime runtime, const void *data)
{
    put(maps, MAP_RUNTIMES, &(struct runtime_key){*process, runtime}, data);
}

void walk_maps_drop_process(struct walk_maps *maps, const struct process_key *process,
                            bool has_runtimes)
{
    drop_ranges_from(maps, process, 0);
    for (uint64_t runtime = 1; has_runtimes && runtime < WALK_RUNTIME_COUNT; runtime++)
        drop(maps, MAP_RUNTIMES, &(struct runtime_key){*process, runtime});
}

void walk_maps_report(const struct walk_maps *maps, json_t *status)
{
    for (size_t i = 0; i < MAP_COUNT; i++) {
        g_autofree char *used = g_strconcat(map_table[i].name, "_used", NULL);
        g_autofree char *capacity = g_strconcat(map_table[i].name, "_capacity", NULL);

        json_object_set_new(status, used, json_integer((json_int_t)maps->used[i]));
        json_object_set_new(status, capacity, json_integer(map_table[i].capacity));
    }
    json_object_set_new(status, "row_evictions", json_integer((json_int_t)maps->evictions));
    json_object_set_new(status, "map_failures", json_integer((json_int_t)maps->failures));
}
