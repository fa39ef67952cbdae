/* What is known of one process's .NET, and the offsets that differ between releases. .NET 10
 * publishes most of them, as its contract descriptor. */
#pragma once

#include "runtime/common/reader.h"

struct coreclr_layout {
    unsigned major;
    uint16_t module_assembly; /* its PEAssembly */
    uint16_t image_layout;    /* a PEImage's loaded one */
    uint16_t module_ready_to_run;
    uint16_t ready_to_run_methods; /* the map from entry points */
    uint16_t dynamic_method_name;
    uint16_t thread_store;   /* its place in g_dacTable */
    uint16_t store_threads;  /* the first link */
    uint16_t link_thread_id; /* from a thread's link; the handle of its object is next */
};

struct coreclr_reader {
    struct reader reader;
    const struct coreclr_layout *layout;
    uint64_t code_ranges;   /* ExecutionManager's map */
    uint64_t thread_store;  /* the address of the pointer to it */
    uint64_t monitor_enter; /* see monitor.h; or 0 */
    GHashTable *thread_names;
    int64_t threads_read_ns;
    /* Of the stack that is being named: the `detail` of the candidate that is the last frame's
     * caller, or 0 if that is the next in the chain. */
    uint64_t caller_place;
};
