/* Pairs the stack of a wait with the stack of its waker. They are taken at different times and
 * named separately, so either can come first; it is kept until the other does. */
#pragma once

#include "bpf/records/records.h"
#include "store/writer.h"

struct wakeups;

struct wakeup_key {
    struct thread_key wakee;
    uint64_t wait_start_ns;
};

struct wakeups *wakeups_new(struct store_writer *writer);
void wakeups_free(struct wakeups *wakeups);

/* The first takes `context`, `waker` and `waker_stack` from `half`, and the second the rest. */
void wakeups_add_waker(struct wakeups *wakeups, const struct wakeup_key *key,
                       const struct store_wakeup *half, uint64_t now_ns);
void wakeups_add_wakee(struct wakeups *wakeups, const struct wakeup_key *key,
                       const struct store_wakeup *half, uint64_t now_ns);

/* Gives up on the halves that came before `before_ns`, and on the waits that ended before
 * `complete_ns`, the store's time up to which every stack has been handed over. A wait is then
 * stored with no known waker. */
void wakeups_expire(struct wakeups *wakeups, uint64_t before_ns, int64_t complete_ns);
