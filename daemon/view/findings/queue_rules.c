/* Findings on time spent waiting for a CPU. The time is from exact counters. Samples only say who
 * had the CPU meanwhile. */
#include "format/figures.h"
#include "view/findings/rules.h"
#include "view/findings/storms.h"
#include "view/findings/subject.h"

/* Every wake-up queues for a moment, which is much of a quiet program's time and harms nobody. So a
 * queue must be there for much of the program's life, or else its waits must be long. */
#define MIN_QUEUE_SHARE 0.25
#define STEADY_SPAN_SHARE 0.25
#define MIN_SPAN_SHARE 0.05
#define LONG_QUEUE_NS (2.0 * NS_PER_MS)
#define MIN_CULPRIT_SHARE 0.5
#define MIN_OWN_SHARE 0.3
#define MIN_OWN_CORES 0.5
/* Each sample of a delay stands for about this long, or for one longer wait. */
#define SAMPLED_DELAY_NS (8.0 * NS_PER_MS)

enum {
    MIN_DELAY_SAMPLES = 20
};

static const struct finding_link to_contenders = {"scheduler", "contenders"};

/* Those of one name, or one storm, that had the CPU while a program queued. */
struct rival {
    struct ranked ranked;
    const struct contender_row *first; /* the process that had it most */
    const struct storm *storm;         /* or NULL */
    unsigned processes;
    double samples;
    double on_cpu_ns;
    bool is_counted; /* all of them are in scope, so `on_cpu_ns` is known */
};

static double wanted_ns(const struct program *program)
{
    return program->on_cpu_ns + program->runnable_ns;
}

void find_throttling(const struct inquiry *inquiry)
{
    const struct program *program = inquiry->program;
    double share = program->quota_ns / MAX(wanted_ns(program), 1);

    if (program->quota_ns < MIN_DELAY_NS || share < NOTABLE_SHARE)
        return;

    g_autofree char *quota = figure_nanoseconds(program->quota_ns);
    struct finding *finding = inquiry_report(
        inquiry, share, to_contenders,
        "Its own CPU quota held %s back for %s, %.0f%% of the time that it wanted a CPU.",
        program->title, quota, 100 * share);

    finding->stake_ns = program->quota_ns;
    inquiry_add_hot_path(inquiry, finding);
}

void find_stolen_time(const struct inquiry *inquiry)
{
    const struct program_table *programs = &inquiry->evidence->programs;
    const struct program *program;
    double stolen_ns = 0;
    double all_ns = 0;

    for (guint i = 0; (program = programs_at(programs, i)); i++) {
        stolen_ns += program->stolen_ns;
        all_ns += wanted_ns(program);
    }
    if (stolen_ns < MAX(MIN_DELAY_NS, NOTABLE_SHARE * all_ns))
        return;

    g_autofree char *stolen = figure_nanoseconds(stolen_ns);
    struct finding *finding = inquiry_report(
        inquiry, stolen_ns / all_ns, to_contenders,
        "The hypervisor or interrupts took the CPU for %s, %.0f%% of the time that threads wanted "
        "one.",
        stolen, 100 * stolen_ns / all_ns);

    finding->stake_ns = stolen_ns;
    if (stolen_ns < NOTABLE_SHARE * programs->span_ns)
        finding->severity = FINDING_REMARK;
}

static bool is_starved(const struct program *program)
{
    double queued_ns = program_queued_ns(program);

    if (queued_ns < MAX(MIN_DELAY_NS, MIN_QUEUE_SHARE * wanted_ns(program)) ||
        queued_ns < NOTABLE_SHARE * program->ranked.weight)
        return false;
    return queued_ns >= STEADY_SPAN_SHARE * program->span_ns ||
           (queued_ns >= MIN_SPAN_SHARE * program->span_ns &&
            queued_ns >= LONG_QUEUE_NS * program->switches);
}

/* It is worth a remark if it is most of a program's working time. */
static bool mostly_queues(const struct program *program)
{
    return program_queued_ns(program) >=
           MAX(MAX(MIN_DELAY_NS, MIN_SPAN_SHARE * program->span_ns), program->ranked.weight / 2);
}

/* A hog queues behind its victim too, so a server counts before any other. */
static const struct program *find_victim(const struct program_table *programs,
                                         bool (*suffers)(const struct program *), unsigned *count)
{
    const struct program *victim = NULL;
    const struct program *program;

    for (guint i = 0; (program = programs_at(programs, i)); i++) {
        if (!suffers(program) || program->span_ns < MIN(NS_PER_SECOND, programs->span_ns / 2))
            continue;
        (*count)++;
        if (!victim || program->is_server > victim->is_server ||
            (program->is_server == victim->is_server &&
             program_queued_ns(program) > program_queued_ns(victim)))
            victim = program;
    }
    return victim;
}

static void add_rival(const struct inquiry *inquiry, struct ranking *rivals,
                      const struct contender_row *row, const struct storm *storm)
{
    const struct process_row *counted =
        g_hash_table_lookup(findings_everyone(inquiry->evidence)->by_process, row->process);
    bool is_own = contenders_is_own(inquiry->evidence->contenders, row);
    struct rival *rival =
        ranking_row(rivals, storm ? (struct row_key){{(uintptr_t)storm}}
                                  : (struct row_key){{is_own}, row->process->about.name});

    rival->is_counted = counted && (rival->is_counted || !rival->first);
    rival->first = rival->first ?: row;
    rival->storm = storm;
    rival->processes++;
    rival->ranked.weight += row->ranked.weight;
    rival->samples += MIN((double)row->count, row->ranked.weight / SAMPLED_DELAY_NS);
    rival->on_cpu_ns += counted ? counted->ranked.weight : 0;
}

