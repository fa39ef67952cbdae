/* Fetches the stacks and frames that rows refer to, and keeps them as a store's tree. */
#include <inttypes.h>
#include <xxhash.h>

#include "store/fleet/state.h"

enum {
    IDS_EACH_QUERY = 10000, /* within the default max_query_size */
    NODE_BYTES = 48,
    FRAME_BYTES = 64
};

static uint64_t add_node(struct fleet *fleet, struct stack_node node)
{
    g_array_append_val(fleet->nodes, node);
    store_reader_charge(fleet->reader, NODE_BYTES);
    return fleet->nodes->len - 1;
}

uint64_t fleet_add_stack(struct fleet *fleet, uint64_t id)
{
    uint64_t known = (uintptr_t)g_hash_table_lookup(fleet->stacks, (void *)id);

    if (known || !id)
        return known;
    /* Frame 0 reads as [unknown], which stays if ClickHouse lacks the stack. */
    known = add_node(fleet, (struct stack_node){0});
    g_hash_table_insert(fleet->stacks, (void *)id, (void *)known);
    g_array_append_val(fleet->unfetched, id);
    return known;
}

static uint64_t find_caller(struct fleet *fleet, struct stack_node node, GArray *frames)
{
    void *key = (void *)XXH3_64bits(&node, sizeof(node));
    uint64_t id = (uintptr_t)g_hash_table_lookup(fleet->callers, key);

    if (!id) {
        id = add_node(fleet, node);
        g_hash_table_insert(fleet->callers, key, (void *)id);
        g_array_append_val(frames, node.frame);
    }
    return id;
}

static void take_stack(struct fleet_rows *rows, GArray *frames)
{
    struct fleet *fleet = rows->fleet;
    uint64_t id = (uintptr_t)g_hash_table_lookup(fleet->stacks, (void *)cursor_u64(&rows->cursor));
    uint64_t depth = cursor_varint(&rows->cursor);
    struct stack_node node = {0};

    for (uint64_t level = 0; level < depth && !rows->cursor.failed; level++) {
        node.parent = level ? find_caller(fleet, node, frames) : 0;
        node.frame = cursor_u64(&rows->cursor);
    }
    g_array_append_val(frames, node.frame);
    if (id)
        g_array_index(fleet->nodes, struct stack_node, id) = node;
}

static uint8_t take_below(struct fleet_rows *rows, unsigned limit)
{
    uint8_t value = cursor_u8(&rows->cursor);

    return value < limit ? value : 0;
}

static void take_frame(struct fleet_rows *rows, GArray *unused)
{
    struct store_reader *reader = rows->fleet->reader;
    uint64_t id = cursor_u64(&rows->cursor);
    struct frame frame = {.name = fleet_text(rows)};

    frame.signature = fleet_text(rows);
    frame.file = fleet_text(rows);
    frame.module = fleet_text(rows);
    frame.line = cursor_u32(&rows->cursor);
    frame.first_line = cursor_u32(&rows->cursor);
    frame.kind = take_below(rows, FRAME_KIND_COUNT);
    frame.category = take_below(rows, CATEGORY_COUNT);
    frame.tier = take_below(rows, TIER_COUNT);
    frame.flags = cursor_u8(&rows->cursor);
    if (frame.kind == FRAME_JAVASCRIPT) {
        frame.offset = (uint32_t)g_ascii_strtoull(frame.signature, NULL, 10);
        frame.signature = "";
    }
    frame_finish(&frame);
    /* A row may come twice, and callers may hold the first copy. */
    if (g_hash_table_contains(reader->frames, (void *)id))
        return;
    store_reader_charge(reader, FRAME_BYTES + sizeof(frame));
    g_hash_table_insert(reader->frames, (void *)id, g_memdup2(&frame, sizeof(frame)));
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;

    return (first > second) - (first < second);
}

/* IDs are fetched in order, so that each query reads one stretch of the table. */
static void fetch(struct fleet *fleet, const char *select, GArray *ids,
                  void (*take)(struct fleet_rows *, GArray *), GArray *found)
{
    g_array_sort(ids, compare_ids);
    for (guint first = 0; first < ids->len; first += IDS_EACH_QUERY) {
        g_autoptr(GString) list = g_string_new(NULL);

        for (guint i = first; i < MIN(ids->len, first + IDS_EACH_QUERY); i++)
            g_string_append_printf(list, ",%" PRIu64, g_array_index(ids, uint64_t, i));
        g_auto(FleetRows) rows = fleet_ask(fleet, "%s WHERE id IN (%s)", select, list->str + 1);

        while (fleet_next(&rows))
            take(&rows, found);
    }
}

static void keep_unknown(struct fleet *fleet, GArray *frames)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint kept = 0;

    for (guint i = 0; i < frames->len; i++) {
        uint64_t id = g_array_index(frames, uint64_t, i);

        if (g_hash_table_add(seen, (void *)id) &&
            !g_hash_table_contains(fleet->reader->frames, (void *)id))
            g_array_index(frames, uint64_t, kept++) = id;
    }
    g_array_set_size(frames, kept);
}

struct stack_node fleet_stack(struct stand_in *self, uint64_t id)
{
    struct fleet *fleet = (struct fleet *)self;

    if (fleet->unfetched->len) {
        g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint64_t));

        fetch(fleet, "SELECT id, frames FROM stacks", fleet->unfetched, take_stack, frames);
        g_array_set_size(fleet->unfetched, 0);
        keep_unknown(fleet, frames);
        fetch(fleet,
              "SELECT id, name, signature, file, module, line, first_line, kind, category, tier, "
              "flags FROM frames",
              frames, take_frame, NULL);
    }
    return g_array_index(fleet->nodes, struct stack_node, id < fleet->nodes->len ? id : 0);
}
