/* Short ways to put a service and its troubles into a scene. A process's ID is its PID, and each
 * has one thread, which has the process's name. */
#pragma once

#include "scene.h"

struct span {
    double from;
    double to;
};

struct store_thread trouble_process(struct scene *scene, uint32_t pid, const char *name);

/* Counters, in seconds. The thread sleeps for the rest of the span. */
void trouble_count(struct scene *scene, struct store_thread thread, struct span span, double on_cpu,
                   double queued);

/* Counters and CPU samples that agree. */
void trouble_run(struct scene *scene, struct store_thread thread, struct span span,
                 const char *folded, double seconds);

struct stalls_at {
    const char *folded;
    enum wait_reason reason;
    const struct wait_object *object;
    unsigned samples;
    unsigned waits_each; /* that one sample stands for */
    double seconds;      /* of them all */
};

void trouble_stall(struct scene *scene, struct store_thread thread, struct span span,
                   struct stalls_at stalls);

/* `rival` had the CPU while `thread` queued. */
void trouble_delay(struct scene *scene, struct store_thread thread, struct store_thread rival,
                   struct span span, unsigned count, double seconds);

/* Fails the test unless the findings of `why` are, in order, those of `expected`, such as
 * "lock:delay kernel:remark", and the first has `words`. */
void trouble_expect(const struct scene *scene, const char *query, const char *expected,
                    const char *words);
