/* What the store keeps, in the shapes that both writing and reading use. Times are Unix
 * nanoseconds. The store keeps the numbers of these enums: append, and never reorder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bin 0 counts run-queue delays under 1,024 ns, and bin i those in [512 << i, 1024 << i) ns.
 * The last bin has no upper end. */
#define STORE_LATENCY_BINS 26

/* A reading of a level holds until its process's next one, but no longer than this minute. */
#define STORE_LEVEL_HOLD_NS INT64_C(60000000000)

/* Begins the `note` of a process whose runtime cannot be read. The reason follows. */
#define NOTE_UNSUPPORTED "unsupported: "

/* Strings may be NULL when written, and are never NULL when read. */
struct store_process {
    uint32_t pid;
    uint32_t parent_pid;
    int64_t started_ns; /* of the fork, or of the exec that began this identity */
    int64_t exited_ns;  /* of the exit or the next exec; 0 while it lives */
    bool oom_killed;
    const char *name;
    const char *parent_name;
    const char *exe;
    const char *cgroup;
    const char *unit;
    const char *container;
    const char *runtime; /* its name in --disable, such as "jvm"; or empty */
    const char *note;    /* advice for whoever looks at it, such as a JVM flag that it lacks */
    /* Only when read: 0, or how many short runs share this process in a minute or an hour. Then
     * `pid` is 0, and the times are those of the first start and the last exit. */
    uint64_t runs;
    const char *role; /* in its server, such as "postgres: walwriter"; or empty */
    const char *pod;
    const char *pod_namespace;
    const char *container_name; /* `container` is the ID */
    const char *workload;       /* such as a Deployment, or a service of Compose */
};

/* Its workload, or else its systemd service, its container's name or its own name; and
 * "kernel" for a kernel thread. For g_free(). */
char *store_process_service(const struct store_process *process);

/* Whether it is one or more runs that ended normally within 10 s. */
bool store_process_is_short(const struct store_process *process);

static inline bool store_process_is_kernel_thread(const struct store_process *process)
{
    const uint32_t kthreadd = 2;

    return (process->pid == kthreadd || process->parent_pid == kthreadd) && !*process->exe;
}

/* False for one outside the scope, which is known only as a waker or a contender. */
static inline bool store_process_is_profiled(const struct store_process *process)
{
    return process->parent_pid || *process->exe || process->runs;
}

struct store_counters {
    uint64_t on_cpu_ns;
    uint64_t runnable_ns;
    uint64_t sleeping_ns;
    uint64_t uninterruptible_ns;
    uint64_t quota_ns; /* the part of runnable_ns for which its cgroup was throttled */
    uint64_t switches_preempted;
    uint64_t switches_sleeping;
    uint64_t switches_uninterruptible;
    uint64_t switches_other;
    uint64_t migrations;
    uint64_t latency_max_ns;
    uint64_t latency[STORE_LATENCY_BINS];
    uint64_t stolen_ns; /* the part of runnable_ns that the hypervisor or interrupts took */
};

void store_counters_add(struct store_counters *sum, const struct store_counters *term);

struct store_cpu_time {
    uint32_t cpu;
    uint64_t on_cpu_ns;
};

struct store_cpu {
    uint32_t cpu;
    uint32_t core; /* SMT siblings share `core` and `package` */
    uint32_t package;
    uint32_t node;
};

/* How far the total of an allocation profile can be trusted. */
enum store_accuracy {
    STORE_EXACT,
    STORE_ESTIMATE,
    STORE_LOWER_BOUND,
};

enum memory_figure {
    MEMORY_ANONYMOUS, /* these three are resident */
    MEMORY_FILE,
    MEMORY_SHARED,
    MEMORY_SWAP,
    MEMORY_LIMIT,  /* of its cgroup, or the lowest above that; 0 for none */
    MEMORY_OTHERS, /* the anonymous and shared memory of the rest of that cgroup */
    MEMORY_HEAP,   /* a runtime's, after its last collection; 0 if unknown */
    MEMORY_HEAP_LIMIT,
    MEMORY_FIGURES
};

/* A process's size. Like a level, it holds until the next one or for STORE_LEVEL_HOLD_NS. */
struct store_memory {
    uint64_t bytes[MEMORY_FIGURES];
};

/* What an open wait stands for. A thread has at most one open wait in each role. */
enum store_wait_role {
    STORE_WAIT_STACK,    /* off-CPU time with a stack, in place of a sample */
    STORE_WAIT_COUNTERS, /* time in `state` that the caller leaves out of the thread's counters */
    /* Timed waits that repeat at one place, as one wait. Their time is in samples as well. */
    STORE_WAIT_REPEATED,
};

enum store_waker_context {
    STORE_WAKER_TASK,
    STORE_WAKER_INTERRUPT, /* hard or soft: no task is to blame */
    STORE_WAKER_UNKNOWN,
};

enum store_contention {
    STORE_CONTENTION_TASK,    /* another task had the CPU */
    STORE_CONTENTION_QUOTA,   /* the thread's own cgroup was throttled */
    STORE_CONTENTION_UNKNOWN, /* such as an idle CPU that was slow to wake */
};

enum store_event_kind {
    /* Why collection stopped: each of these begins a gap. */
    STORE_EVENT_STOPPED,
    STORE_EVENT_CRASHED,
    STORE_EVENT_PAUSED,
    STORE_EVENT_SUSPENDED,
    STORE_EVENT_CLOCK_STEP,
    STORE_EVENT_WRITE_FAILED,
    /* Marks on the timeline. */
    STORE_EVENT_RATE,        /* value: the new rate in Hz */
    STORE_EVENT_CPU_OFFLINE, /* value: the CPU */
    STORE_EVENT_CPU_ONLINE,  /* value: the CPU */
    STORE_EVENT_OOM_KILL,    /* value: the PID; the store adds it from `oom_killed` */
    STORE_EVENT_PROBE,       /* value: the PID on which allocation probes were armed */
    STORE_EVENT_CORRUPTION,  /* the store before this one was set aside */
    STORE_EVENT_KIND_COUNT,
};

extern const char *const store_event_names[STORE_EVENT_KIND_COUNT];

struct store_event {
    int64_t time_ns;
    enum store_event_kind kind;
    int64_t value;
    const char *text; /* a sentence for the operator; may be NULL when written */
};
