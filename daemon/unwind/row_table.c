/* Packs unwind rows. Each keeps the low 16 bits of its address, and an index of 64 KiB blocks
 * supplies the rest. */
#include "unwind/row_table.h"

#include <glib.h>

#include "unwind/rule_set.h"

enum {
    BLOCK_SHIFT = 16
};

struct packed_row {
    uint16_t offset;
    uint16_t rule;
};

struct row_table {
    struct unwind_rule *rules;
    struct packed_row *rows;
    uint32_t *block_starts; /* the index of each block's first row, and then the count of rows */
    size_t block_count;
    size_t size_bytes;
};

struct row_table *row_table_new(const struct unwind_row *rows, size_t count)
{
    struct row_table *table = g_new(struct row_table, 1);
    struct rule_set *rules = rule_set_new(UINT16_MAX + 1);
    int unsupported = rule_set_add(rules, &(struct unwind_rule){.kind = UNWIND_UNSUPPORTED});
    size_t block = 0;

    table->block_count = count ? (rows[count - 1].address >> BLOCK_SHIFT) + 1 : 0;
    table->block_starts = g_new(uint32_t, table->block_count + 1);
    table->rows = g_new(struct packed_row, count);
    for (size_t i = 0; i < count; i++) {
        int rule = rule_set_add(rules, &rows[i].rule);

        while (block <= rows[i].address >> BLOCK_SHIFT)
            table->block_starts[block++] = (uint32_t)i;
        table->rows[i] = (struct packed_row){(uint16_t)rows[i].address,
                                             (uint16_t)(rule < 0 ? unsupported : rule)};
    }
    table->block_starts[table->block_count] = (uint32_t)count;
    table->rules = rule_set_list(rules);
    table->size_bytes = count * sizeof(*table->rows) + table->block_count * sizeof(uint32_t) +
                        rule_set_count(rules) * sizeof(*table->rules);
    rule_set_free(rules);
    return table;
}

void row_table_free(struct row_table *table)
{
    if (!table)
        return;
    g_free(table->rules);
    g_free(table->rows);
    g_free(table->block_starts);
    g_free(table);
}

size_t row_table_bytes(const struct row_table *table)
{
    return table->size_bytes;
}

const struct unwind_rule *row_table_find(const struct row_table *table, uint64_t address,
                                         uint64_t *next)
{
    uint64_t block = address >> BLOCK_SHIFT;

    *next = (block + 1) << BLOCK_SHIFT;
    if (block >= table->block_count)
        return &table->rules[0];

    uint32_t after = table->block_starts[block];
    uint32_t end = table->block_starts[block + 1];

    for (uint32_t high = end; after < high;) {
        uint32_t middle = after + (high - after) / 2;

        if (table->rows[middle].offset <= (uint16_t)address)
            after = middle + 1;
        else
            high = middle;
    }
    if (after < end)
        *next = block << BLOCK_SHIFT | table->rows[after].offset;
    return &table->rules[after ? table->rows[after - 1].rule : 0];
}
