/* Attaches and detaches one process's probes as its budget allows. It has a thread of its own,
 * because the kernel takes tens of milliseconds over each detach. Probes hang on descriptors, so
 * the kernel removes them, and lowers their semaphores, however the daemon ends. */
#pragma once

#include "collect/alloc/probe_discovery.h"

/* Stacks a second, where each matters: for probes that are seldom hit and stay for good, and for
 * blocks that are followed for a short time. */
#define PROBER_SPARSE_ALLOWANCE 500
#define PROBER_KEEN_ALLOWANCE 2000

struct collector_bpf;
struct prober;

/* What all probers have in common. Zero all but `bpf` and `budget_percent`. */
struct prober_shared {
    struct collector_bpf *bpf;
    double budget_percent;
    int windows;             /* opened so far, which numbers them; atomic */
    GMutex lock;             /* libbpf's table of USDTs has none; it also guards what follows */
    uint64_t hit_cost_ns[2]; /* of a function's entry and of a USDT; 0 until measured */
};

struct prober_options {
    struct prober_shared *shared;
    const struct probe_plan *plan; /* must outlive the prober */
    unsigned slot;                 /* in BPF's alloc_targets */
    pid_t pid;
    unsigned every;
    /* If not 0, it ends once the probes have cost the process this much. Probes that follow frees
     * cannot rest. */
    uint64_t cost_limit_ns;
};

struct prober_report {
    bool has_attached;
    bool has_ended;
    bool is_lower_bound;
    int result; /* why it ended, if not because it was asked to */
    struct error error;
    uint64_t windows;
    uint64_t unseen_ns;    /* the time that lay outside windows, since the first */
    uint64_t unseen_bytes; /* an estimate of what was allocated in it */
    uint64_t hits;
    uint64_t hit_cost_ns;
    uint64_t closed_ns; /* when its last window ended; 0 while one is open */
};

struct prober *prober_start(const struct prober_options *options);

/* Sparse probes that nobody is waiting for take few stacks, once a first burst is over. */
void prober_set_keen(struct prober *prober, bool is_keen);

/* Does not wait: the report says when the last probe is gone. */
void prober_stop(struct prober *prober);

/* Stops it and waits. */
void prober_free(struct prober *prober);

struct prober_report prober_report(struct prober *prober);
