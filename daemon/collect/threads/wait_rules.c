/* The table for native code. libc and PostgreSQL export the names that it needs, so their stripped
 * builds have them. */
#include "collect/threads/wait_rules.h"

#include "runtime/runtimes.h"

enum {
    KNOWN_FRAMES = 4096,
    NEAR_FRAMES = 8, /* within which a caller's rule replaces a WAIT_LOW_LEVEL */
};

static const struct wait_rule native_rules[] = {
    {"*pthread_cond_*wait*", WAIT_CONDITION},
    {"*pthread_*join*", WAIT_CONDITION},
    {"g_cond_wait*", WAIT_CONDITION},
    {"*pthread_barrier_wait", WAIT_CONDITION},
    {"*pthread_mutex_*lock*", WAIT_LOW_LEVEL, REASON_LOCK, "mutex"},
    {"*pthread_rwlock_*lock*", WAIT_LOW_LEVEL, REASON_LOCK, "rwlock"},
    {"std::sys::*Mutex::lock_contended*", WAIT_STALLED, REASON_LOCK, "Mutex"},
    {"std::sys::*RwLock::*_contended*", WAIT_STALLED, REASON_LOCK, "RwLock"},
    {"parking_lot::raw_*::lock_*slow*", WAIT_STALLED, REASON_LOCK, "lock", LOCK_BY_CALLER},
    {"absl::*Mutex::LockSlow*", WAIT_LOW_LEVEL, REASON_LOCK, "Mutex", LOCK_BY_CALLER},
    {"runtime.stopTheWorld*", WAIT_STALLED, REASON_GC},

    {"ProcSleep", WAIT_LOW_LEVEL, REASON_LOCK, "heavyweight lock", LOCK_BY_KIND},
    {"LWLockAcquire*", WAIT_LOW_LEVEL, REASON_LOCK, "LWLock", LOCK_BY_CALLER},
    {"LWLockWaitForVar", WAIT_LOW_LEVEL, REASON_LOCK, "LWLock", LOCK_BY_CALLER},
    {"XactLockTableWait", WAIT_STALLED, REASON_LOCK, "row lock", LOCK_BY_KIND},
    {"LockTuple", WAIT_STALLED, REASON_LOCK, "row lock", LOCK_BY_KIND},
    {"LockRelationOid", WAIT_STALLED, REASON_LOCK, "table lock", LOCK_BY_KIND},
    {"pg_advisory_*", WAIT_STALLED, REASON_LOCK, "advisory lock", LOCK_BY_KIND},
    {"XLogFlush", WAIT_STALLED, REASON_DISK},
    {"SyncRepWaitForLSN", WAIT_STALLED, REASON_NETWORK},
    {"secure_read", WAIT_FOR_WORK},
    {"pg_sleep", WAIT_STALLED, REASON_SLEEP},
    {NULL},
};

struct wait_rules {
    struct {
        uint64_t identity;
        const struct wait_rule *rule;
    } known[KNOWN_FRAMES];
};

struct wait_rules *wait_rules_new(void)
{
    return g_new0(struct wait_rules, 1);
}

static const struct wait_rule *find_in(const struct wait_rule *rule, const struct frame *frame)
{
    for (; rule->frame; rule++)
        if (g_pattern_match_simple(rule->frame, frame->name) &&
            (!rule->file ||
             g_pattern_match_simple(rule->file,
                                    frame->kind == FRAME_NATIVE ? frame->module : frame->file)))
            return rule;
    return NULL;
}

static bool is_of_a_runtime(const struct frame *frame)
{
    return frame->kind != FRAME_NATIVE && frame->kind != FRAME_JIT;
}

static const struct wait_rule *find_rule(const struct frame *frame)
{
    const struct wait_rule *rule = is_of_a_runtime(frame) ? NULL : find_in(native_rules, frame);
    const struct runtime *runtime;

    for (size_t i = 0; !rule && (runtime = runtime_at(i)); i++)
        if (runtime->waits && (!is_of_a_runtime(frame) || frame->kind == runtime->waits->language))
            rule = find_in(runtime->waits->rules, frame);
    return rule;
}

