/* The `tenancy` view: which CPUs each thread ran on and, the other way round, who ran on each CPU
 * and when. CPUs are known by their number alone, so a sum over hosts has one row for all their
 * CPU 0s. */
#pragma once

#include "view/common/steps.h"
#include "view/common/threads.h"

struct tenant {
    struct ranked ranked; /* weighs its time on the CPU */
    struct stored_thread thread;
};

struct cpu_row {
    struct store_cpu about;
    uint64_t on_cpu_ns; /* of the selected threads */
    uint64_t others_ns;
    uint64_t busy_ns; /* with any thread; 0 unless there was a scope */
    struct curve *timeline;
    struct ranking *others; /* of struct tenant: processes outside the selection */
    GArray *busiest;        /* struct tenant: selected threads; set when the answer is finished */
};

struct tenancy {
    struct answer answer;
    struct threads threads;
    GPtrArray *cpus; /* struct cpu_row; in the order of the topology once the answer is finished */
    GHashTable *by_number;
    struct steps steps;
};

extern const struct view tenancy_view;

/* Makes the row if it is new. */
struct cpu_row *tenancy_cpu(struct tenancy *tenancy, uint32_t cpu);

/* The time for which threads outside the daemon's scope had the CPU. */
uint64_t tenancy_unprofiled_ns(const struct cpu_row *cpu);

/* A thread's time on one CPU, and on all. */
uint64_t tenancy_time_on_cpu_ns(const struct thread_row *row, uint32_t cpu);
uint64_t tenancy_time_ns(const struct thread_row *row);

/* "worker 2 s, io 1 s; not selected: cc 3 s", for g_free(). */
char *tenancy_describe_tenants(const struct cpu_row *cpu);

answer_reader tenancy_read;
answer_json_writer tenancy_add_json;
answer_writer tenancy_write_text;
answer_writer tenancy_draw;
