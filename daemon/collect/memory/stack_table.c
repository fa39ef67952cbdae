/* Counts references to stacks, and to their frames. */
#include "collect/memory/stack_table.h"

#include "profile/profile.h"

enum {
    MAX_TABLE_BYTES = 8 << 20,
    FRAME_BYTES = 320, /* with its strings and its entry, roughly */
    STACK_BYTES = 64
};

struct held_frame {
    struct frame *frame;
    uint32_t references;
};

struct stack_table {
    GHashTable *stacks; /* by hash */
    GHashTable *frames; /* struct held_frame, by identity */
    size_t bytes;
    uint64_t overflows;
};

struct stack_table *stack_table_new(void)
{
    struct stack_table table = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};

    return g_memdup2(&table, sizeof(table));
}

void stack_table_free(struct stack_table *table)
{
    g_hash_table_unref(table->stacks);
    g_hash_table_unref(table->frames);
    g_free(table);
}

static const struct frame *hold_frame(struct stack_table *table, const struct frame *frame)
{
    struct held_frame *held = g_hash_table_lookup(table->frames, (void *)frame->identity);

    if (!held) {
        held = g_new(struct held_frame, 1);
        *held = (struct held_frame){frame_copy(frame)};
        held->frame->identity = frame->identity;
        g_hash_table_insert(table->frames, (void *)frame->identity, held);
        table->bytes += FRAME_BYTES;
    }
    held->references++;
    return held->frame;
}

static void release_frame(struct stack_table *table, const struct frame *frame)
{
    struct held_frame *held = g_hash_table_lookup(table->frames, (void *)frame->identity);

    if (--held->references)
        return;
    g_hash_table_remove(table->frames, (void *)frame->identity);
    table->bytes -= FRAME_BYTES;
    g_free(held->frame);
    g_free(held);
}

static uint64_t hash_of(struct store_stack stack)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < stack.depth; i++)
        hash = ((hash << 23 | hash >> 41) ^ stack.frames[i]->identity) * 0x9e3779b97f4a7c15U;
    return hash;
}

static struct held_stack *hold(struct stack_table *table, struct store_stack stack, uint64_t hash)
{
    struct held_stack *held = g_hash_table_lookup(table->stacks, (void *)hash);

    if (!held) {
        held = g_malloc(sizeof(*held) + stack.depth * sizeof(*held->frames));
        *held = (struct held_stack){hash, .depth = stack.depth};
        for (size_t i = 0; i < stack.depth; i++)
            held->frames[i] = hold_frame(table, stack.frames[i]);
        g_hash_table_insert(table->stacks, (void *)hash, held);
        table->bytes += STACK_BYTES + stack.depth * sizeof(*held->frames);
    }
    held->references++;
    return held;
}

struct held_stack *stack_table_hold_marker(struct stack_table *table, const char *marker,
                                           const char *type)
{
    struct frame outer = {.name = marker, .kind = FRAME_MARKER};
    struct frame inner = {.name = type, .kind = FRAME_TYPE, .category = CATEGORY_APP};
    struct store_stack stack = {(const struct frame *[]){&outer, &inner}, type ? 2 : 1};

    frame_finish(&outer);
    frame_finish(&inner);
    return hold(table, stack, hash_of(stack));
}

struct held_stack *stack_table_hold(struct stack_table *table, struct store_stack stack)
{
    uint64_t hash = hash_of(stack);

    if (table->bytes < MAX_TABLE_BYTES || g_hash_table_contains(table->stacks, (void *)hash))
        return hold(table, stack, hash);
    table->overflows++;
    return stack_table_hold_marker(table, FRAME_NAME_NOT_KEPT, NULL);
}

void stack_table_release(struct stack_table *table, struct held_stack *stack)
{
    if (--stack->references)
        return;
    g_hash_table_remove(table->stacks, (void *)stack->hash);
    table->bytes -= STACK_BYTES + stack->depth * sizeof(*stack->frames);
    for (size_t i = 0; i < stack->depth; i++)
        release_frame(table, stack->frames[i]);
    g_free(stack);
}

uint64_t stack_table_overflows(const struct stack_table *table)
{
    return table->overflows;
}
