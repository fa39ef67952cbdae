/* Makes the rings that bpf/kernel/rings.h writes, and drains them. */
#pragma once

#include <systemd/sd-event.h>

#include "collect/common/record_source.h"
#include "collect/kernel/programs.h"

struct rings;

struct rings_handlers {
    record_fn *on_record;
    /* A ring is filling, or holds something urgent. */
    void (*on_wake)(void *data);
    void *data;
};

/* Call it before the programs are loaded, and rings_connect() after. */
struct rings *rings_new(struct collector_bpf *bpf, unsigned hz,
                        const struct rings_handlers *handlers);
int rings_connect(struct rings *rings, sd_event *event, struct error *error);
void rings_free(struct rings *rings);

/* As the record source's `drain` and `drain_is_paused`. */
size_t rings_drain(struct rings *rings, int64_t pause_ns);
bool rings_drain_is_paused(const struct rings *rings);

/* Copies the records of each ring that is filling to memory, where the next drain finds them. This
 * alone may be called from another thread. */
void rings_rescue(struct rings *rings);

/* About how much CPU time the drains have taken, for each enum record_type. */
const uint64_t *rings_spent_ns(const struct rings *rings);

uint64_t rings_size_bytes(const struct rings *rings);
