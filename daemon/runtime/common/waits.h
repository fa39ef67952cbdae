/* What a runtime knows of its threads' waits: a table that says what its frames wait for, and a way
 * to find the lock behind a futex. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "profile/frame.h"
#include "profile/kind.h"

enum wait_meaning {
    /* The innermost frame with one of these three decides. */
    WAIT_FOR_WORK, /* idle */
    WAIT_STALLED,
    /* The thread has work in hand: a sleep, or a wait for a condition, a pipe or a client, is a
     * stall. An event loop's wait, and an accept(), stay idle. */
    WAIT_IN_WORK,
    /* Stalled, unless a rule for a near caller knows better. */
    WAIT_LOW_LEVEL,
    /* These two decide nothing, and the callers are asked. */
    WAIT_SLEEP,
    WAIT_CONDITION, /* its futex is no lock */
};

enum lock_naming {
    LOCK_BY_ADDRESS, /* its variable, or else its kind and the function that first waited for it */
    LOCK_BY_CLASS,   /* the same with that function's class */
    LOCK_BY_CALLER,  /* its kind and the function that waits: it has no address that we know */
    LOCK_BY_KIND,
};

/* A table ends with a NULL `frame`. The first row that matches a frame is its rule. */
struct wait_rule {
    const char *frame; /* a name, in which `*` stands for any text */
    enum wait_meaning meaning;
    enum wait_reason reason; /* or REASON_NONE for the kernel's */
    const char *lock;        /* the kind of lock; or NULL */
    enum lock_naming naming;
    const char *file;  /* like `frame`, and for a native one its binary; or NULL for any */
    bool is_innermost; /* only if no other frame of a runtime's lies inside, as its block would */
    /* A queue is a pool, and a wait for it a stall, if a caller has a request in hand. */
    bool may_be_pool;
    bool has_request;
};

enum {
    RUNTIME_LOCK_NAME_BYTES = 160
};

struct runtime_wait {
    pid_t namespace_tid;
    uint64_t futex;
    uint64_t before_futex;       /* the word before it, at the time */
    const uint64_t *object_head; /* what BPF read of a monitor's object; or NULL */
    bool is_on_stack;            /* the futex is */
    bool is_waiting;             /* still, so the thread's state says what for */
    bool is_stalled;             /* on a lock, by the rules */
    bool is_semaphore;           /* or so it seems, and no rule says that it is idle */
};

struct runtime_lock {
    enum wait_reason reason; /* REASON_NONE leaves it, and the name, to the rules */
    bool is_for_work;
    char kind[RUNTIME_LOCK_NAME_BYTES];
    enum lock_naming naming;
    uint64_t identity; /* if it is not the futex; else 0 */
    pid_t holder;      /* in the process's PID namespace; only while the thread waits; or 0 */
};

struct runtime_waits {
    enum frame_kind language; /* the rules apply to such frames, and to native ones */
    const struct wait_rule *rules;
    /* Optional. Fills in what it knows of a wait on a futex. `lock` is zeroed. */
    void (*find_lock)(void *state, const struct runtime_wait *wait, struct runtime_lock *lock);
    /* Optional. For a condition that a binary which matches `file` waits on directly, when the
     * language's innermost frame has no rule. */
    const struct wait_rule *own_wait;
    /* Optional, and ends with NULL. If that frame is a built-in one, without a file, `own_wait`
     * applies only under a native frame that matches one of these. */
    const char *const *own_wait_callers;
};