static const struct wait_rule *rule_of(struct wait_rules *rules, const struct frame *frame)
{
    size_t slot = frame->identity % KNOWN_FRAMES;

    if (frame->kind == FRAME_KERNEL)
        return NULL;
    if (rules->known[slot].identity != frame->identity) {
        rules->known[slot].identity = frame->identity;
        rules->known[slot].rule = find_rule(frame);
    }
    return rules->known[slot].rule;
}

static bool has_frame_inside(struct store_stack stack, size_t index, const char *const *patterns)
{
    for (; *patterns; patterns++)
        for (size_t i = index + 1; i < stack.depth; i++)
            if (g_pattern_match_simple(*patterns, stack.frames[i]->name))
                return true;
    return false;
}

static const struct wait_rule *find_own_wait(struct store_stack stack, size_t index,
                                             const struct frame *waiter)
{
    const struct frame *innermost = stack.frames[index];
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = runtime_at(i)); i++) {
        const struct runtime_waits *waits = runtime->waits;

        if (waits && waits->own_wait && waits->language == innermost->kind &&
            g_pattern_match_simple(waits->own_wait->file, waiter->module) &&
            (*innermost->file || !waits->own_wait_callers ||
             has_frame_inside(stack, index, waits->own_wait_callers)))
            return waits->own_wait;
    }
    return NULL;
}

/* How far a search has got, from the leaf. */
struct rule_search {
    const struct frame *waiter; /* the native caller of a condition's wait; or NULL */
    bool is_past_innermost;     /* of a runtime's frames */
};

static const struct wait_rule *rule_at(struct wait_rules *rules, struct store_stack stack,
                                       size_t index, struct rule_search *search)
{
    const struct frame *frame = stack.frames[index];
    const struct wait_rule *rule = rule_of(rules, frame);

    if (search->is_past_innermost)
        return rule && rule->is_innermost ? NULL : rule;
    if (frame->kind == FRAME_KERNEL || !is_of_a_runtime(frame)) {
        if (rule && rule->meaning == WAIT_CONDITION && index > 0)
            search->waiter = stack.frames[index - 1];
        return rule;
    }
    search->is_past_innermost = true;
    return rule || !search->waiter || frame->flags & FRAME_UNNAMED
               ? rule
               : find_own_wait(stack, index, search->waiter);
}

static const struct wait_rule *find_request(struct wait_rules *rules, struct store_stack stack,
                                            size_t depth)
{
    for (size_t i = depth; i-- > 0;) {
        const struct wait_rule *rule = rule_of(rules, stack.frames[i]);

        if (rule && rule->has_request)
            return rule;
    }
    return NULL;
}

struct wait_ruling wait_rules_apply(struct wait_rules *rules, struct store_stack stack)
{
    struct wait_ruling ruling = {.depth = stack.depth};
    struct rule_search search = {0};

    for (size_t i = stack.depth; i-- > 0;) {
        const struct wait_rule *rule = rule_at(rules, stack, i, &search);

        if (ruling.rule && (ruling.depth - i > NEAR_FRAMES || is_of_a_runtime(stack.frames[i])))
            break;
        if (!rule ||
            (ruling.rule && rule->meaning != WAIT_STALLED && rule->meaning != WAIT_LOW_LEVEL))
            continue;
        ruling.is_sleep |= rule->meaning == WAIT_SLEEP;
        ruling.is_condition |= rule->meaning == WAIT_CONDITION;
        if (rule->meaning == WAIT_SLEEP || rule->meaning == WAIT_CONDITION)
            continue;
        ruling.rule = rule;
        ruling.depth = i;
        if (rule->meaning != WAIT_LOW_LEVEL)
            break;
    }
    if (ruling.rule && ruling.rule->may_be_pool)
        ruling.rule = find_request(rules, stack, ruling.depth) ?: ruling.rule;
    return ruling;
}

bool wait_rule_is_shared_write(const struct wait_rule *rule)
{
    return rule && rule->reason == REASON_DISK;
}
