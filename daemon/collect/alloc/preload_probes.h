/* The probes on a copy of the preload library that only our own command loads. They are attached to
 * the file before any process has it, so that they miss no block of the command or its children. */
#pragma once

#include "collect/alloc/prober.h"

#define PRELOAD_NAME "libpilotlight-heap.so"

/* All NULL while they are not attached. */
struct preload_probes {
    struct bpf_link *alloc;
    struct bpf_link *free;
};

/* `slot` is in BPF's alloc_targets. */
int preload_probes_attach(struct preload_probes *probes, struct prober_shared *shared,
                          unsigned slot, const char *path, struct error *error);
void preload_probes_detach(struct preload_probes *probes);
