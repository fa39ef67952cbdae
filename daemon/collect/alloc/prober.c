/* The thread that attaches probes for a window, detaches them for a rest, and repeats. Detaching is
 * slow, and a program uses few of an allocator's dozens of functions, so only probes that were hit
 * are detached, the busiest first. */
#include "collect/alloc/prober.h"

#include "base/clock.h"
#include "collect/alloc/duty.h"
#include "collect/alloc/hit_cost.h"
#include "process/procfs.h"

#include "collect/kernel/programs.h"

#define FIRST_SLICE_NS (20 * NS_PER_MS)
#define LONGEST_SLICE_NS (80 * NS_PER_MS)
#define LONGEST_SPARSE_SLICE_NS NS_PER_SECOND

struct prober {
    struct prober_options options;
    volatile struct alloc_target *target;
    GThread *thread;

    /* Only the prober's thread uses what follows. */
    struct bpf_link *links[ALLOC_MAX_PROBES];
    uint64_t hits_at_attach[ALLOC_MAX_PROBES];
    clockid_t cpu_clock;
    struct stretch totals; /* at the last reading */
    struct duty duty;
    uint64_t cost_ns; /* so far, of probes that follow frees */
    struct prober_report draft;

    GMutex lock;
    GCond wake;
    bool is_stopping;
    struct prober_report report;
};

static void publish(struct prober *prober)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&prober->lock);

    prober->draft.is_lower_bound = duty_gives_lower_bound(&prober->duty);
    prober->report = prober->draft;
}

/* Returns false if the prober is to stop. */
static bool pause_for(struct prober *prober, int64_t duration_ns)
{
    int64_t end_us = g_get_monotonic_time() + duration_ns / NS_PER_US;

    publish(prober);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&prober->lock);

    while (!prober->is_stopping && g_cond_wait_until(&prober->wake, &prober->lock, end_us))
        continue;
    return !prober->is_stopping;
}

/* What has happened since the last call. */
static struct stretch read_stretch(struct prober *prober)
{
    struct stretch before = prober->totals;
    struct stretch *now = &prober->totals;
    struct timespec cpu;

    prober->draft.hits = 0;
    for (size_t i = 0; i < prober->options.plan->site_count; i++)
        prober->draft.hits += prober->target->probes[i].hits;
    now->wall_ns = clock_monotonic_ns();
    now->probe_ns = prober->draft.hits * prober->draft.hit_cost_ns + prober->target->stack_ns;
    now->bytes = prober->target->bytes;
    if (clock_gettime(prober->cpu_clock, &cpu) == 0)
        now->cpu_ns = MAX(now->cpu_ns, (uint64_t)(cpu.tv_sec * NS_PER_SECOND + cpu.tv_nsec));
    return (struct stretch){now->wall_ns - before.wall_ns, now->cpu_ns - before.cpu_ns,
                            now->probe_ns - before.probe_ns, now->bytes - before.bytes};
}

static void book_unseen(struct prober *prober, uint64_t (*estimate)(struct duty *, struct stretch))
{
    struct stretch stretch = read_stretch(prober);

    prober->draft.unseen_bytes += estimate(&prober->duty, stretch);
    prober->draft.unseen_ns += stretch.wall_ns;
}

