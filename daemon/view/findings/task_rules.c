/* Puts the worst symptoms of each sort into words. */
#include "format/figures.h"
#include "view/common/own_frames.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

/* Requests are expected to wait for their peers. They are held up if they do little else. */
#define HELD_REQUEST_SHARE 0.95
#define MIN_HELD_REQUESTS 2.0
/* So much of a loop's time in long spells delays its other callbacks, whether they yield or not. */
#define HEAVY_SPELL_SHARE 0.05

enum {
    MIN_LOCK_SAMPLES = 10,
    MIN_HEAVY_SPELLS = 3,
};

static const struct task_symptom *symptom_at(struct ranking *rows, guint rank)
{
    return rank < MAX_OF_A_TYPE ? inquiry_row(rows, rank) : NULL;
}

static const char *noun_of(const struct task_symptom *row)
{
    return g_str_equal(row->noun, "asyncio") ? "asyncio tasks" : row->noun;
}

static char *describe_process(const struct task_symptom *row)
{
    return subject_process_text(subject_name(row->process), row->process->about.pid);
}

static double span_of(const struct inquiry *inquiry, const struct task_symptom *row)
{
    return programs_collected_ns(&inquiry->evidence->answer.quality, programs_life(row->process));
}

/* Of these waits and their process's CPU time together. */
static double share_of_work(const struct inquiry *inquiry, const struct task_symptom *row)
{
    const struct process_row *process =
        g_hash_table_lookup(inquiry->evidence->processes->by_process, row->process);

    return row->ranked.weight / (row->ranked.weight + (process ? process->ranked.weight : 0));
}

static void complete(struct finding *finding, const struct task_symptom *row)
{
    finding_set_function(finding, row->function);
    finding->process = row->process;
    finding->stake_ns = row->ranked.weight;
}

void find_task_leaks(const struct inquiry *inquiry)
{
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->leaks, i)); i++) {
        const char *kind = g_str_equal(row->noun, "threads") ? "offcpu" : "tasks";
        g_autofree char *span = figure_nanoseconds(row->span_ns);
        g_autofree char *process = describe_process(row);
        struct finding *finding = inquiry_report(
            inquiry, 1 - row->first / row->last,
            (struct finding_link){"offcpu", "functions", "kind", kind},
            "%s may leak %s: those that wait in %s only grew, from about %.0f to %.0f in "
            "%s.%s",
            process, noun_of(row), row->function->name, row->first, row->last, span,
            row->is_lasting ? ""
                            : " That is too short to tell: such waits may end by themselves, and "
                              "their number level off.");

        complete(finding, row);
        if (!row->is_lasting)
            finding->severity = FINDING_REMARK;
    }
}

/* Consumers that take turns at an empty queue wait for work, and not for each other. */
static bool has_idle_holder(const struct task_symptom *row)
{
    return row->idle_ns > MIN((double)(row->to_ns - row->from_ns), row->ranked.weight) / 2;
}

void find_task_locks(const struct inquiry *inquiry)
{
    const struct task_symptoms *tasks = inquiry->evidence->tasks;
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(tasks->locks, i)); i++) {
        double wait_ns = row->ranked.weight;
        double share = share_of_work(inquiry, row);
        g_autofree char *wait = figure_nanoseconds(wait_ns);
        g_autofree char *process = describe_process(row);

        if (wait_ns < MIN_DELAY_NS || share < 2 * NOTABLE_SHARE || row->count < MIN_LOCK_SAMPLES ||
            has_idle_holder(row))
            continue;
        complete(inquiry_report(inquiry, share,
                                (struct finding_link){"offcpu", "functions", "kind", "tasks"},
                                "The %s of %s waited %s for a lock in %s.", noun_of(row), process,
                                wait, row->function->name),
                 row);
    }
}

void find_held_requests(const struct inquiry *inquiry)
{
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->requests, i)); i++) {
        double share = share_of_work(inquiry, row);
        double requests = row->ranked.weight / span_of(inquiry, row);

        if (row->count < MIN_LOCK_SAMPLES || share < 0.5 || requests < 0.5)
            continue;

        g_autofree char *wait = figure_nanoseconds(row->ranked.weight);
        g_autofree char *place = frame_place(row->function);
        g_autofree char *process = describe_process(row);
        struct finding *finding = inquiry_report(
            inquiry, share, (struct finding_link){"offcpu", "functions", "kind", "tasks"},
            "Requests of %s waited %s for %s in %s, %.1f of them at a time.", process, wait,
            row->awaited, place, requests);

        complete(finding, row);
        finding->type = row->is_for_peer ? "downstream" : "stall";
        if (share < HELD_REQUEST_SHARE || requests < MIN_HELD_REQUESTS)
            finding->severity = FINDING_REMARK;
    }
}

static void report_loop(const struct inquiry *inquiry, const struct task_symptom *row, bool is_held)
{
    const struct store_process *about = &row->process->about;
    bool is_blocked = row->blocked_ns > row->ranked.weight / 2;
    const char *up_to = row->count > 1 ? "up to " : "";
    g_autofree char *longest = figure_nanoseconds(row->longest_ns);
    g_autofree char *total = figure_nanoseconds(row->ranked.weight);
    g_autofree char *more =
        row->count > 1
            ? g_strdup_printf(" That happened %u times, for %s in all.", row->count, total)
            : g_strdup("");
    double share = row->ranked.weight / span_of(inquiry, row);
    struct finding_link link = {is_blocked ? "offcpu" : "cpu", "functions",
                                is_blocked ? "kind" : NULL, "offcpu"};
    struct finding *finding;

    if (is_held) {
        finding = inquiry_report(
            inquiry, share, link,
            "%s held up the event loop of %s (PID %u) for %s%s, in a call that blocks.%s",
            row->function->name, about->name, about->pid, up_to, longest, more);
    } else {
        finding = inquiry_report(inquiry, share, link,
                                 "%s kept the event loop of %s (PID %u) busy for %s%s without a "
                                 "rest, %s.%s Samples cannot tell one long call, which would delay "
                                 "all other callbacks, from brief ones that yield.",
                                 row->function->name, about->name, about->pid, up_to, longest,
                                 is_blocked ? "in brief calls that block" : "on the CPU", more);
        if (row->count < MIN_HEAVY_SPELLS || share < HEAVY_SPELL_SHARE)
            finding->severity = FINDING_REMARK;
    }
    complete(finding, row);
}

void find_held_loops(const struct inquiry *inquiry)
{
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->holds, i)); i++)
        report_loop(inquiry, row, true);
    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->spells, i)); i++)
        if (row->longest_ns >= MIN_DELAY_NS || row->count >= MIN_HEAVY_SPELLS)
            report_loop(inquiry, row, false);
}
