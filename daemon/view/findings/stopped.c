/* A process that a signal, a debugger or its cgroup's freezer has stopped. Its threads sleep where
 * they were, and so look idle. */
#include "format/figures.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

#define MIN_STOP_NS (2.0 * NS_PER_SECOND)

static const struct {
    const char *frame;
    const char *cause;
} stops[] = {
    {"do_signal_stop*", "by a signal, such as SIGSTOP"},
    {"ptrace_stop*", "by a debugger"},
    {"do_freezer_trap*", "by its cgroup's freezer"},
};

static const char *find_cause(const struct stack_text *stack)
{
    for (guint i = stack->frames->len;
         i-- > 0 && g_str_has_suffix(stack->frames->pdata[i], "_[k]");)
        for (size_t row = 0; row < G_N_ELEMENTS(stops); row++)
            if (g_pattern_match_simple(stops[row].frame, stack->frames->pdata[i]))
                return stops[row].cause;
    return NULL;
}

/* On a whole host, a job that somebody has suspended in a shell is no failure. */
static bool is_missed(const struct inquiry *inquiry, const struct stored_process *process)
{
    const struct program *program =
        programs_find(&inquiry->evidence->programs, process->about.name);

    return subject_names_processes(inquiry->evidence->answer.selection) ||
           (program && program->is_server) || g_str_has_suffix(process->about.unit, ".service");
}

void find_stopped_processes(const struct inquiry *inquiry)
{
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    const struct blocked_row *row;

    for (guint i = 0; (row = inquiry_row(inquiry->evidence->blocked->rows, i)); i++) {
        const struct stored_process *process = row->thread.process;
        const char *cause = row->wait_ns >= MIN_STOP_NS ? find_cause(row->stack) : NULL;

        if (!cause || !g_hash_table_add(reported, (void *)process))
            continue;

        g_autofree char *name = subject_process_text(subject_name(process), process->about.pid);
        g_autofree char *length = figure_span(row->wait_ns);
        struct finding *finding =
            inquiry_report(inquiry, 1, (struct finding_link){"offcpu", "blocked"},
                           "%s has been stopped for %s%s, %s.", name,
                           row->is_at_least ? "at least " : "", length, cause);

        finding->process = process;
        finding->stake_ns = row->wait_ns;
        if (!is_missed(inquiry, process))
            finding->severity = FINDING_REMARK;
    }
}
