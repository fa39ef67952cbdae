/* The table of rules. Each stays silent on thin evidence. causes.c then joins and ranks what they
 * found. */
#include "view/findings/rules.h"

#include "view/findings/causes.h"
#include "view/findings/subject.h"

enum {
    MAX_PROGRAMS = 64 /* that are judged: those with most working time */
};

static const struct {
    const char *type;
    finding_rule *find;
    enum finding_severity severity; /* unless the rule sets another */
    bool is_by_program;
} rules[] = {
    {"oom_kill", find_oom_kills, FINDING_FAILURE},
    {"deadlock", find_deadlocks, FINDING_FAILURE},
    {"stopped", find_stopped_processes, FINDING_FAILURE},
    {"blocked", find_stuck_threads, FINDING_FAILURE},
    {"leak", find_leaks, FINDING_GROWTH},
    {"task_leak", find_task_leaks, FINDING_GROWTH},
    {"throttled", find_throttling, FINDING_DELAY, .is_by_program = true},
    {"stolen", find_stolen_time, FINDING_DELAY},
    {"saturated", find_run_queue, FINDING_DELAY},
    {"storm", find_storms, FINDING_DELAY},
    {"lock", find_task_locks, FINDING_DELAY},
    {"downstream", find_held_requests, FINDING_DELAY},
    {"event_loop", find_held_loops, FINDING_DELAY},
    {"lock", find_locks, FINDING_DELAY, .is_by_program = true},
    {"lock", find_nameless_lock, FINDING_DELAY},
    {"gil", find_gil, FINDING_DELAY, .is_by_program = true},
    {"disk", find_disk, FINDING_DELAY, .is_by_program = true},
    {"downstream", find_downstream, FINDING_DELAY, .is_by_program = true},
    {"downstream", find_loops_peer, FINDING_DELAY, .is_by_program = true},
    {"stall", find_stalls, FINDING_DELAY, .is_by_program = true},
    {"gc", find_gc, FINDING_DELAY, .is_by_program = true},
    {"regression", find_regression, FINDING_DELAY},
    {"busy", find_busy_thread, FINDING_DELAY, .is_by_program = true},
    {"kernel", find_kernel_time, FINDING_REMARK, .is_by_program = true},
    {"unsupported", find_unsupported_runtimes, FINDING_REMARK},
    {"unnamed", find_unnamed_code, FINDING_REMARK},
    {"lost", find_losses, FINDING_REMARK},
};

/* On a whole host, many services have one name, such as `java`. */
static void say_where(struct finding *finding)
{
    const struct stored_process *process = finding->process;
    g_autofree char *place = process ? stored_process_place(process) : NULL;

    if (process && finding->severity != FINDING_REMARK && (place || *process->about.unit))
        finding_add_sentence(finding, g_strdup_printf("This %s runs in %s.", subject_name(process),
                                                      place ?: process->about.unit));
}

void findings_apply_rules(struct findings *findings)
{
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        struct inquiry inquiry = {findings, rules[i].type, rules[i].severity, NULL, explained};

        if (!rules[i].is_by_program) {
            rules[i].find(&inquiry);
            continue;
        }
        for (guint rank = 0;
             rank < MAX_PROGRAMS && (inquiry.program = programs_at(&findings->programs, rank));
             rank++)
            rules[i].find(&inquiry);
    }
    causes_join_and_rank(findings->found);
    for (guint i = 0; i < findings->found->len; i++)
        if (!subject_names_processes(findings->answer.selection))
            say_where(&g_array_index(findings->found, struct finding, i));
}
