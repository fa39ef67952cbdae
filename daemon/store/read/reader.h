/* Reads a store without changing it or its directory, while a daemon writes it or not.
 *
 * A reader is one consistent view with one deadline, for one thread. Opening it is cheap: open one
 * for each answer, and close it before sending, because an open reader pins the WAL. Whatever it
 * hands out by pointer (processes, names, frames) is valid, and the same pointer for the same
 * thing, until it is closed. After the deadline calls return -ETIMEDOUT.
 *
 * The store_read_* calls visit rows that are already cut to the selection's range, processes and
 * threads. A row's values are spread evenly over its [from_ns, to_ns), which is one instant when
 * the two are equal. Many rows may have the same thread: add them up. Slices come oldest first,
 * and long waits after them. A visitor may call the reader's look-ups, but no store_read_*. */
#pragma once

#include <stdio.h>

#include <glib.h>

#include "base/error.h"
#include "profile/inuse_source.h"
#include "profile/profile.h"
#include "profile/selection.h"
#include "profile/wait_object.h"
#include "store/series/records.h"

struct store_reader;

/* Checks that `path` is a store that this version can read. */
int store_check(const char *path, struct error *error);

/* `timeout_ns` is 0 for none. */
int store_reader_open(const char *path, int64_t timeout_ns, struct store_reader **reader,
                      struct error *error);
void store_reader_close(struct store_reader *reader);
typedef struct store_reader StoreReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreReader, store_reader_close)

/* Whether it reads a fleet in place of a store: see store/fleet/fleet.h. */
bool store_is_fleet(const struct store_reader *reader);

/* Limits the memory of the reader's caches, of the profiles that it fills, and of whatever callers
 * charge to it. A profile is resampled to fit; anything else makes calls return -EFBIG. */
void store_reader_set_budget(struct store_reader *reader, size_t bytes);
void store_reader_charge(struct store_reader *reader, size_t bytes);

/* The memory that a caller will need for a profile, from reading it to writing its answer. */
struct profile_cost {
    size_t frame_bytes;
    size_t stack_bytes;      /* for each node of the tree */
    size_t path_frame_bytes; /* for each frame of each stack that has weight */
    size_t sample_bytes;     /* for each timed sample */
    unsigned profiles;       /* that share the budget: 2 in a diff */
};

struct store_info {
    const char *id; /* random, and the same for the life of the file */
    const char *host;
    int64_t oldest_ns; /* these three are 0 in an empty store */
    int64_t newest_ns;
    int64_t watermark_ns;
    uint64_t size_bytes;
    const struct store_cpu *cpus; /* by rising number */
    size_t cpu_count;
    struct {
        const char *link; /* the dashboard's page that it opens on; NULL if it is no snapshot */
        int64_t from_ns;  /* the range that was asked for */
        int64_t to_ns;
    } snapshot;
};

int store_read_info(struct store_reader *reader, struct store_info *info, struct error *error);

/* The records that an answer is made of. Its coverage counts the losses of these alone. */
enum store_source {
    STORE_FROM_SAMPLES = 1 << 0, /* of the selection's kind */
    STORE_FROM_WAITS = 1 << 1,   /* off-CPU samples, whatever that kind */
    STORE_FROM_WAKERS = 1 << 2,
    STORE_FROM_DELAYS = 1 << 3,
    STORE_FROM_COUNTERS = 1 << 4,
};

struct store_query {
    const struct selection *selection; /* its first group of fields applies */
    /* The finest step in time that the caller tells apart, such as a timeline's; 0 if it only
     * adds up. Rows are no longer than this where such detail is still kept. */
    int64_t step_ns;
    uint64_t bucket;  /* if not 0, only this one, from store_next_bucket() */
    unsigned sources; /* enum store_source; 0 for STORE_FROM_SAMPLES */
    /* A resampled minute or hour is read in place of its exact children once those have more rows
     * than this. 0 is the usual number, about a second's worth. */
    int64_t max_rows;
    struct profile_cost cost; /* for store_read_profile() */
    /* The caller tells apart only processes, stacks, and what the selection selects, groups or
     * splits by. A fleet then adds up over the rest. */
    bool is_narrow;
};

struct stored_process {
    uint64_t id; /* `process` in a selection, in decimal */
    struct store_process about;
    const char *host;
    const char *service;   /* see store_process_service() */
    const char *pod_title; /* NAMESPACE/POD, or NULL without a namespace */
};

/* Tells its pod from those of other namespaces. Empty outside a pod. */
static inline const char *stored_process_pod_title(const struct stored_process *process)
{
    return process->pod_title ?: process->about.pod;
}

