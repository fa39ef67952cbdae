/* Remembers one number for each stored stack or frame, in a fixed amount of memory. An entry may be
 * pushed out by another, so a caller must be able to work it out again. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    MEMO_SLOTS = 1 << 19
};

struct memo_slot {
    uint64_t id;
    uint32_t root;
    uint32_t value; /* 0 for none */
};

/* For g_free(). Its pages cost nothing until they are used. */
static inline struct memo_slot *memo_new(void)
{
    return g_new0(struct memo_slot, MEMO_SLOTS);
}

/* A stack's ID is usually next to its parent's, so neighbours get neighbouring slots. */
static inline struct memo_slot *memo_slot(struct memo_slot *memo, uint32_t root, uint64_t id)
{
    return &memo[(id + root * UINT64_C(0x9e3779b1)) % MEMO_SLOTS];
}

static inline uint32_t memo_get(struct memo_slot *memo, uint32_t root, uint64_t id)
{
    const struct memo_slot *slot = memo_slot(memo, root, id);

    return slot->id == id && slot->root == root ? slot->value : 0;
}

static inline void memo_set(struct memo_slot *memo, uint32_t root, uint64_t id, uint32_t value)
{
    *memo_slot(memo, root, id) = (struct memo_slot){id, root, value};
}
