/* Adds up and stores a reading. */
#include "collect/memory/inuse_reading.h"

#include <math.h>

struct inuse_row {
    struct held_stack *stack;
    const char *survived;
    double count;
    double bytes;
};

void inuse_reading_init(struct inuse_reading *reading, struct stack_table *stacks)
{
    *reading = (struct inuse_reading){stacks, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

static void release_row(void *key, void *row, void *stacks)
{
    stack_table_release(stacks, ((struct inuse_row *)row)->stack);
}

void inuse_reading_clear(struct inuse_reading *reading)
{
    g_hash_table_foreach(reading->rows, release_row, reading->stacks);
    g_hash_table_unref(reading->rows);
}

void inuse_reading_add(struct inuse_reading *reading, struct held_stack *stack,
                       const char *survived, double count, double bytes)
{
    void *key = (void *)(stack->hash + (uintptr_t)survived);
    struct inuse_row *row = g_hash_table_lookup(reading->rows, key);

    if (bytes < 1)
        return;
    if (!row) {
        row = g_new(struct inuse_row, 1);
        *row = (struct inuse_row){stack, survived};
        stack->references++;
        g_hash_table_insert(reading->rows, key, row);
    }
    row->count += count;
    row->bytes += bytes;
}

void inuse_reading_add_marker(struct inuse_reading *reading, const char *marker, const char *type,
                              double count, double bytes)
{
    struct held_stack *stack = stack_table_hold_marker(reading->stacks, marker, type);

    inuse_reading_add(reading, stack, NULL, count, bytes);
    stack_table_release(reading->stacks, stack);
}

static int heavier_first(const void *left_data, const void *right_data)
{
    const struct inuse_row *left = left_data;
    const struct inuse_row *right = right_data;

    return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

/* A process's memory may claim anything. */
static uint64_t whole(double figure)
{
    return (uint64_t)llround(fmin(fmax(figure, 0), 0x1p50));
}

static void store_row(const struct inuse_row *row, struct store_sample sample,
                      struct store_writer *writer)
{
    g_autofree struct label_set *labels =
        label_set_new(&(struct label){"survived", row->survived}, row->survived != NULL);

    sample.stack = row->stack ? held_stack_frames(row->stack) : (struct store_stack){0};
    sample.labels = labels;
    sample.count = whole(row->count);
    sample.amount = whole(row->bytes);
    store_writer_sample(writer, &sample);
}

void inuse_reading_store(const struct inuse_reading *reading, struct store_sample pattern,
                         size_t most_stacks, struct store_writer *writer)
{
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_values(reading->rows), heavier_first);
    struct inuse_row rest = {0};
    size_t stored = 0;

    pattern.kind = KIND_INUSE;
    for (const GList *link = rows; link; link = link->next) {
        const struct inuse_row *row = link->data;

        if (stored++ < most_stacks) {
            store_row(row, pattern, writer);
        } else {
            rest.count += row->count;
            rest.bytes += row->bytes;
        }
    }
    if (stored > most_stacks)
        rest.stack = stack_table_hold_marker(reading->stacks, FRAME_NAME_SMALLER_STACKS, NULL);
    /* An empty reading must still replace the last. */
    if (rest.stack || !stored)
        store_row(&rest, pattern, writer);
    if (rest.stack)
        stack_table_release(reading->stacks, rest.stack);
}
