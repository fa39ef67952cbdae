/* A process that grows steadily, and one that was killed for lack of memory, each with the best
 * evidence that there is. A finding has a `function` only if that is known to hold the memory. */
#include <math.h>

#include "format/figures.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

/* With this long to go, a leak matters half as much as a kill. */
#define HALF_SHARE_SECONDS 3600.0
#define URGENT_SECONDS 600.0
#define LEAST_LEAK_SHARE 0.1

static void add_sentences(GString *text, char *sentences)
{
    if (*sentences)
        g_string_append_printf(text, " %s", sentences);
    g_free(sentences);
}

/* Takes `text`, which has its first sentences. */
static struct finding *add_finding(const struct inquiry *inquiry, double share, GString *text,
                                   const struct memory_row *row)
{
    add_sentences(text, memory_describe_growth(inquiry->evidence->memory, row));
    add_sentences(text, memory_describe_suspect(row));
    add_sentences(text, memory_describe_advice(row));

    struct finding *finding = inquiry_report(
        inquiry, share, (struct finding_link){"alloc", "memory", "kind", "inuse"}, "%s", text->str);

    finding->function = memory_suspect_is_proven(row) ? g_strdup(row->suspect.function) : NULL;
    finding->follow = row->source <= INUSE_PAGES && memory_can_follow(row) ? row->process : NULL;
    finding->process = row->process;
    finding->stake_bytes =
        row->growth.is_steady ? row->growth.to_bytes - row->growth.from_bytes : row->ranked.weight;
    g_string_free(text, true);
    return finding;
}

/* A store of format 1 has no sizes. */
static void add_kill_without_size(const struct inquiry *inquiry, GString *text,
                                  const struct stored_process *process)
{
    inquiry_report(inquiry, 1, (struct finding_link){"alloc", "functions", "kind", "faults"},
                   "%s Page faults show which stacks first touched its memory, which need not be "
                   "those that held it.",
                   text->str)
        ->process = process;
    g_string_free(text, true);
}

void find_oom_kills(const struct inquiry *inquiry)
{
    const struct findings *findings = inquiry->evidence;
    const GPtrArray *processes = ranking_sorted(findings->processes->rows);

    for (guint i = 0; i < processes->len; i++) {
        const struct stored_process *process = ((struct process_row *)processes->pdata[i])->latest;

        if (!process->about.oom_killed)
            continue;

        const struct memory_row *row =
            ranking_find(findings->memory->rows, (struct row_key){.numbers = {(uintptr_t)process}});
        g_autofree char *limit = figure_bytes(row ? (double)row->last.bytes[MEMORY_LIMIT] : 0);
        GString *text = g_string_new(NULL);

        g_string_printf(text, "The kernel killed %s (PID %u) for lack of memory.",
                        subject_name(process), process->about.pid);
        if (row && row->last.bytes[MEMORY_LIMIT])
            g_string_append_printf(text, " Its cgroup's limit was %s.", limit);
        if (row && row->last.bytes[MEMORY_OTHERS] > row->last.bytes[MEMORY_LIMIT] / 2) {
            g_autofree char *others = figure_bytes((double)row->last.bytes[MEMORY_OTHERS]);

            g_string_append_printf(text, " Other processes and tmpfs files there held %s.", others);
        }
        if (row)
            add_finding(inquiry, 1, text, row);
        else
            add_kill_without_size(inquiry, text, process);
    }
}

/* Each of PostgreSQL's backends comes to touch all of the buffers that they share. */
static bool grew_in_shared_memory(const struct memory_sizes *sizes, const struct memory_row *row)
{
    const struct memory_growth *growth = &row->growth;
    size_t step = (size_t)((growth->from_ns - sizes->steps.start_ns) / sizes->steps.step_ns);
    float before = memory_curve(sizes, row, MEMORY_SHARED)[MIN(step, sizes->steps.count - 1)];

    return !growth->is_heap &&
           (double)row->last.bytes[MEMORY_SHARED] - (isnan(before) ? 0 : before) >
               (growth->to_bytes - growth->from_bytes) / 2;
}

/* A job that grew until it had done its work had no leak that matters. */
void find_leaks(const struct inquiry *inquiry)
{
    const struct findings *findings = inquiry->evidence;
    g_autoptr(GPtrArray) rows = memory_shown_rows(findings->memory);

    for (guint i = 0; i < rows->len; i++) {
        const struct memory_row *row = rows->pdata[i];
        const struct store_process *about = &row->process->about;
        double urgency = row->growth.limit_bytes > 0
                             ? HALF_SHARE_SECONDS / (HALF_SHARE_SECONDS + row->growth.seconds_left)
                             : 0;

        if (!row->growth.is_steady ||
            (about->exited_ns && about->exited_ns <= findings->answer.selection->to_ns))
            continue;

        bool is_urgent = row->growth.limit_bytes > 0 && row->growth.seconds_left < URGENT_SECONDS;
        const char *doubt = row->growth.may_be_garbage ? "is filling its heap"
                            : grew_in_shared_memory(findings->memory, row)
                                ? "is touching more of its shared memory, as when a cache warms up"
                                : NULL;
        GString *text = g_string_new(NULL);

        g_string_printf(text, "%s (PID %u) %s.", subject_name(row->process), about->pid,
                        doubt ?: "may have a leak");
        add_finding(inquiry, MAX(urgency, LEAST_LEAK_SHARE), text, row)->severity =
            is_urgent ? FINDING_FAILURE
            : doubt   ? FINDING_REMARK
                      : FINDING_GROWTH;
    }
}
