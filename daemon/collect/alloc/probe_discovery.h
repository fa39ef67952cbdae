/* Finds the addresses in a process at which a source of allocations can be probed. The symbol
 * worker searches its files. */
#pragma once

#include "bpf/records/alloc_targets.h"
#include "collect/alloc/source.h"
#include "process/process.h"

struct probe_site {
    int fd;                    /* of the file; the plan owns it */
    uint64_t file_offset;      /* of a function; 0 for a USDT */
    struct alloc_probe range;  /* of that function, in the process */
    union alloc_cookie cookie; /* its role and its arguments only */
    const char *usdt;          /* a USDT's name, if it is not the source's */
};

/* The two USDTs of ALLOC_SOURCE_BLOCKS. */
extern const struct probe_site probe_site_block_sampled;
extern const struct probe_site probe_site_block_freed;

struct probe_plan {
    struct alloc_source source; /* not ALLOC_SOURCE_AUTO */
    struct probe_site sites[ALLOC_MAX_PROBES];
    size_t site_count;
    /* Only for ALLOC_SOURCE_RUNTIME: */
    struct process_memory *memory;
    void *heap;
    bool has_refills; /* its sites are those, and not its USDT */
    struct alloc_runtime for_bpf;
};

static inline bool probe_plan_follows_frees(const struct probe_plan *plan)
{
    return plan->source.kind == ALLOC_SOURCE_LIVE || plan->source.kind == ALLOC_SOURCE_BLOCKS;
}

/* Whether its probes are hit only once in many allocations. */
static inline bool probe_plan_is_sparse(const struct probe_plan *plan)
{
    return plan->has_refills || plan->source.kind == ALLOC_SOURCE_BLOCKS;
}

void probe_plan_free(struct probe_plan *plan);

struct probe_discovery;

struct probe_discovery_options {
    struct symbolizer *symbolizer;
    struct process *process;
    const struct alloc_source *sources; /* the first that the process has is taken */
    size_t source_count;
    const char *library_path; /* a runtime's, as the process sees it; NULL for any */
    GHashTable *barren;       /* remembers files that have none of these sources; or NULL */
};

/* Copies the sources and the path. */
struct probe_discovery *probe_discovery_start(const struct probe_discovery_options *options);
void probe_discovery_free(struct probe_discovery *discovery);

/* Returns -EINPROGRESS until every file has been searched. Call it no more after that. */
int probe_discovery_finish(struct probe_discovery *discovery, struct probe_plan **out,
                           struct error *error);