/* NAMESPACE/POD/CONTAINER, or as much of that as it has, for g_free(); or NULL. */
static inline char *stored_process_place(const struct stored_process *process)
{
    const char *pod = stored_process_pod_title(process);
    const char *container = process->about.container_name;

    return *pod || *container ? g_strconcat(pod, *pod && *container ? "/" : "", container, NULL)
                              : NULL;
}

/* Its role in its server, if it has one, or else its name. */
static inline const char *stored_process_title(const struct stored_process *process)
{
    return *process->about.role ? process->about.role : process->about.name;
}

/* The name of its root frame, as `group` asks. */
static inline const char *stored_process_name(const struct stored_process *process,
                                              const struct selection *selection)
{
    if (selection->group == GROUP_HOST || selection->group == GROUP_SERVICE)
        return selection->group == GROUP_HOST ? process->host : process->service;
    if (selection->group == GROUP_POD && *process->about.pod)
        return stored_process_pod_title(process);
    return selection_merges_processes(selection) ? stored_process_title(process)
                                                 : process->about.name;
}

struct stored_thread {
    const struct stored_process *process;
    uint32_t tid; /* 0 where old or very many samples, wakers or delays merge by name */
    const char *name;
};

struct stored_sample {
    struct stored_thread thread;
    int64_t from_ns;
    int64_t to_ns;
    enum sample_kind kind; /* never KIND_WALL, which gives rows of both its kinds */
    enum wait_state state;
    enum wait_reason reason;
    enum store_accuracy accuracy;
    enum inuse_source source;       /* of a level */
    uint64_t stack;                 /* for store_stack_frames(); 0 is the empty stack */
    const struct label_set *labels; /* NULL if it has none, and from store_read_totals() */
    uint64_t count;
    uint64_t amount;
    /* 0 unless the row was resampled. Then they are what one draw stood for: see resampling.h */
    uint64_t count_step;
    uint64_t amount_step;
    int64_t wait_ns; /* the whole length of a wait in a bucket that is sampled or cut; else 0 */
    /* NULL if it has none, and from store_read_totals(). Equal objects have the same address. */
    const struct wait_object *object;
    enum wait_purpose purpose;

    /* From store_read_blocked() alone. */
    bool is_older;               /* it began at some time before `from_ns` */
    uint64_t lock;               /* tells the locks of one name apart; 0 if it waits for none */
    struct stored_thread holder; /* of that lock, without its process; `tid` is 0 if not known */
    bool is_held_by_process;     /* of which `holder` is the main thread */
};

typedef void store_sample_visitor(void *context, const struct stored_sample *sample);

/* Samples of the selection's kind, states, reasons, objects and labels. For a level, these are its
 * value at the end of the range, or of what was collected in it, as instants. If no process lived
 * then, they are its value when the last one ended. */
int store_read_samples(struct store_reader *reader, const struct store_query *query,
                       store_sample_visitor *visit, void *context, struct error *error);

/* The same without stacks, which is far quicker over long ranges. `kinds` is a mask of
 * 1 << kind, and takes the place of the selection's kind. */
int store_read_totals(struct store_reader *reader, const struct store_query *query, unsigned kinds,
                      store_sample_visitor *visit, void *context, struct error *error);

/* Fills `frames` with a stack's `const struct frame *`, outermost first. */
int store_stack_frames(struct store_reader *reader, uint64_t stack, GPtrArray *frames,
                       struct error *error);

/* Adds the selected samples to an empty profile, under a frame for the process and, as `group`
 * asks, one for the thread. Sets its kind, range and lost share; honours `keeps_times`. */
int store_read_profile(struct store_reader *reader, const struct store_query *query,
                       struct profile *profile, struct error *error);

/* A row has counters (`latency` all zero), or one latency bin, or time on one CPU. */
enum store_activity_part {
    STORE_COUNTERS = 1 << 0,
    STORE_LATENCY = 1 << 1,
    STORE_CPU_TIMES = 1 << 2,
};

struct stored_activity {
    struct stored_thread thread; /* always with its tid */
    int64_t from_ns;
    int64_t to_ns;
    enum store_activity_part part;
    struct store_counters counters;
    struct store_cpu_time cpu;
    int64_t named_ns; /* STORE_COUNTERS: of a thread's rows, the highest has its latest name */
};

typedef void store_activity_visitor(void *context, const struct stored_activity *activity);

/* Every process that lived in the range has STORE_COUNTERS rows, also if it only slept. */
int store_read_activity(struct store_reader *reader, const struct store_query *query,
                        unsigned parts, store_activity_visitor *visit, void *context,
                        struct error *error);

typedef void store_cpu_busy_visitor(void *context, struct store_cpu_time busy);

/* The time that CPUs spent on any thread. It is only collected under a scope. */
int store_read_cpu_busy(struct store_reader *reader, const struct store_query *query,
                        store_cpu_busy_visitor *visit, void *context, struct error *error);