static struct bpf_link *attach_site(const struct prober *prober, size_t index, pid_t tid)
{
    const struct collector_bpf *bpf = prober->options.shared->bpf;
    const struct alloc_source *source = &prober->options.plan->source;
    const struct probe_site *site = &prober->options.plan->sites[index];
    /* This leads to the very file that is mapped, even in a container or once it is deleted. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", site->fd);
    union alloc_cookie cookie = site->cookie;

    cookie.target = prober->options.slot;
    cookie.probe = index;

    LIBBPF_OPTS(bpf_uprobe_opts, call_options, .bpf_cookie = cookie.whole,
                .retprobe = cookie.role == ALLOC_ROLE_RETURN);
    LIBBPF_OPTS(bpf_usdt_opts, usdt_options, .usdt_cookie = cookie.whole);

    if (site->file_offset)
        return bpf_program__attach_uprobe_opts(call_options.retprobe ? bpf->progs.on_alloc_return
                                                                     : bpf->progs.on_alloc_call,
                                               tid, path, site->file_offset, &call_options);
    return bpf_program__attach_usdt(bpf->progs.on_alloc_usdt, tid, path, source->provider,
                                    site->usdt ?: source->name, &usdt_options);
}

/* The plan lists the busiest first, so they come last. One that the kernel refuses is left out,
 * unless frees are followed: a block whose free was missed would look like a leak. */
static int attach_missing(struct prober *prober)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&prober->options.shared->lock);
    pid_t tid = procfs_live_thread(prober->options.pid);
    bool has_any = false;
    bool has_all = true;
    int code = -ENOENT;

    for (size_t i = prober->options.plan->site_count; i-- > 0;) {
        if (!prober->links[i]) {
            prober->hits_at_attach[i] = prober->target->probes[i].hits;
            prober->links[i] = attach_site(prober, i, tid);
            code = prober->links[i] ? code : error_from_errno();
        }
        has_any |= prober->links[i] != NULL;
        has_all &= prober->links[i] != NULL;
    }
    return (probe_plan_follows_frees(prober->options.plan) ? has_all : has_any)
               ? 0
               : error_set(&prober->draft.error, code,
                           "cannot attach its probes (%s); that needs CAP_SYS_ADMIN and a "
                           "kernel with uprobes",
                           g_strerror(-code));
}

/* Detaches the probes with at least that many hits. */
static void detach(struct prober *prober, uint64_t least_hits)
{
    for (;;) {
        struct bpf_link **busiest = NULL;
        uint64_t most_hits = least_hits;

        for (size_t i = 0; i < prober->options.plan->site_count; i++) {
            uint64_t hits = prober->target->probes[i].hits - prober->hits_at_attach[i];

            if (prober->links[i] && hits >= most_hits) {
                busiest = &prober->links[i];
                most_hits = hits;
            }
        }
        if (!busiest)
            return;

        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&prober->options.shared->lock);

        g_clear_pointer(busiest, bpf_link__destroy);
    }
}

/* Books the last slice of a window. Returns whether the probes may stay. */
static bool may_stay(struct prober *prober)
{
    struct stretch stretch = read_stretch(prober);

    if (!probe_plan_follows_frees(prober->options.plan))
        return duty_spend(&prober->duty, stretch);
    prober->cost_ns += duty_cost_ns(stretch);
    return !prober->options.cost_limit_ns || prober->cost_ns < prober->options.cost_limit_ns;
}

/* Both return false if the prober is to stop. */
static bool keep_window(struct prober *prober)
{
    const struct probe_plan *plan = prober->options.plan;
    int64_t longest_ns = probe_plan_is_sparse(plan) ? LONGEST_SPARSE_SLICE_NS : LONGEST_SLICE_NS;
    int64_t slice_ns = FIRST_SLICE_NS;
    bool goes_on;

    prober->draft.windows++;
    prober->target->window = g_atomic_int_add(&prober->options.shared->windows, 1) + 1;
    prober->draft.has_attached = true;
    prober->draft.closed_ns = 0;
    while ((goes_on = pause_for(prober, slice_ns)) && may_stay(prober))
        slice_ns = prober->duty.probe_ns > prober->duty.budget * prober->duty.cpu_ns
                       ? FIRST_SLICE_NS
                       : MIN(2 * slice_ns, longest_ns);
    prober->target->window = 0;
    prober->draft.closed_ns = clock_monotonic_ns();
    return goes_on && !probe_plan_follows_frees(plan);
}

