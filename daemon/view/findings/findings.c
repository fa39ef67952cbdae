/* Makes, reads, merges and finishes the evidence for findings, by handing each step on to the views
 * that it comes from. */
#include "view/findings/findings.h"

#include "view/findings/subject.h"

/* Of the time that it lived, for which a process wanted a CPU. */
#define MIN_BUSY_SHARE 0.5

enum {
    EVIDENCE_ROWS = 1000,
    MAX_BUSIEST = 32,
};

static struct selection narrow(const struct answer *answer, enum sample_kind kind)
{
    struct selection selection = *answer->selection;
    selection.kind = kind;
    selection.weight = WEIGHT_AMOUNT;
    selection.group = GROUP_THREAD;
    selection.states = selection.reasons = selection.exclude = selection.points = 0;
    selection.include = UINT_MAX;
    selection.hide_idle = selection.merge_short = selection.group_object = false;
    selection.object = NULL;
    selection.base = NULL;
    selection.limit = EVIDENCE_ROWS;
    return selection;
}

static void *add_evidence(struct findings *findings, const struct view *view,
                          const struct selection *selection)
{
    void *answer = answer_new(view, selection, view->write_stacks ? FORM_STACKS : FORM_JSON);
    g_ptr_array_add(findings->evidence, answer);
    return answer;
}

static void free_evidence(void *answer)
{
    answer_free(answer);
}

static void init(void *answer)
{
    struct findings *findings = answer;
    findings->on_cpu = narrow(answer, KIND_CPU);
    findings->off_cpu = narrow(answer, KIND_OFFCPU);
    findings->parked = narrow(answer, KIND_TASKS);
    findings->busiest = findings->on_cpu;
    findings->busiest.pids = g_array_new(false, false, sizeof(uint32_t));
    findings->host = subject_whole_host(findings->answer.selection);
    findings->evidence = g_ptr_array_new_with_free_func(free_evidence);
    findings->processes = add_evidence(findings, &processes_view, &findings->on_cpu);
    findings->tasks = add_evidence(findings, &task_symptoms_view, &findings->parked);
    findings->tasks->processes = findings->processes;
    findings->blocked = add_evidence(findings, &blocked_view, &findings->off_cpu);
    findings->contenders = add_evidence(findings, &contenders_view, &findings->on_cpu);
    findings->wakers = add_evidence(findings, &wakers_view, &findings->off_cpu);
    findings->objects = add_evidence(findings, &objects_view, &findings->off_cpu);
    findings->cpu = add_evidence(findings, &profile_view, &findings->on_cpu);
    findings->threads = add_evidence(findings, &scheduler_view, &findings->busiest);
    findings->everyone = add_evidence(findings, &processes_view, findings->host);
    findings->everyone->answer.limit = 0;
    findings->memory = add_evidence(findings, &memory_view, &findings->on_cpu);
    findings->memory->answer.limit = MEMORY_WRITTEN_CURVES;
    findings->memory->answer.form = FORM_TEXT;
    findings->found = g_array_new(false, false, sizeof(struct finding));
    g_array_set_clear_func(findings->found, finding_clear);
}

static void clear(void *answer)
{
    struct findings *findings = answer;
    g_ptr_array_unref(findings->evidence);
    g_array_unref(findings->found);
    g_array_unref(findings->busiest.pids);
    selection_free(findings->host);
    cpu_use_clear(&findings->cpu_use);
    programs_clear(&findings->programs);
}

static void choose_busiest(struct findings *findings)
{
    const GPtrArray *rows = ranking_sorted(findings->processes->rows);
    for (guint i = 0; i < MIN(rows->len, MAX_BUSIEST); i++) {
        const struct process_row *row = rows->pdata[i];
        double span_ns =
            programs_collected_ns(&findings->answer.quality, programs_life(row->latest));
        if (row->latest->about.pid &&
            row->ranked.weight + (double)row->runnable_ns >= MIN_BUSY_SHARE * span_ns)
            g_array_append_vals(findings->busiest.pids, &row->latest->about.pid, 1);
    }
}

static bool needs_reading(struct findings *findings, const void *evidence)
{
    /* A fleet's other services are many, and on other hosts. */
    if (evidence == findings->everyone)
        return subject_names_processes(findings->answer.selection) &&
               !findings->answer.quality.hosts.count;
    if (evidence != findings->threads)
        return true;
    choose_busiest(findings);
    return findings->busiest.pids->len > 0;
}

const struct processes *findings_everyone(const struct findings *findings)
{
    return subject_names_processes(findings->answer.selection) ? findings->everyone
                                                               : findings->processes;
}

static int read_evidence(void *answer, const struct answer_source *source, struct error *error)
{
    const GPtrArray *evidence = ((struct findings *)answer)->evidence;
    int result = 0;
    for (guint i = 0; i < evidence->len && result == 0; i++)
        if (needs_reading(answer, evidence->pdata[i]))
            result = answer_fill(evidence->pdata[i], source, error);
    return result;
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    const GPtrArray *sum = ((struct findings *)sum_data)->evidence;
    const GPtrArray *term = ((const struct findings *)term_data)->evidence;
    int result = 0;
    for (guint i = 0; i < sum->len && result == 0; i++)
        result = answer_merge(sum->pdata[i], term->pdata[i], error);
    return result;
}

/* The losses stay those of all the evidence. */
static void take_stack_quality(struct quality *quality, struct quality *cpu)
{
    struct ranking *modules = quality->unnamed_modules;
    quality->samples = cpu->samples;
    quality->stacks = cpu->stacks;
    quality->lost_share = MAX(quality->lost_share, cpu->lost_share);
    quality->unnamed_modules = cpu->unnamed_modules;
    cpu->unnamed_modules = modules;
}

static int finish(void *answer, struct error *error)
{
    struct findings *findings = answer;
    for (guint i = 0; i < findings->evidence->len; i++) {
        int result = answer_finish(findings->evidence->pdata[i], error);
        if (result < 0)
            return result;
    }
    take_stack_quality(&findings->answer.quality, &findings->cpu->answer.quality);
    if (findings->tasks->has_unread_loops)
        quality_note(&findings->answer.quality,
                     "There were too many processes or samples to search them all for event loops "
                     "that were held up. Select fewer processes, or a shorter range.");
    cpu_use_init(&findings->cpu_use, findings->cpu->profile);
    programs_init(&findings->programs, findings->processes, findings->objects, &findings->cpu_use);
    findings_apply_rules(findings);
    return 0;
}

const struct view findings_view = {
    .name = "findings",
    .sources = STORE_FROM_SAMPLES | STORE_FROM_WAKERS | STORE_FROM_DELAYS | STORE_FROM_COUNTERS,
    .title = "Findings",
    .size = sizeof(struct findings),
    .init = init,
    .clear = clear,
    .read = read_evidence,
    .merge = merge,
    .finish = finish,
    .add_json = findings_add_json,
    .write_text = findings_write_text,
};
