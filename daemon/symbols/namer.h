/* Turns addresses into frames, for files, the kernel and JIT maps alike. A namer gathers the
 * addresses that the cache lacks, asks a symbol worker in batches, and caches the replies. It must
 * be the first field of the struct that owns it. */
#pragma once

#include "symbols/state.h"

struct namer;

/* One address's part of a reply. The frames have their name and lines, and their place in `file`.
 * With no name known, `count` is 0. */
struct name_answer {
    uint64_t address;
    uint64_t function_start, function_end;
    size_t count;
    struct frame frames[PROTOCOL_MAX_CHAIN];
    char *scratch; /* freed once the frames are copied */
};

struct namer_type {
    /* Submits `namer->job`, and keeps the owner alive until `idle`. */
    void (*submit)(struct namer *namer);
    /* Sets the type, key and descriptors. False leaves the batch unnamed. */
    bool (*prepare)(struct namer *namer, struct worker_request *request);
    /* Called with each reply, before it is parsed. Returning true repeats the request. */
    bool (*review)(struct namer *namer, const struct worker_reply *reply);
    /* Completes the frames, and leaves at least one. */
    void (*finish)(struct namer *namer, struct name_answer *answer);
    void (*idle)(struct namer *namer);
};

struct namer {
    struct worker_job job;
    const struct namer_type *type;
    struct symbolizer *symbolizer;
    uint64_t serial;
    GQueue open;      /* of struct name_entry, the batch in flight first */
    size_t in_flight; /* how many of them */
    uint64_t asked_ns;
    bool busy;
};

void namer_init(struct namer *namer, const struct namer_type *type, struct symbolizer *symbolizer);

/* `time_ns` is part of the question. An answer from before `fresh_ns` is asked for again. */
const struct frame_chain *namer_lookup(struct namer *namer, uint64_t address, uint64_t time_ns,
                                       uint64_t fresh_ns);

/* Reads one chain of a reply, or fails the cursor and leaves no frames. */
void answer_read(struct cursor *reply, struct name_answer *answer);
