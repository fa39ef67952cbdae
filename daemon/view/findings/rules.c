/* The rules behind findings. A new finding is a function here and a row in `rules`. Each stays
 * silent on thin evidence. */
#include "format/figures.h"
#include "view/common/json.h"
#include "view/findings/inquiry.h"
#include "view/findings/memory_rules.h"
#include "view/findings/packages.h"
#include "view/findings/patterns.h"
#include "view/findings/task_rules.h"
#include "view/findings/unsupported.h"
#include "view/findings/waits.h"

#define NOTABLE_KERNEL_SHARE 0.4
#define NOTABLE_LOSS 0.01

enum {
    MIN_SAMPLES = 100
};

static bool is_notable_delay(const struct inquiry *inquiry, double delay_ns)
{
    return delay_ns >= MAX(MIN_DELAY_NS, NOTABLE_SHARE * inquiry->wanted_ns);
}

static void find_throttling(const struct inquiry *inquiry)
{
    double quota_ns = (double)inquiry->evidence->contenders->quota_ns;
    g_autofree char *quota = figure_nanoseconds(quota_ns);
    if (is_notable_delay(inquiry, quota_ns))
        inquiry_report(
            inquiry, quota_ns / inquiry->wanted_ns, (struct finding_link){"scheduler"},
            "Its own CPU quota held it back for %s, %.0f%% of the time that it wanted a CPU.",
            quota, 100 * quota_ns / inquiry->wanted_ns);
}

static void find_stolen_time(const struct inquiry *inquiry)
{
    double stolen_ns = (double)inquiry->evidence->contenders->stolen_ns;
    g_autofree char *stolen = figure_nanoseconds(stolen_ns);
    if (is_notable_delay(inquiry, stolen_ns))
        inquiry_report(
            inquiry, stolen_ns / inquiry->wanted_ns, (struct finding_link){"scheduler"},
            "The hypervisor or interrupts took its CPU for %s, %.0f%% of the time that it "
            "wanted one.",
            stolen, 100 * stolen_ns / inquiry->wanted_ns);
}

static void find_neighbour(const struct inquiry *inquiry)
{
    const struct contenders *contenders = inquiry->evidence->contenders;
    const struct contender_row *row;
    for (guint i = 0; (row = inquiry_row(contenders->processes, i)); i++) {
        double delay_ns = row->ranked.weight;
        if (contenders_is_own(contenders, row) || !is_notable_delay(inquiry, delay_ns))
            continue;
        g_autofree char *delay = figure_nanoseconds(delay_ns);
        inquiry_report(inquiry, delay_ns / inquiry->wanted_ns, (struct finding_link){"scheduler"},
                       "A neighbour, %s (PID %u), had its CPU for %s, %.0f%% of the time that it "
                       "wanted one.",
                       row->process->about.name, row->process->about.pid, delay,
                       100 * delay_ns / inquiry->wanted_ns);
        return;
    }
}

static void find_gc(const struct inquiry *inquiry)
{
    double share = patterns_gc_share(inquiry->evidence->cpu->profile);
    if (share >= NOTABLE_SHARE)
        inquiry_report(inquiry, share, (struct finding_link){"cpu", "group", "pool"},
                       "Garbage collection takes %.0f%% of its CPU time.", 100 * share);
}

static void find_kernel_time(const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->evidence->cpu->profile;
    double total = profile_total(profile).weight;
    double share = 0;
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        if (profile_leaf(profile, id)->kind == FRAME_KERNEL)
            share += profile_stack(profile, id)->self.weight / total;
    if (share >= NOTABLE_KERNEL_SHARE)
        inquiry_report(inquiry, share, (struct finding_link){"cpu", "match", "_\\[k\\]$"},
                       "%.0f%% of its CPU time is spent in the kernel.", 100 * share);
}

static void find_unnamed_code(const struct inquiry *inquiry)
{
    const struct quality *quality = &inquiry->evidence->answer.quality;
    double share = rounded_ratio(quality->stacks.unnamed, 1);
    const GPtrArray *modules = ranking_sorted(quality->unnamed_modules);
    if (share < NOTABLE_SHARE)
        return;
    const char *module = modules->len ? ((struct ranked *)modules->pdata[0])->key.text : "";
    g_autofree char *advice = packages_symbol_advice(module);
    inquiry_report(inquiry, share, (struct finding_link){"cpu"},
                   "%.0f%% of its CPU time is in code without names, most of it in %s. %s",
                   100 * share, *module ? module : "generated code", advice);
}

static void find_losses(const struct inquiry *inquiry)
{
    double share = rounded_ratio(inquiry->evidence->answer.quality.lost_share, 1);
    if (share >= NOTABLE_LOSS)
        inquiry_report(
            inquiry, share, (struct finding_link){"cpu"},
            "%.0f%% of the host's samples in this range were lost, so totals are too low.",
            100 * share);
}

static const struct {
    const char *type;
    finding_rule *find;
    enum finding_class class;
    bool needs_samples; /* it runs only with MIN_SAMPLES of CPU time */
} rules[] = {
    {"oom_kill", memory_rules_find_oom_kills, FINDING_FAILURE},
    {"deadlock", find_deadlocks, FINDING_FAILURE},
    {"blocked", find_stuck_threads, FINDING_FAILURE},
    {"leak", memory_rules_find_leaks, FINDING_FAILURE},
    {"throttled", find_throttling, FINDING_DELAY},
    {"task_leak", task_rules_find_leaks, FINDING_FAILURE},
    {"lock", task_rules_find_locks, FINDING_DELAY},
    {"event_loop", task_rules_find_held_loops, FINDING_DELAY},
    {"stolen", find_stolen_time, FINDING_DELAY},
    {"neighbour", find_neighbour, FINDING_DELAY},
    {"lock", find_lock, FINDING_DELAY},
    {"gil", find_gil, FINDING_DELAY},
    {"disk", find_disk, FINDING_DELAY},
    {"downstream", find_downstream, FINDING_DELAY},
    {"gc", find_gc, FINDING_DELAY, .needs_samples = true},
    {"kernel", find_kernel_time, FINDING_REMARK, .needs_samples = true},
    {"unsupported", find_unsupported_runtimes, FINDING_REMARK},
    {"unnamed", find_unnamed_code, FINDING_REMARK, .needs_samples = true},
    {"lost", find_losses, FINDING_REMARK},
};

/* The sort is stable, so findings that tie keep the order of `rules`. */
static int compare_findings(const void *left, const void *right)
{
    const struct finding *first = left;
    const struct finding *second = right;
    if (first->class != second->class || first->class != FINDING_DELAY)
        return (int)first->class - (int)second->class;
    return (first->stake_ns < second->stake_ns) - (first->stake_ns > second->stake_ns);
}

void findings_apply_rules(struct findings *findings)
{
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);
    struct inquiry inquiry = {findings, .explained = explained};
    const struct process_row *row;
    for (guint i = 0; (row = inquiry_row(findings->processes->rows, i)); i++)
        inquiry.on_cpu_ns += row->ranked.weight;
    inquiry.wanted_ns = inquiry.on_cpu_ns + (double)findings->contenders->runnable_ns;

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        inquiry.type = rules[i].type;
        inquiry.class = rules[i].class;
        if (!rules[i].needs_samples || findings->answer.quality.samples >= MIN_SAMPLES)
            rules[i].find(&inquiry);
    }
    g_array_sort(findings->found, compare_findings);
}
