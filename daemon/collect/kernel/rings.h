/* Makes the rings that bpf/kernel/rings.h writes, and drains them. */
#pragma once

#include <systemd/sd-event.h>

#include "collect/kernel/programs.h"

struct rings;

struct rings_handlers {
    /* `record` has `size_bytes`, at least a header's, and is valid during the call. */
    void (*on_record)(const struct record_header *record, size_t size_bytes, void *data);
    /* A ring is filling, or holds something urgent. */
    void (*on_wake)(void *data);
    void *data;
};

/* Call it before the programs are loaded, and rings_connect() after. */
struct rings *rings_new(struct collector_bpf *bpf, unsigned hz,
                        const struct rings_handlers *handlers);
int rings_connect(struct rings *rings, sd_event *event, struct error *error);
void rings_free(struct rings *rings);

#define RINGS_NO_PAUSE INT64_MAX

/* Hands over all that was written before the call, and stops there however fast more comes.
 * Returns how many records that was. At the time `pause_ns` it pauses, and the next call that may
 * pause goes on to the same end. */
size_t rings_drain(struct rings *rings, int64_t pause_ns);
bool rings_drain_is_paused(const struct rings *rings);

uint64_t rings_size_bytes(const struct rings *rings);
