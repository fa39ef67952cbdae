/* The BPF object: its constants, its settings, and attaching it to the scheduler's hooks.
 * Order of calls: open; size the maps; load; then attach and detach at will; close. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "bpf/records/alloc_targets.h"
#include "bpf/records/loss_slots.h"
#include "bpf/records/streams.h"
#include "bpf/records/urgency.h"
#include "collect/common/options.h"

#include "collector.skel.h"

/* Where a thread that has just got the CPU back can have its stack taken. */
enum resume_hook {
    RESUME_HOOK_NONE,
    RESUME_HOOK_TRACEPOINT,
    RESUME_HOOK_KPROBE
};

struct programs {
    struct collector_bpf *bpf;
    enum resume_hook resume_hook;
    char *kprobe_function;
};

int programs_open(struct programs *programs, const struct collector_options *options,
                  struct error *error);
int programs_load(struct programs *programs, struct error *error);
void programs_close(struct programs *programs);

/* Everything but the CPU clocks. */
int programs_attach(struct programs *programs, struct error *error);
void programs_detach(struct programs *programs);

/* Sets the weight of a CPU sample, and how many waits are sampled, to suit `hz`. */
void programs_set_rate(struct programs *programs, unsigned hz);

/* Sums the counters over all CPUs. */
void programs_read_counters(const struct programs *programs, uint64_t counters[COUNTERS]);

/* Sends libbpf's messages to the debug log. */
void programs_quieten_libbpf(void);

/* Sets `*kprobe_function`, for g_free(), if that is the hook that this kernel has. */
enum resume_hook programs_find_resume_hook(char **kprobe_function);
