/* Opens and closes each CPU's sampling clock. It is a software timer, since cloud guests often have
 * no hardware counters. */
#include "collect/kernel/clocks.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "collect/kernel/topology.h"

struct cpu_clock {
    struct bpf_link *link; /* owns `fd`; NULL while the CPU has no clock */
    int fd;
    uint64_t count_ns; /* at the last look, which was at `alive_ns` */
    uint64_t alive_ns;
};

struct clocks {
    struct store_writer *writer;
    const struct timebase *timebase;
    struct bpf_program *program;
    uint64_t period_ns;
    size_t possible;
    struct cpu_clock cpus[];
};

struct clocks *clocks_new(struct store_writer *writer, const struct timebase *timebase,
                          struct bpf_program *program)
{
    size_t possible = (size_t)libbpf_num_possible_cpus();
    struct clocks *clocks = g_malloc0(sizeof(*clocks) + possible * sizeof(struct cpu_clock));

    clocks->writer = writer;
    clocks->timebase = timebase;
    clocks->program = program;
    clocks->possible = possible;
    return clocks;
}

void clocks_free(struct clocks *clocks)
{
    clocks_stop(clocks);
    g_free(clocks);
}

int clocks_open_event(int cpu, uint64_t period_ns)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .disabled = true,
        .exclude_idle = true,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? error_from_errno() : (int)fd;
}

static int start_clock(struct clocks *clocks, uint32_t cpu)
{
    AUTO_FD fd = cpu < clocks->possible ? clocks_open_event((int)cpu, clocks->period_ns) : -ENODEV;
    struct bpf_link *link;

    if (fd < 0)
        return fd;
    link = bpf_program__attach_perf_event(clocks->program, fd);
    if (!link)
        return error_from_errno();
    clocks->cpus[cpu] = (struct cpu_clock){.link = link, .fd = g_steal_fd(&fd)};
    return 0;
}

static void stop_clock(struct cpu_clock *clock)
{
    bpf_link__destroy(clock->link);
    clock->link = NULL;
}

static void store_topology(const struct clocks *clocks, const GArray *online)
{
    g_autofree struct store_cpu *cpus = g_new(struct store_cpu, online->len);

    for (guint i = 0; i < online->len; i++)
        cpus[i] = topology_locate(TOPOLOGY_ROOT, g_array_index(online, uint32_t, i));
    store_writer_topology(clocks->writer, cpus, online->len);
}

int clocks_start(struct clocks *clocks, uint64_t period_ns, struct error *error)
{
    g_autoptr(GArray) online = topology_online(TOPOLOGY_ROOT);

    if (!online)
        return error_set(error, -ENOENT, "cannot read %s/online; mount /sys", TOPOLOGY_ROOT);
    clocks->period_ns = period_ns;
    for (guint i = 0; i < online->len; i++) {
        uint32_t cpu = g_array_index(online, uint32_t, i);
        int result = start_clock(clocks, cpu);

        if (result < 0 && result != -ENODEV) {
            clocks_stop(clocks);
            return error_set(error, result,
                             "cannot start the clock on CPU %u (%s); `pilotlight doctor` says why",
                             cpu, g_strerror(-result));
        }
    }
    store_topology(clocks, online);
    return 0;
}

void clocks_stop(struct clocks *clocks)
{
    for (size_t cpu = 0; cpu < clocks->possible; cpu++)
        stop_clock(&clocks->cpus[cpu]);
}

static void mark(const struct clocks *clocks, enum store_event_kind kind, uint32_t cpu,
                 uint64_t time_ns)
{
    g_autofree char *text = g_strdup_printf(
        kind == STORE_EVENT_CPU_ONLINE ? "CPU %u is sampled again" : "CPU %u went offline", cpu);

    store_writer_event(
        clocks->writer,
        &(struct store_event){timebase_time(clocks->timebase, time_ns), kind, cpu, text});
}

/* A live event counts all the time, busy or idle. */
static void stop_if_dead(struct clocks *clocks, uint32_t cpu, uint64_t now_ns)
{
    struct cpu_clock *clock = &clocks->cpus[cpu];
    uint64_t count_ns = 0;

    if (read(clock->fd, &count_ns, sizeof(count_ns)) == sizeof(count_ns) &&
        count_ns > clock->count_ns) {
        /* One that died since the last look has not counted all of the time between. */
        clock->alive_ns = clock->alive_ns ? clock->alive_ns + count_ns - clock->count_ns : now_ns;
        clock->count_ns = count_ns;
        return;
    }
    mark(clocks, STORE_EVENT_CPU_OFFLINE, cpu, MIN(clock->alive_ns ?: now_ns, now_ns));
    stop_clock(clock);
}

bool clocks_follow_hotplug(struct clocks *clocks, uint64_t now_ns)
{
    g_autoptr(GArray) online = topology_online(TOPOLOGY_ROOT);
    bool any_came = false;

    for (uint32_t cpu = 0; cpu < clocks->possible; cpu++)
        if (clocks->cpus[cpu].link)
            stop_if_dead(clocks, cpu, now_ns);
    for (guint i = 0; online && i < online->len; i++) {
        uint32_t cpu = g_array_index(online, uint32_t, i);

        if (cpu >= clocks->possible || clocks->cpus[cpu].link || start_clock(clocks, cpu) < 0)
            continue;
        mark(clocks, STORE_EVENT_CPU_ONLINE, cpu, now_ns);
        any_came = true;
    }
    if (any_came)
        store_topology(clocks, online);
    return any_came;
}

unsigned clocks_count(const struct clocks *clocks)
{
    unsigned count = 0;

    for (size_t cpu = 0; cpu < clocks->possible; cpu++)
        count += clocks->cpus[cpu].link != NULL;
    return count;
}