static bool rest(struct prober *prober)
{
    double luck = g_random_double();

    do {
        detach(prober, 1);
        book_unseen(prober, duty_switch);
        if (!pause_for(prober, LONGEST_SLICE_NS))
            return false;
        book_unseen(prober, duty_rest);
    } while (!duty_may_resume(&prober->duty, luck));
    return true;
}

static int prepare(struct prober *prober)
{
    struct prober_shared *shared = prober->options.shared;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shared->lock);
    bool is_usdt = !prober->options.plan->sites[0].file_offset;
    union alloc_cookie cookie = {.target = prober->options.slot};

    if (!shared->hit_cost_ns[is_usdt])
        shared->hit_cost_ns[is_usdt] =
            hit_cost_measure_ns(shared->bpf->progs.on_alloc_call, cookie.whole, is_usdt);
    prober->target->probes[0].hits = 0;
    prober->draft.hit_cost_ns = shared->hit_cost_ns[is_usdt];
    if (!prober->draft.hit_cost_ns)
        return error_set(
            &prober->draft.error, -EPERM,
            "cannot attach a uprobe; that needs CAP_SYS_ADMIN and a kernel with uprobes");
    if (clock_getcpuclockid(prober->options.pid, &prober->cpu_clock))
        return error_set(&prober->draft.error, -ESRCH, "it has exited");
    return 0;
}

static void *run(void *data)
{
    struct prober *prober = data;
    int result = prepare(prober) ?: attach_missing(prober);

    read_stretch(prober);
    while (result == 0 && keep_window(prober) && rest(prober)) {
        result = attach_missing(prober);
        book_unseen(prober, duty_switch);
    }
    publish(prober);
    detach(prober, 0);
    prober->draft.result = result;
    prober->draft.has_ended = true;
    publish(prober);
    return NULL;
}

struct prober *prober_start(const struct prober_options *options)
{
    struct alloc_target *target = &options->shared->bpf->bss->alloc_targets[options->slot];
    struct prober *prober = g_new0(struct prober, 1);

    *target = (struct alloc_target){
        .pid = options->pid, .every = options->every, .probe_count = options->plan->site_count};
    for (size_t i = 0; i < options->plan->site_count; i++)
        target->probes[i] = options->plan->sites[i].range;
    target->runtime = options->plan->for_bpf;
    prober->options = *options;
    prober->target = target;
    prober_set_keen(prober, true);
    prober->duty = duty_start(options->shared->budget_percent);
    g_mutex_init(&prober->lock);
    g_cond_init(&prober->wake);
    prober->thread = g_thread_new("prober", run, prober);
    return prober;
}

void prober_set_keen(struct prober *prober, bool is_keen)
{
    const struct probe_plan *plan = prober->options.plan;
    uint32_t usual = prober->options.shared->bpf->bss->settings.wait_allowance;
    bool uses_credit = plan->has_refills && !is_keen;

    if (prober->target->allowance && prober->target->uses_credit == uses_credit)
        return;
    if (uses_credit)
        prober->target->allowance = usual / 2;
    else if (probe_plan_is_sparse(plan))
        prober->target->allowance = PROBER_SPARSE_ALLOWANCE;
    else if (probe_plan_follows_frees(plan))
        prober->target->allowance = PROBER_KEEN_ALLOWANCE;
    else
        prober->target->allowance = 2 * usual;
    prober->target->uses_credit = uses_credit;
    prober->target->is_changed = true;
}

void prober_stop(struct prober *prober)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&prober->lock);

    prober->is_stopping = true;
    g_cond_signal(&prober->wake);
}

void prober_free(struct prober *prober)
{
    prober_stop(prober);
    g_thread_join(prober->thread);
    prober->target->pid = 0;
    g_mutex_clear(&prober->lock);
    g_cond_clear(&prober->wake);
    g_free(prober);
}

struct prober_report prober_report(struct prober *prober)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&prober->lock);

    return prober->report;
}
