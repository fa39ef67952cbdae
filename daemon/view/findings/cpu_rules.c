/* Findings on what the CPU time was spent on. */
#include "format/figures.h"
#include "profile/own_code.h"
#include "view/common/own_frames.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

#define HEAVY_GC_SHARE 0.3
#define MIN_GC_SPAN_SHARE 0.1
#define NOTABLE_KERNEL_SHARE 0.4
#define BUSY_SHARE 0.8
#define MIN_BUSY_NS (2.0 * NS_PER_SECOND)
/* A regression is this part of the CPU time, and of a core, and has grown by this factor. */
#define REGRESSION_SHARE 0.25
#define REGRESSION_CORES 0.05
#define REGRESSION_FACTOR 2.0
#define REGRESSION_SIGMAS 5.0

enum {
    MIN_BASELINE_SAMPLES = 30
};

/* Collectors that have threads of their own stop the program where it allocates. */
static const struct frame *find_allocator(const struct inquiry *inquiry)
{
    const struct program *program = inquiry->program;
    struct hot_path path =
        cpu_use_hot_path(&inquiry->evidence->cpu_use, program->name, 1U << CPU_GC);
    const struct program_wait *wait;

    for (guint i = 0; !path.leader && (wait = program_wait_at(program, i)); i++)
        if (wait->place->reason == REASON_GC && wait->place->function &&
            wait->ranked.weight >= program->gc_stalled_ns / 4)
            return wait->place->function;
    return path.leader;
}

void find_gc(const struct inquiry *inquiry)
{
    const struct program *program = inquiry->program;
    double share = program_cpu_share(program, CPU_GC);
    double stake_ns = share * program->on_cpu_ns + program->gc_stalled_ns;

    if (program->samples < MIN_CPU_SAMPLES || share < NOTABLE_SHARE)
        return;

    const struct frame *allocator = find_allocator(inquiry);
    g_autofree char *place = frame_place(allocator);
    g_autofree char *stalled = figure_nanoseconds(program->gc_stalled_ns);
    struct finding *finding = inquiry_report(
        inquiry, share, (struct finding_link){"cpu", "functions", "group", "pool"},
        "Garbage collection takes %.0f%% of the CPU time of %s.", 100 * share, program->title);

    if (program->gc_stalled_ns >= MIN_DELAY_NS)
        finding_add_sentence(finding, g_strdup_printf("Its threads waited %s for it.", stalled));
    if (place)
        finding_add_sentence(finding, g_strdup_printf("It most often interrupts %s.", place));
    finding_set_function(finding, allocator);
    finding->stake_ns = stake_ns;
    if (share < HEAVY_GC_SHARE || stake_ns < MIN_GC_SPAN_SHARE * program->span_ns)
        finding->severity = FINDING_REMARK;
}

/* More traffic makes everything grow, and so does the first traffic after a quiet time. */
static bool is_regression(const struct service_comparison *comparison,
                          const struct function_change *change)
{
    struct measure whole = comparison->changes.noise.whole;
    struct change_rates all = comparison_rates(comparison, whole);
    struct change_rates own = comparison_rates(comparison, change->cost);

    return !change->with_load && change->sigmas >= REGRESSION_SIGMAS &&
           whole.count >= MIN_CPU_SAMPLES && whole.base_count >= MIN_BASELINE_SAMPLES &&
           own.now - own.earlier >= MAX(REGRESSION_CORES, REGRESSION_SHARE * all.now) &&
           own.now >= REGRESSION_FACTOR * own.earlier &&
           all.now >= all.earlier + (own.now - own.earlier) / 2 &&
           all.now - own.now <= REGRESSION_FACTOR * MAX(all.earlier - own.earlier, own.earlier) &&
           own.now / all.now >= own.earlier / all.earlier + NOTABLE_SHARE;
}

/* A diff has one frame for each function, and the line comes from the profile itself. */
static const struct frame *hottest_line(const struct profile *profile, const struct frame *function)
{
    g_autofree struct measure *totals = profile_totals(profile);
    g_autofree double *weights = g_new0(double, profile->frames->len + 1);
    double most = 0;

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct frame *frame = profile_leaf(profile, id);
        double *weight = &weights[profile_stack(profile, id)->frame];

        if (!g_str_equal(frame->name, function->name) || (*weight += totals[id].weight) <= most)
            continue;
        most = *weight;
        function = frame;
    }
    return function;
}