struct stored_wakeup {
    struct stored_thread thread;
    uint64_t stack;
    enum wait_reason reason;
    enum store_waker_context context;
    struct stored_thread waker; /* `process` is NULL unless a task woke it */
    uint64_t waker_stack;
    uint64_t count;
    uint64_t waited_ns;
    int64_t from_ns; /* the first of these wake-ups, and the last */
    int64_t to_ns;
    const struct wait_object *object; /* or NULL */
    enum wait_purpose purpose;
};

typedef void store_wakeup_visitor(void *context, const struct stored_wakeup *wakeup);

int store_read_wakeups(struct store_reader *reader, const struct store_query *query,
                       store_wakeup_visitor *visit, void *context, struct error *error);

/* Who held the locks that the selected threads waited for. The waker is the holder, as it let go,
 * and `waited_ns` is how long it had held the lock while others waited. */
int store_read_holds(struct store_reader *reader, const struct store_query *query,
                     store_wakeup_visitor *visit, void *context, struct error *error);

struct stored_delay {
    struct stored_thread thread;
    enum store_contention cause;
    const struct stored_process *contender; /* NULL unless a task is the cause */
    uint64_t count;
    uint64_t delay_ns;
};

typedef void store_delay_visitor(void *context, const struct stored_delay *delay);

int store_read_delays(struct store_reader *reader, const struct store_query *query,
                      store_delay_visitor *visit, void *context, struct error *error);

/* Long waits with a stack that were going on at the end of the range, or of what was collected in
 * it. `from_ns` is since when, however long before the range that is. */
int store_read_blocked(struct store_reader *reader, const struct store_query *query,
                       store_sample_visitor *visit, void *context, struct error *error);

struct store_span {
    int64_t from_ns;
    int64_t to_ns;
};

struct store_gap {
    int64_t from_ns;
    int64_t to_ns;
    /* From store_event_names; or "behind" for time that a running collector has yet to write; or
     * "no history". */
    const char *reason;
};

struct store_loss {
    const char *name;
    uint64_t count;
};

struct store_missing_host {
    const char *name;
    const char *reason; /* as of a gap, or "no pushes" */
    int64_t missing_ns;
};

/* Those of a fleet that ran the selected processes. It is all zero for a store. */
struct store_hosts {
    uint64_t count;
    uint64_t pod_count;      /* if `covered_ns` is summed over pods; else 0 */
    uint64_t outdated_count; /* their daemons push only samples */
    uint64_t missing_count;  /* for all of the range or a part */
    GArray *missing;         /* struct store_missing_host: those that lack most */
};

/* What an answer over a range rests on. Losses are the host's, whichever processes are selected. */
struct store_coverage {
    GArray *covered; /* struct store_span: when collection ran, in order */
    GArray *gaps;    /* struct store_gap: the rest of the range, up to the selection's "now" */
    GArray *losses;  /* struct store_loss */
    GArray *lossy;   /* struct store_span: when records of the sources were lost, in order */
    GArray *events;  /* struct store_event */
    struct store_hosts hosts;
    int64_t covered_ns;
    int64_t resolution_ns; /* the longest that a row of samples is; 1 ms in full detail */
    uint64_t period_ns;    /* the shortest sampling period */
    double lost_share;     /* of the records of the query's sources; the highest, if several */
    double pending_share;  /* of those that were still waiting for their names */
    double thinned_share;  /* of those that have another's stack, after a flood of new ones */
    /* Counters, wake-ups and delays are spread evenly over a slice. Where the range cuts one, a
     * thread's times may be off by this share of `covered_ns`. */
    double averaging_error;
    bool resampled; /* a minute or an hour that is read has dropped light rows */
    bool folded;    /* format 1 has put some rare stacks under FRAME_NAME_RARE */
    bool prorated;  /* the range cuts a minute or an hour whose detail has expired */
};

/* The arrays are the reader's. */
int store_read_coverage(struct store_reader *reader, const struct store_query *query,
                        struct store_coverage *coverage, struct error *error);

struct store_bucket {
    uint64_t id; /* rises with each bucket, whatever the clock does */
    int64_t from_ns;
    int64_t to_ns;
    int64_t clock_ns; /* all the time that the store had collected by `to_ns` */
};

/* For pushes: the first sealed bucket whose ID is above `after`. Returns 1, or 0 if none. */
int store_next_bucket(struct store_reader *reader, uint64_t after, struct store_bucket *bucket,
                      struct error *error);

/* Writes the bytes of a new store to `out`. It holds every kind of data for the
 * selected range, processes and threads and for their baseline, and of other processes only those
 * that woke or delayed them. Returns -EFBIG if that is more than `max_bytes`. */
int store_write_snapshot(struct store_reader *reader, const struct selection *selection, FILE *out,
                         uint64_t max_bytes, struct error *error);