/* Returns the rival that had the CPU for most of the sampled delays, with its share of them as its
 * weight. It is all zeros if there is none, or if the samples or its own counters deny it. */
static struct rival find_culprit(const struct inquiry *inquiry, const struct storms *storms,
                                 const struct program *victim)
{
    g_autoptr(Ranking) rivals = ranking_new(sizeof(struct rival), NULL);
    const struct contender_row *row;
    double sampled_ns = 0;

    for (guint i = 0; (row = inquiry_row(inquiry->evidence->contenders->pairs, i)); i++) {
        if (!g_str_equal(row->ranked.key.text, victim->name))
            continue;
        add_rival(inquiry, rivals, row, storms_find(storms, row->process));
        sampled_ns += row->ranked.weight;
    }

    const struct rival *top = inquiry_row(rivals, 0);
    double queued_ns = program_queued_ns(victim);
    /* Threads that queue at once all blame the same moment of the rival's. */
    double threads = MAX(queued_ns / victim->span_ns, 1);
    bool is_itself = top && g_str_equal(top->first->process->about.name, victim->name) &&
                     contenders_is_own(inquiry->evidence->contenders, top->first);

    if (!top || top->samples < MIN_DELAY_SAMPLES ||
        top->ranked.weight <= (is_itself ? MIN_OWN_SHARE : MIN_CULPRIT_SHARE) * sampled_ns ||
        sampled_ns < queued_ns / 4 ||
        (top->is_counted && !top->storm &&
         top->on_cpu_ns * threads < top->ranked.weight / sampled_ns * queued_ns / 4))
        return (struct rival){0};

    struct rival culprit = *top;

    culprit.ranked = (struct ranked){.weight = top->ranked.weight / sampled_ns};
    return culprit;
}

static bool is_neighbour(const struct inquiry *inquiry, const struct rival *culprit,
                         const struct program *victim)
{
    return !g_str_equal(culprit->first->process->about.name, victim->name) ||
           (culprit->processes == 1 &&
            !contenders_is_own(inquiry->evidence->contenders, culprit->first));
}

static char *describe_neighbour(const struct rival *culprit)
{
    const struct store_process *about = &culprit->first->process->about;

    if (culprit->processes > 1)
        return g_strdup_printf("%s (%u processes)", about->name, culprit->processes);
    return subject_process_text(subject_name(culprit->first->process), about->pid);
}

static struct finding *report_queue(const struct inquiry *inquiry, const struct rival *culprit,
                                    const struct program *victim)
{
    double share = program_queued_ns(victim) / wanted_ns(victim);
    g_autofree char *length = figure_nanoseconds(program_queued_ns(victim));
    g_autofree char *queued =
        g_strdup_printf("%s queued for a CPU for %s, %.0f%% of the time that it wanted one",
                        victim->title, length, 100 * share);
    struct finding *finding;

    if (culprit->storm) {
        finding = storms_report(inquiry, culprit->storm);
        finding_add_sentence(finding,
                             g_strdup_printf("%s, and they had the CPU for %.0f%% of that.", queued,
                                             100 * culprit->ranked.weight));
        return finding;
    }
    if (culprit->first && is_neighbour(inquiry, culprit, victim)) {
        g_autofree char *neighbour = describe_neighbour(culprit);

        finding = inquiry_report(inquiry, share, to_contenders,
                                 "A neighbour, %s, had the CPU for %.0f%% of the time in which %s.",
                                 neighbour, 100 * culprit->ranked.weight, queued);
        finding->type = "neighbour";
        finding->process = victim->process;
        return finding;
    }

    bool is_own =
        culprit->first && contenders_is_own(inquiry->evidence->contenders, culprit->first);

    finding = inquiry_report(inquiry, share, to_contenders, "%s, %s.", queued,
                             is_own ? "most often behind its own threads"
                                    : "and no single process can be blamed");
    finding->process = victim->process;
    finding->is_own_queue = is_own;
    if (is_own)
        inquiry_add_hot_path(inquiry, finding);
    else if (culprit->first)
        finding_add_sentence(
            finding,
            g_strdup_printf("It shares its CPUs with %u others of its name.", culprit->processes));
    return finding;
}

/* The queue is one cause, however many programs are in it. */
void find_run_queue(const struct inquiry *inquiry)
{
    const struct findings *evidence = inquiry->evidence;
    const struct selection *selection = evidence->answer.selection;
    unsigned count = 0;
    const struct program *victim = find_victim(&evidence->programs, is_starved, &count);
    bool is_mild = !victim;

    victim = victim ?: find_victim(&evidence->programs, mostly_queues, &count);
    if (!victim)
        return;

    g_autoptr(Storms) storms = storms_new(findings_everyone(evidence));
    struct rival culprit = find_culprit(inquiry, storms, victim);
    struct finding *finding = report_queue(inquiry, &culprit, victim);

    finding->stake_ns += program_queued_ns(victim);
    finding->severity = is_mild ? finding->severity : FINDING_DELAY;
    if (count > 2 && !subject_names_processes(selection))
        finding_add_sentence(finding, g_strdup_printf("%u programs queued that much.", count));
    if (is_mild && !culprit.storm)
        finding->severity = FINDING_REMARK;
    /* Threads that wake together queue behind each other, however idle the CPUs are otherwise. */
    if (finding->is_own_queue && victim->on_cpu_ns < MIN_OWN_CORES * victim->span_ns)
        finding->severity = FINDING_REMARK;
    /* Batch jobs that nobody asked about may well queue. */
    if (!victim->is_server && !culprit.storm && !selection->command &&
        !subject_names_processes(selection))
        finding->severity = FINDING_REMARK;
}
