/* The working time of each program, which is all selected processes of one name. Rules judge each
 * program apart, so that what others did neither hides its trouble nor adds to it. */
#pragma once

#include "view/findings/cpu_use.h"
#include "view/objects/objects.h"
#include "view/processes/processes.h"

/* The stalls of one program on one object or, without an object, in one function. */
struct program_wait {
    struct ranked ranked;
    const struct stall_row *place; /* the heaviest of them */
    double count;
    double samples;
};

struct program {
    struct ranked ranked; /* weighs the working time: on a CPU, runnable or stalled */
    const char *name;
    const char *title;                    /* the same for sentences */
    const struct stored_process *process; /* the busiest */
    double process_ns;
    uint64_t count; /* of processes */
    struct store_span life;
    double span_ns; /* for which any of them lived while collection ran */

    /* Exact. */
    double on_cpu_ns;
    double runnable_ns;
    double quota_ns;
    double stolen_ns;
    double blocked_ns;
    double switches;

    /* From samples. */
    double samples;
    double cpu_weights[CPU_PARTS];
    double stalled_ns;     /* never more than `blocked_ns`, where that is known */
    double gc_stalled_ns;  /* a part of that */
    struct ranking *waits; /* struct program_wait, heaviest first; they add up to `stalled_ns` */
    bool is_server;        /* it talks over the network, so somebody may be waiting for it */
    bool takes_requests;
};

struct program_table {
    struct ranking *rows; /* struct program, heaviest first */
    double working_ns;
    double span_ns;
    uint64_t processes;
};

/* The answers are finished. `use` may be NULL. */
void programs_init(struct program_table *programs, const struct processes *processes,
                   const struct objects *objects, const struct cpu_use *use);
void programs_clear(struct program_table *programs);

struct store_span programs_life(const struct stored_process *process);

/* For how long collection ran within `life`; at least 1. */
double programs_collected_ns(const struct quality *quality, struct store_span life);

/* These return NULL if there is none. */
const struct program *programs_find(const struct program_table *programs, const char *name);
const struct program *programs_at(const struct program_table *programs, guint rank);
const struct program_wait *program_wait_at(const struct program *program, guint rank);

/* Of its CPU samples. */
double program_cpu_share(const struct program *program, enum cpu_part part);

/* The time in the run queue that neither its quota nor the hypervisor explains. */
static inline double program_queued_ns(const struct program *program)
{
    return MAX(program->runnable_ns - program->quota_ns - program->stolen_ns, 0);
}

bool program_wait_is_well_sampled(const struct program_wait *wait, const struct quality *quality);

/* What a wait was on: the object's name, or its reason in a word or two. */
const char *program_wait_name(const struct program_wait *wait);
