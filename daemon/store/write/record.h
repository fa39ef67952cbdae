/* Records processes, samples, waits and counters in a writer's open buckets. These calls only touch
 * memory and cannot fail. store/writer.h opens a writer, and writes the buckets out. */
#pragma once

#include <stddef.h>

#include "profile/frame.h"
#include "profile/inuse_source.h"
#include "profile/kind.h"
#include "profile/label_set.h"
#include "profile/wait_object.h"
#include "store/series/records.h"

struct store_writer;

/* Describes a process, or updates it. `identity` is the caller's non-zero hash of boot ID, PID,
 * start time and exec count: with the same one after a restart, the process keeps its ID. Records
 * may name a process before it is described, and after its exit. Always report the exit, which
 * also ends its open waits and frees its memory here. */
void store_writer_process(struct store_writer *writer, uint64_t identity,
                          const struct store_process *process);

/* Threads need no registering. A renamed thread just comes with its new name. */
struct store_thread {
    uint64_t process; /* an identity */
    uint32_t tid;
    const char *name; /* any bytes: the store makes valid UTF-8 of them */
};

struct store_stack {
    const struct frame *const *frames; /* finished, outermost first */
    size_t depth;
};

struct store_sample {
    struct store_thread thread;
    struct store_stack stack;
    enum sample_kind kind;
    int64_t time_ns;     /* for a wait, when it began */
    int64_t duration_ns; /* 0, or the wait's length: each range gets its share of `amount` */
    uint64_t count;      /* the samples, waits or objects that it stands for */
    uint64_t amount;     /* their nanoseconds or bytes; for CPU, the sampling period */
    enum wait_state state;
    enum wait_reason reason;
    enum store_accuracy accuracy; /* if the kind has one */
    /* The true length of a sampled wait, whose `amount` stands for others too and lies all at
     * `time_ns`. It is kept to the microsecond, in buckets. */
    int64_t wait_ns;
    const struct label_set *labels;   /* or NULL */
    const struct wait_object *object; /* or NULL */
    enum wait_purpose purpose;
    enum inuse_source source; /* of a level */
};

/* Rounds a wait to about a microsecond. The bits below that would take a fifth of a bucket. */
static inline uint64_t store_round_wait(uint64_t ns)
{
    return ns < 1024 ? ns : (ns + 512) & ~UINT64_C(1023);
}

/* A sample of any kind, which includes a finished wait that was never opened below.
 *
 * For a level, the samples of a process that have the same `time_ns` are one reading, which
 * replaces its last. Give them with no flush between, and give a sample of amount 0 for a level
 * that has fallen to nothing. A reading lapses after STORE_LEVEL_HOLD_NS. */
void store_writer_sample(struct store_writer *writer, const struct store_sample *sample);

struct store_wait {
    struct store_thread thread;
    enum store_wait_role role;
    struct store_stack stack; /* not for STORE_WAIT_COUNTERS */
    int64_t start_ns;         /* what lies before the watermark or the run's start is cut off */
    enum wait_state state;
    enum wait_reason reason;
    const struct label_set *labels;   /* likewise; or NULL */
    const struct wait_object *object; /* or NULL */
    enum wait_purpose purpose;
    bool is_older;              /* it began before the thread was watched */
    int64_t since_ns;           /* its start, if that is before `start_ns`; else 0 */
    uint64_t lock;              /* tells the locks of one name apart; or 0 */
    struct store_thread holder; /* of that lock, by ID and name; or all zero */
    bool is_held_by_process;    /* of which `holder` is the main thread */
};

/* Opens a wait that lasts until further notice, and costs one row however long that is. If the
 * thread has one open in this role, that one ends where this one starts. */
void store_writer_wait_begin(struct store_writer *writer, const struct store_wait *wait);

/* Gives the thread's open wait the object, reason and purpose of `known`, if it had no object, or
 * turns out to have been a stall. Some of that is known only when a wait ends. */
void store_writer_wait_complete(struct store_writer *writer, const struct store_wait *known);

/* Returns false, and does nothing, if the thread has no open wait in this role. */
bool store_writer_wait_end(struct store_writer *writer, const struct store_thread *thread,
                           enum store_wait_role role, int64_t end_ns);

/* What a thread did in [from_ns, to_ns): increments, to be given any number of times. They are
 * spread evenly over that span, so cut it at bucket edges, and at the thread's birth and exit. */
struct store_activity {
    struct store_thread thread;
    int64_t from_ns;
    int64_t to_ns;
    struct store_counters counters;
    const struct store_cpu_time *cpus;
    size_t cpu_count;
};

void store_writer_activity(struct store_writer *writer, const struct store_activity *activity);

/* The time within [from_ns, to_ns) that a CPU spent on any thread, in the scope or not. */
void store_writer_cpu_busy(struct store_writer *writer, int64_t from_ns, int64_t to_ns,
                           struct store_cpu_time busy);

struct store_wakeup {
    struct store_thread thread;
    struct store_stack stack;
    enum wait_reason reason;
    enum store_waker_context context;
    struct store_thread waker;      /* STORE_WAKER_TASK only */
    struct store_stack waker_stack; /* may be empty */
    int64_t time_ns;
    uint64_t count;
    uint64_t waited_ns;
    const struct wait_object *object; /* or NULL */
    enum wait_purpose purpose;
    uint64_t held_ns; /* for which the waker had the lock while others waited; or 0 */
};

void store_writer_wakeup(struct store_writer *writer, const struct store_wakeup *wakeup);

/* Run-queue delay of `thread` within [from_ns, to_ns), which may be one instant. */
struct store_delay {
    struct store_thread thread;
    enum store_contention cause;
    uint64_t contender; /* STORE_CONTENTION_TASK only: the identity of a process */
    int64_t from_ns;
    int64_t to_ns;
    uint64_t count;
    uint64_t delay_ns;
};

void store_writer_delay(struct store_writer *writer, const struct store_delay *delay);

/* Adds to the loss counter `name`. Begin it with the subject that it hits, as in "cpu_ring_full" or
 * "waker_ring_full", so that the right answers count it: see store/series/losses.h. */
void store_writer_loss(struct store_writer *writer, int64_t time_ns, const char *name,
                       uint64_t count);

/* The same for losses that are spread over [from_ns, to_ns). */
void store_writer_loss_during(struct store_writer *writer, int64_t from_ns, int64_t to_ns,
                              const char *name, uint64_t count);

/* Takes back all counts of this name that are not sealed yet. It is for LOSS_PENDING_PREFIX, whose
 * counts hold for one flush. */
void store_writer_retract_loss(struct store_writer *writer, const char *name);

/* `process` is an identity. */
void store_writer_memory(struct store_writer *writer, uint64_t process, int64_t time_ns,
                         const struct store_memory *memory);

/* Notes a time for which a process's allocations were sampled or estimated. */
void store_writer_probed(struct store_writer *writer, uint64_t process, int64_t from_ns,
                         int64_t to_ns);

/* Marks the timeline. STORE_EVENT_RATE also tells the store the rate from then on. */
void store_writer_event(struct store_writer *writer, const struct store_event *event);

void store_writer_topology(struct store_writer *writer, const struct store_cpu *cpus, size_t count);
