/* Keeps blocks in an array, which each sweep compacts. */
#include "collect/memory/block_table.h"

#include "base/clock.h"

enum {
    MAX_LIVE = 8192,
    MAX_UNSWEPT = 2 * MAX_LIVE,
    /* A survivor has lived for this part of the time that was probed. */
    SURVIVAL_DIVISOR = 10
};

struct block {
    uint64_t id; /* near enough to the time of its allocation */
    struct held_stack *stack;
    float bytes; /* that it stands for */
    float count;
};

struct block_table {
    struct stack_table *stacks;
    GArray *blocks;
    uint64_t first_ns;
    double least_bytes; /* lighter blocks are kept at random, and then weigh this */
};

struct block_table *block_table_new(struct stack_table *stacks)
{
    struct block_table table = {stacks, g_array_new(false, false, sizeof(struct block)),
                                UINT64_MAX};

    return g_memdup2(&table, sizeof(table));
}

static struct block *block_at(const struct block_table *table, guint index)
{
    return &g_array_index(table->blocks, struct block, index);
}

void block_table_free(struct block_table *table)
{
    for (guint i = 0; i < table->blocks->len; i++)
        stack_table_release(table->stacks, block_at(table, i)->stack);
    g_array_unref(table->blocks);
    g_free(table);
}

void block_table_add(struct block_table *table, uint64_t id, const struct store_sample *sample)
{
    struct block block = {id, stack_table_hold(table->stacks, sample->stack), sample->amount,
                          sample->count};

    table->first_ns = MIN(table->first_ns, id);
    g_array_append_val(table->blocks, block);
}

bool block_table_is_crowded(const struct block_table *table)
{
    return table->blocks->len >= MAX_UNSWEPT;
}

static void remove_block(struct block_table *table, guint index)
{
    stack_table_release(table->stacks, block_at(table, index)->stack);
    g_array_remove_index_fast(table->blocks, index);
}

static void thin(struct block_table *table)
{
    for (guint i = table->blocks->len; i-- > 0;) {
        struct block *block = block_at(table, i);

        if (block->bytes >= table->least_bytes)
            continue;
        if (g_random_double() * table->least_bytes >= block->bytes) {
            remove_block(table, i);
            continue;
        }
        block->count *= table->least_bytes / block->bytes;
        block->bytes = table->least_bytes;
    }
}

/* Blocks that are given up have been claimed, so the next census removes them from the map. */
size_t block_table_sweep(struct block_table *table, struct block_census *census)
{
    for (guint i = table->blocks->len; i-- > 0;)
        if (!block_census_claim(census, block_at(table, i)->id))
            remove_block(table, i);

    size_t live = table->blocks->len;

    if (live < MAX_LIVE / 4)
        table->least_bytes = 0;
    for (thin(table); table->blocks->len > MAX_LIVE; thin(table))
        table->least_bytes = MAX(2 * table->least_bytes, 1024);
    return live - table->blocks->len;
}

void block_table_read(const struct block_table *table, struct inuse_reading *reading)
{
    for (guint i = 0; i < table->blocks->len; i++) {
        const struct block *block = block_at(table, i);

        inuse_reading_add(reading, block->stack, NULL, block->count, block->bytes);
    }
}

static const char *describe_age(uint64_t age_ns)
{
    if (age_ns < NS_PER_SECOND)
        return "under 1 s";
    if (age_ns < 10 * NS_PER_SECOND)
        return "1 to 10 s";
    return age_ns < NS_PER_MINUTE ? "10 s to 1 min" : "over 1 min";
}

void block_table_read_survivors(const struct block_table *table, uint64_t end_ns,
                                struct inuse_reading *reading)
{
    uint64_t least_age_ns = (end_ns - MIN(table->first_ns, end_ns)) / SURVIVAL_DIVISOR;
    struct held_stack *young = stack_table_hold_marker(table->stacks, FRAME_NAME_TOO_YOUNG, NULL);

    for (guint i = 0; i < table->blocks->len; i++) {
        const struct block *block = block_at(table, i);
        uint64_t age_ns = end_ns - MIN(block->id, end_ns);

        inuse_reading_add(reading, age_ns < least_age_ns ? young : block->stack,
                          describe_age(age_ns), block->count, block->bytes);
    }
    stack_table_release(table->stacks, young);
}