/* On a whole host, any job that starts would be one. */
void find_regression(const struct inquiry *inquiry)
{
    const struct findings *evidence = inquiry->evidence;
    const struct service_comparison *comparison = evidence->comparison;

    if (!comparison || !comparison->changes.rows->len || !programs_at(&evidence->programs, 0) ||
        !subject_names_processes(evidence->answer.selection))
        return;

    const struct function_change *change = changes_row(&comparison->changes, 0);

    if (!is_regression(comparison, change))
        return;

    const struct frame *function = hottest_line(
        evidence->cpu->profile, profile_frame(comparison->diff->profile, change->function.frame));
    struct change_rates rates = comparison_rates(comparison, change->cost);
    double share = change->cost.weight / comparison->changes.noise.whole.weight;
    g_autofree char *place = frame_place(function);
    struct finding *finding = inquiry_report(
        inquiry, share, (struct finding_link){"diff", "diff"},
        "%s now takes %.2f cores, %.0f%% of the CPU time, where earlier it took %.2f. The rest of "
        "the code did not grow like it.",
        place, rates.now, 100 * share, rates.earlier);

    finding->process = programs_at(&evidence->programs, 0)->process;
    finding->stake_ns = (rates.now - rates.earlier) * comparison->now.programs.span_ns;
    finding_set_function(finding, frame_is_own(function) ? function : NULL);
}

/* A thread that never rests cannot take more work. Where work moves among threads, as Go's does,
 * one function that fills a core is as much as the counters can show. */
void find_busy_thread(const struct inquiry *inquiry)
{
    const struct program *program = inquiry->program;
    const struct thread_row *row;
    struct finding *finding = NULL;

    if (!program->is_server || program->samples < MIN_CPU_SAMPLES || program->span_ns < MIN_BUSY_NS)
        return;
    for (guint i = 0;
         !finding && (row = inquiry_row(inquiry->evidence->threads->threads.groups, i)); i++) {
        const struct stored_process *process = row->thread.process;
        double span_ns =
            programs_collected_ns(&inquiry->evidence->answer.quality, programs_life(process));
        double share = MIN(row->ranked.weight / span_ns, 1);

        if (share < BUSY_SHARE || !row->thread.tid || span_ns < MIN_BUSY_NS ||
            !g_str_equal(process->about.name, program->name))
            continue;
        finding = inquiry_report(inquiry, share, (struct finding_link){"cpu", "functions"},
                                 "A thread of %s (PID %u) is at its limit: it wanted a CPU %.0f%% "
                                 "of the time.",
                                 stored_process_title(process), process->about.pid, 100 * share);
        finding->process = process;
    }
    if (!finding && program->on_cpu_ns >= BUSY_SHARE * program->span_ns) {
        struct hot_path path =
            cpu_use_hot_path(&inquiry->evidence->cpu_use, program->name, CPU_ALL_PARTS);

        if (path.leader_share > BUSY_SHARE)
            finding = inquiry_report(inquiry, path.leader_share,
                                     (struct finding_link){"cpu", "functions"},
                                     "One function keeps %s busy, on %.1f cores.", program->title,
                                     program->on_cpu_ns / program->span_ns);
    }
    if (!finding)
        return;
    finding->stake_ns = program->on_cpu_ns;
    inquiry_add_hot_path(inquiry, finding);
}

void find_kernel_time(const struct inquiry *inquiry)
{
    const struct program *program = inquiry->program;
    double share = program_cpu_share(program, CPU_KERNEL);

    if (program->samples < MIN_CPU_SAMPLES || share < NOTABLE_KERNEL_SHARE ||
        program->on_cpu_ns < NOTABLE_SHARE * inquiry->evidence->programs.working_ns)
        return;

    struct hot_path path =
        cpu_use_hot_path(&inquiry->evidence->cpu_use, program->name, 1U << CPU_KERNEL);
    struct finding *finding = inquiry_report(
        inquiry, share, (struct finding_link){"cpu", "functions", "match", "_\\[k\\]$"},
        "%.0f%% of the CPU time of %s is spent in the kernel.", 100 * share, program->title);

    finding_add_sentence(finding, hot_path_text(&path, "that"));
    finding_set_function(finding, hot_path_subject(&path));
    finding->stake_ns = share * program->on_cpu_ns;
}
