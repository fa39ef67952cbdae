/* Up to Linux 6.1 the tracepoint on resident pages fires once in many faults. There, a perf event
 * on each CPU lets BPF take a stack at any fault: see bpf/programs/faults.h. */
#pragma once

#include <glib.h>

struct collector_bpf;

/* Returns the links, or NULL as long as BPF has not asked for them. Without the events, stacks are
 * taken when the tracepoint fires. */
GPtrArray *fault_events_attach(struct collector_bpf *bpf);
void fault_events_detach(struct collector_bpf *bpf, GPtrArray *links);
