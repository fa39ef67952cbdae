/* The answer in one sentence, and notes on what it may be missing. */
#include <string.h>

#include "base/clock.h"
#include "format/figures.h"
#include "view/common/own_frames.h"
#include "view/findings/subject.h"
#include "view/why/why.h"

#define IDLE_SHARE 0.01
#define SHORT_RANGE_NS (5 * NS_PER_SECOND)

enum {
    NAMED_PROGRAMS = 5
};

static char *describe_calm(const struct why *why)
{
    const struct program_table *programs = &why->findings->programs;
    const GPtrArray *parts = ranking_rows(why->parts);
    const struct time_part *part = parts->len ? parts->pdata[0] : NULL;
    g_autofree char *working = figure_nanoseconds(programs->working_ns);
    g_autofree char *span = figure_span(programs->span_ns);

    if (!part || part->type == TIME_OTHER || programs->working_ns < IDLE_SHARE * programs->span_ns)
        return g_strdup_printf("Nothing stands out: the threads were idle, but for %s in %s.",
                               working, span);
    return g_strdup_printf("Nothing stands out%s: the threads worked for %s in %s, and the largest "
                           "part, %.0f%%, went to %s%s.",
                           why_finding(why, 0) ? " as trouble" : "", working, span,
                           100 * part->ranked.weight / programs->working_ns,
                           part->type == TIME_WAIT                            ? "waits for "
                           : part->type == TIME_CODE || part->type == TIME_GC ? ""
                                                                              : "the ",
                           part->name);
}

/* The names of the busiest processes, so that a mistyped one shows. */
static void note_other_names(struct why *why)
{
    const GPtrArray *rows = ranking_sorted(findings_everyone(why->findings)->rows);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < rows->len && g_hash_table_size(named) < NAMED_PROGRAMS; i++) {
        const char *name = ((const struct process_row *)rows->pdata[i])->latest->about.name;

        if (g_hash_table_add(named, (void *)name))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    }
    if (names->len)
        g_ptr_array_add(why->notes, g_strdup_printf("The busiest were: %s.", names->str));
}

/* A server's first process often does nothing but start the workers. */
static void note_children(struct why *why)
{
    const struct processes *selected = why->findings->processes;
    const GPtrArray *rows = ranking_sorted(findings_everyone(why->findings)->rows);
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    const struct stored_process *busiest = NULL;
    double own_ns = 0;
    double children_ns = 0;

    for (guint i = 0; i < ranking_rows(selected->rows)->len; i++) {
        const struct process_row *row = ranking_rows(selected->rows)->pdata[i];

        g_hash_table_add(pids, GUINT_TO_POINTER(row->latest->about.pid));
        own_ns += row->ranked.weight;
    }
    for (guint i = 0; i < rows->len; i++) {
        const struct process_row *row = rows->pdata[i];
        uint32_t parent = row->latest->about.parent_pid;

        if (!parent || !g_hash_table_contains(pids, GUINT_TO_POINTER(parent)) ||
            g_hash_table_contains(selected->by_process, row->latest))
            continue;
        busiest = busiest ?: row->latest;
        children_ns += row->ranked.weight;
    }
    if (!busiest || children_ns <= own_ns)
        return;

    g_autofree char *time = figure_nanoseconds(children_ns);

    g_ptr_array_add(why->notes,
                    g_strdup_printf("Its child processes, which ran for %s, are not included. Ask "
                                    "about them by their name, such as %s.",
                                    time, busiest->about.name));
}

/* An event loop waits for a slow peer just as it waits for work. */
static void note_event_loop(struct why *why)
{
    const struct program *program = programs_at(&why->findings->programs, 0);

    if (program && (g_str_equal(program->process->about.runtime, "node") ||
                    g_str_equal(program->name, "nginx")))
        g_ptr_array_add(
            why->notes,
            g_strdup("An event loop that waits for a slow peer can look idle. If requests "
                     "are slow, ask about that peer, or about the whole host."));
}

static void note_short_range(struct why *why)
{
    const struct selection *selection = why->answer.selection;

    if (selection->to_ns - selection->from_ns < SHORT_RANGE_NS && !selection->command &&
        why->findings->objects->stalled_ns > 0)
        g_ptr_array_add(why->notes,
                        g_strdup("Waits are sampled, and those that had not ended may "
                                 "be missing, so their time is rough in so short a range."));
}

void why_summarize(struct why *why)
{
    if (!programs_at(&why->findings->programs, 0)) {
        why->summary = g_strdup(why->findings->answer.quality.covered_ns
                                    ? "No process matches the selection."
                                    : "Nothing was collected in this range.");
        note_other_names(why);
        return;
    }
    why->summary =
        why_has_trouble(why) ? finding_first_sentence(why_finding(why, 0)) : describe_calm(why);
    if (why->answer.quality.hosts.count)
        g_ptr_array_add(
            why->notes,
            g_strdup("This is the average host or pod, and one of them may differ. "
                     "Deadlocks, leaks of memory and held event loops show only on a host's own "
                     "daemon."));
    note_short_range(why);
    if (!subject_names_processes(why->answer.selection))
        return;
    note_children(why);
    if (!why_has_trouble(why))
        note_event_loop(why);
}
