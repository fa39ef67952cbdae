/* Puts the worst symptoms of each sort into words. */
#include "view/findings/task_rules.h"

#include "format/figures.h"
#include "profile/frame_text.h"

enum {
    MAX_OF_A_TYPE = 3,
    MIN_LOCK_SAMPLES = 10,
};

static const struct task_symptom *symptom_at(struct ranking *rows, guint rank)
{
    return rank < MAX_OF_A_TYPE ? inquiry_row(rows, rank) : NULL;
}

static const char *noun_of(const struct task_symptom *row)
{
    return g_str_equal(row->noun, "asyncio") ? "asyncio tasks" : row->noun;
}

static void complete(struct finding *finding, const struct task_symptom *row)
{
    finding->function = frame_text(row->function, 0);
    finding->stake_ns = row->ranked.weight;
}

void task_rules_find_leaks(const struct inquiry *inquiry)
{
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->leaks, i)); i++) {
        const char *kind = g_str_equal(row->noun, "threads") ? "offcpu" : "tasks";
        g_autofree char *span = figure_nanoseconds(row->span_ns);
        struct finding *finding = inquiry_report(
            inquiry, 1 - row->first / row->last, (struct finding_link){"offcpu", "kind", kind},
            "%s (PID %u) may leak %s: those that wait in %s only grew, from about %.0f to %.0f in "
            "%s.%s",
            row->process->about.name, row->process->about.pid, noun_of(row), row->function->name,
            row->first, row->last, span,
            row->is_lasting ? ""
                            : " That is too short to tell: such waits may end by themselves, and "
                              "their number level off.");

        complete(finding, row);
        if (!row->is_lasting)
            finding->class = FINDING_REMARK;
    }
}

/* Consumers that take turns at an empty queue wait for work, and not for each other. */
static bool has_idle_holder(const struct task_symptom *row)
{
    return row->idle_ns > MIN((double)(row->to_ns - row->from_ns), row->ranked.weight) / 2;
}

void task_rules_find_locks(const struct inquiry *inquiry)
{
    const struct task_symptoms *tasks = inquiry->evidence->tasks;
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(tasks->locks, i)); i++) {
        double wait_ns = row->ranked.weight;
        const struct process_row *process =
            g_hash_table_lookup(tasks->processes->by_process, row->process);
        double share = wait_ns / (wait_ns + (process ? process->ranked.weight : 0));
        g_autofree char *wait = figure_nanoseconds(wait_ns);

        if (wait_ns < MIN_DELAY_NS || share < 2 * NOTABLE_SHARE || row->count < MIN_LOCK_SAMPLES ||
            has_idle_holder(row))
            continue;
        complete(inquiry_report(inquiry, share, (struct finding_link){"offcpu", "kind", "tasks"},
                                "The %s of %s (PID %u) waited %s for a lock in %s.", noun_of(row),
                                row->process->about.name, row->process->about.pid, wait,
                                row->function->name),
                 row);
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
    double share =
        row->ranked.weight / (double)MAX(inquiry->evidence->tasks->answer.quality.covered_ns, 1);
    struct finding_link link = {is_blocked ? "offcpu" : "cpu", is_blocked ? "kind" : NULL,
                                "offcpu"};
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
        finding->class = FINDING_REMARK;
    }
    complete(finding, row);
}

void task_rules_find_held_loops(const struct inquiry *inquiry)
{
    const struct task_symptom *row;

    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->holds, i)); i++)
        report_loop(inquiry, row, true);
    for (guint i = 0; (row = symptom_at(inquiry->evidence->tasks->spells, i)); i++)
        report_loop(inquiry, row, false);
}
