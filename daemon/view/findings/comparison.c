/* Reads a diff of CPU time, and the counters and stalls of its baseline. */
#include "view/findings/comparison.h"

#include "base/clock.h"
#include "format/change_table.h"

/* A shorter baseline is mostly chance, or a program's start. */
#define MIN_BASELINE_NS (5.0 * NS_PER_SECOND)

void comparison_free(struct service_comparison *comparison)
{
    void *const answers[] = {comparison->diff, comparison->objects, comparison->processes};

    if (comparison->changes.rows)
        changes_clear(&comparison->changes);
    programs_clear(&comparison->earlier);
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
        if (answers[i])
            answer_free(answers[i]);
    baseline_free(comparison->baseline);
    g_free(comparison);
}

static int read_whole(void *answer, const struct answer_source *source, struct error *error)
{
    return answer_fill(answer, source, error) ?: answer_finish(answer, error);
}

static int read_baseline(struct service_comparison *comparison, const struct selection *base,
                         const struct answer_source *source, struct error *error)
{
    comparison->base_counters = *base;
    comparison->base_counters.group = GROUP_PROCESS;
    comparison->base_waits = comparison->base_counters;
    comparison->base_waits.kind = KIND_OFFCPU;
    comparison->processes = answer_new(&processes_view, &comparison->base_counters, FORM_TEXT);
    comparison->objects = answer_new(&objects_view, &comparison->base_waits, FORM_TEXT);

    int result = read_whole(comparison->processes, source, error)
                     ?: read_whole(comparison->objects, source, error);

    if (result == 0)
        programs_init(&comparison->earlier, comparison->processes, comparison->objects, NULL);
    return result;
}

/* The diff takes the parameters as they were given, and has to be one of CPU time. */
static bool is_comparable(const struct selection *selection)
{
    return selection->kind == KIND_CPU && selection->weight == WEIGHT_AMOUNT &&
           !selection->states && !selection->reasons && !selection->object &&
           selection->scale == SCALE_DEFAULT;
}

int comparison_read(const struct selection *selection, const struct answer_source *source,
                    struct service_comparison **comparison, struct error *error)
{
    *comparison = NULL;
    if (!is_comparable(selection))
        return 0;

    struct service_comparison *made = g_new0(struct service_comparison, 1);
    int result = baseline_choose(selection, source->reader, false, &made->baseline, error);
    const struct selection *both = made->baseline->selection ?: selection;

    result = result ?: read_baseline(made, both->base, source, error);
    if (result == 0 && made->earlier.span_ns >= MIN_BASELINE_NS) {
        made->diff = answer_new(&diff_view, both, FORM_TEXT);
        result = read_whole(made->diff, source, error);
    }
    if (result < 0 || !made->diff) {
        comparison_free(made);
        return result;
    }
    made->changes = profile_changes(made->diff->profile);
    *comparison = made;
    return 0;
}

/* The diff leaves out a new run's warm-up, and the time before it. */
double comparison_span_ns(const struct service_comparison *comparison,
                          const struct program_table *now)
{
    return programs_collected_ns(&comparison->diff->answer.quality, now->life);
}

struct change_rates comparison_rates(const struct service_comparison *comparison,
                                     const struct program_table *now, struct measure cost)
{
    const struct profile *profile = comparison->diff->profile;

    return (struct change_rates){weight_amount(profile, cost.weight) /
                                     comparison_span_ns(comparison, now),
                                 weight_amount(profile, cost.base) / comparison->earlier.span_ns};
}

const struct program_wait *comparison_find_wait(const struct service_comparison *comparison,
                                                const struct program *program,
                                                const struct program_wait *wait)
{
    const struct program *earlier =
        comparison ? programs_find(&comparison->earlier, program->name) : NULL;

    return earlier ? ranking_find(earlier->waits, wait->ranked.key) : NULL;
}
