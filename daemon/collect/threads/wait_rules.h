/* Reads what a wait is for from the user frames of its stack, by the table for native code and
 * those of the runtimes. */
#pragma once

#include "runtime/common/waits.h"
#include "store/write/record.h"

/* What the frames say. */
struct wait_ruling {
    const struct wait_rule *rule; /* the one that decides; or NULL */
    size_t depth;                 /* of the frames outside the rule's own */
    bool is_sleep;                /* these two: a frame inside the rule's had that meaning */
    bool is_condition;
};

/* Remembers the rule of each recent frame. */
struct wait_rules;

/* Returns one allocation, for g_free(). */
struct wait_rules *wait_rules_new(void);

struct wait_ruling wait_rules_apply(struct wait_rules *rules, struct store_stack stack);

/* Whether the rule is for a write that one process makes on behalf of others, who wait for it on a
 * lock. */
bool wait_rule_is_shared_write(const struct wait_rule *rule);
