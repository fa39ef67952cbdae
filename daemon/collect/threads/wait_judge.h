/* Decides, once for each sampled wait, its reason, its object, and whether it is idle or stalled.
 * The kernel's view comes first, then the rules for its frames, then its runtime's own state. */
#pragma once

#include "collect/stacks/resolver.h"
#include "collect/threads/wait_targets.h"
#include "store/write/record.h"

struct wait_verdict {
    enum wait_reason reason;
    enum wait_purpose purpose;
    struct named_object named;
    uint64_t lock;           /* tells locks of one name apart; 0 if the wait is for none */
    uint32_t holder;         /* of that lock, if the thread is still waiting; or 0 */
    bool is_held_by_process; /* of which `holder` is the main thread */
};

struct wait_judge;

/* Without `names_objects`, no verdict has an object. */
struct wait_judge *wait_judge_new(struct resolver *resolver, bool names_objects);
void wait_judge_free(struct wait_judge *judge);

/* `resolved->header` is a struct wait_record with a blocked part, and `stack` is its trimmed stack.
 */
void wait_judge_decide(struct wait_judge *judge, const struct resolved_stack *resolved,
                       struct store_stack stack, struct wait_verdict *verdict);

/* For the resolver: the address in a record whose variable may name a lock; or 0. */
uint64_t wait_judge_variable(const void *header);

static inline const struct wait_object *wait_verdict_object(const struct wait_verdict *verdict)
{
    return verdict->named.object.name ? &verdict->named.object : NULL;
}
