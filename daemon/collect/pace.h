/* Decides when to drain the rings. Each drain meets cold caches, so fewer and larger ones cost
 * less. Urgent records are drained at once, unless they keep coming. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/records/urgency.h"

struct pace {
    struct urgent_flags *flags; /* shared with BPF */
    bool is_eager;              /* drain every few milliseconds, whatever it costs */
    uint64_t drained_ns;
    uint64_t watch_until_ns;
    /* When the urgent drains so far would end, at the sustained rate. */
    uint64_t paid_ns[URGENCIES];
};

/* Call it just before each drain. */
void pace_note_drain(struct pace *pace, uint64_t now_ns);

/* Returns when the next drain is due. BPF wakes the collector if one is due sooner. */
uint64_t pace_next_drain_ns(struct pace *pace, uint64_t now_ns);
