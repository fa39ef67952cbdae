/* Runs jobs in symbol workers. There are two, each started when first needed. The second takes
 * large files, so that small ones never queue behind them. It also takes small ones while the first
 * is held up. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/cursor.h"
#include "symbols/child.h"
#include "symbols/protocol.h"

struct workers;
struct worker_job;

struct worker_request {
    struct request_header header;
    int fds[PROTOCOL_MAX_FDS]; /* borrowed */
    GByteArray *body;
};

struct worker_reply {
    int status;     /* zero or a negative errno */
    bool was_fatal; /* the request killed or stalled a worker */
    uint32_t flags;
    struct cursor body; /* untrusted, and valid only during the call */
};

struct job_type {
    /* Called when a worker is free, and again if the job is retried. Returning false skips the
     * worker, and completes the job with -ECANCELED. */
    bool (*prepare)(struct worker_job *job, struct worker_request *request);
    /* Called once for each submission. The job may be freed or submitted again. */
    void (*complete)(struct worker_job *job, struct worker_reply *reply);
};

struct worker_job {
    const struct job_type *type;
    GList link;
    bool can_wait;   /* it is held back until workers_hurry() */
    bool is_light;   /* however large its file, so it need not queue behind large ones */
    bool was_parsed; /* by an earlier submission, so that parsing it again counts as running cost */
};

struct workers_options {
    const struct child_program *program;
    uint64_t stall_ns;
    uint64_t *counters;
    void (*on_progress)(void *data); /* after jobs have completed */
    void *data;
};

int workers_new(sd_event *event, const struct workers_options *options, struct workers **out);

/* Completes every job with -ESHUTDOWN, as it does those submitted meanwhile. */
void workers_free(struct workers *workers);

/* `weight_bytes` is roughly how much the job has to parse. */
void workers_submit(struct workers *workers, struct worker_job *job, uint64_t weight_bytes);

void workers_hurry(struct workers *workers);

/* Has every worker close what it keeps open under `key`. */
void workers_release(struct workers *workers, uint64_t key);

static inline void request_add_fd(struct worker_request *request, int fd)
{
    request->fds[request->header.fd_count++] = fd;
}
