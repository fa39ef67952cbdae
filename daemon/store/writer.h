/* Writes a store. One thread of one process does so; any number of others may read meanwhile.
 *
 * Order of calls: open; start; then records in any order, with flush, seal and maintain among
 * them; stop, after which start may come again; close. Times are Unix nanoseconds, and buckets
 * begin at multiples of `bucket_ns`. Arguments need to be valid only during a call.
 *
 * Recording only touches memory and cannot fail. When a write fails, the writer holds what it has
 * and tries again at each seal. Once it holds too much it drops new records, counts them and marks
 * a gap. It logs each change of health itself. */
#pragma once

#include <glib.h>
#include <stddef.h>

#include "base/error.h"
#include "profile/frame.h"
#include "profile/kind.h"
#include "store/records.h"

#define STORE_MIN_BYTES (4 << 20)

struct store_writer;

struct store_options {
    const char *path; /* created with mode 0640, which its -wal and -shm files inherit */
    int64_t bucket_ns;
    int64_t retention_ns; /* 0 for no limit, as with the next two */
    uint64_t max_bytes;   /* database, WAL and index together; STORE_MIN_BYTES or more */
    uint64_t min_free_bytes;
    const char *vfs; /* NULL, but for tests that inject faults */
};

/* Refuses, and leaves untouched, a store in use (-EBUSY), a newer format (-EPROTO) and a file that
 * is no store (-EINVAL). Migrates an older format, and sets a corrupt store aside. */
int store_writer_open(const struct store_options *options, struct store_writer **writer,
                      struct error *error);

/* Writes nothing more: call store_writer_stop() first. */
void store_writer_close(struct store_writer *writer);

typedef struct store_writer StoreWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreWriter, store_writer_close)

/* Begins an unbroken run of collection, sampling at `hz`. */
void store_writer_start(struct store_writer *writer, int64_t now_ns, unsigned hz);

/* Ends the run and every open wait at `now_ns`, and seals everything. Time until the next start is
 * a gap, for the reason `why`. When the wall clock steps, either way, stop by the old clock and
 * start by the new: nothing is overwritten, and time that comes twice holds both runs. */
int store_writer_stop(struct store_writer *writer, int64_t now_ns, enum store_event_kind why);

/* Makes all that was recorded visible to readers, as collected up to `now_ns`. Seals nothing. */
int store_writer_flush(struct store_writer *writer, int64_t now_ns);

/* Writes the buckets that end at or before `complete_ns` for good, and moves the watermark past
 * them. It costs nothing if there are none, so call it after every drain. A later record from
 * before the watermark is moved up to it, which keeps totals, and is counted as late. */
int store_writer_seal(struct store_writer *writer, int64_t complete_ns);

/* Does a few milliseconds of roll-up, expiry or clean-up. Returns true if there is more to do: then
 * call it again as soon as the rings are drained, and otherwise about once a second. */
bool store_writer_maintain(struct store_writer *writer);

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
    const struct frame *const *frames; /* sealed, outermost first */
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
    enum store_accuracy accuracy; /* KIND_ALLOC only */
};

/* A sample of any kind, which includes a finished wait that was never opened below. */
void store_writer_sample(struct store_writer *writer, const struct store_sample *sample);

/* What an open wait stands for. A thread has at most one open wait in each role. */
enum store_wait_role {
    STORE_WAIT_STACK,    /* off-CPU time with a stack, in place of a sample */
    STORE_WAIT_COUNTERS, /* time in `state` that the caller leaves out of the thread's counters */
};

struct store_wait {
    struct store_thread thread;
    enum store_wait_role role;
    struct store_stack stack; /* STORE_WAIT_STACK only */
    int64_t start_ns;         /* what lies before the watermark or the run's start is cut off */
    enum wait_state state;
    enum wait_reason reason;
};

/* Opens a wait that lasts until further notice, and costs one row however long that is. If the
 * thread has one open in this role, that one ends where this one starts. */
void store_writer_wait_begin(struct store_writer *writer, const struct store_wait *wait);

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

/* Adds to the loss counter `name`. Name one that loses samples of one kind after it, as in
 * "cpu_ring_full" or "offcpu_ring_full": answers of that kind then count it as their lost share. */
void store_writer_loss(struct store_writer *writer, int64_t time_ns, const char *name,
                       uint64_t count);

/* Marks the timeline. STORE_EVENT_RATE also tells the store the rate from then on. */
void store_writer_event(struct store_writer *writer, const struct store_event *event);

void store_writer_topology(struct store_writer *writer, const struct store_cpu *cpus, size_t count);

struct store_status {
    int64_t watermark_ns;
    uint64_t size_bytes;  /* database, WAL and index */
    uint64_t limit_bytes; /* what `max_bytes` and `min_free_bytes` leave; 0 for no limit */
    uint64_t samples;     /* recorded since the writer was opened, as are the next four */
    uint64_t late_records;
    uint64_t dropped_records;
    uint64_t write_errors;
    uint64_t corrupt_stores;
    const char *problem; /* empty, or why writing fails now; valid until the next call */
};

void store_writer_status(struct store_writer *writer, struct store_status *status);
