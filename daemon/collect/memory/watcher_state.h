/* What the two halves of the watcher share. */
#pragma once

#include "collect/memory/watch.h"
#include "collect/memory/watcher.h"

struct memory_watcher {
    struct watch_context context;
    struct collector_bpf *bpf;
    struct resolver *resolver;
    GHashTable *watches; /* by process */
    GPtrArray *requests; /* that have not been answered */
    GPtrArray *counting; /* the watches whose histograms are under way */
    GPtrArray *fault_events;
    enum watch_occasion occasion; /* of the pass under way */
    uint64_t passed_ns;           /* when the last began */
    uint64_t swept_ns;
    bool has_blocks; /* BPF's map may hold some */
    uint64_t blocks_given_up;
    uint64_t overflows_stored;
};

/* Makes the watch if it is new. */
struct watch *memory_watcher_watch(struct memory_watcher *watcher, struct process *process);

/* Goes on with requests and histograms. */
void memory_requests_advance(struct memory_watcher *watcher, uint64_t now_ns);
void memory_requests_cancel(struct memory_watcher *watcher);
void memory_requests_describe(const struct memory_watcher *watcher, json_t *sessions);
