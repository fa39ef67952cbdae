/* Reads a diff of CPU time, and the counters and stalls of its two sides. */
#include "view/findings/comparison.h"

#include "base/clock.h"
#include "format/change_table.h"

/* A shorter baseline is mostly chance, or a program's start. */
#define MIN_BASELINE_NS (5.0 * NS_PER_SECOND)

static void clear_side(struct compared_side *side)
{
    programs_clear(&side->programs);
    if (!side->processes)
        return;
    answer_free(&side->objects->answer);
    answer_free(&side->processes->answer);
}

void comparison_free(struct service_comparison *comparison)
{
    if (comparison->changes.rows)
        changes_clear(&comparison->changes);
    if (comparison->diff)
        answer_free(&comparison->diff->answer);
    clear_side(&comparison->now);
    clear_side(&comparison->earlier);
    baseline_free(comparison->baseline);
    g_free(comparison);
}

static int read_whole(void *answer, const struct answer_source *source, struct error *error)
{
    return answer_fill(answer, source, error) ?: answer_finish(answer, error);
}

static int read_side(struct compared_side *side, const struct selection *selection,
                     const struct answer_source *source, struct error *error)
{
    side->counters = *selection;
    side->counters.group = GROUP_PROCESS;
    side->counters.merge_short = side->counters.hide_idle = false;
    side->counters.points = 0;
    side->waits = side->counters;
    side->waits.kind = KIND_OFFCPU;
    side->processes = answer_new(&processes_view, &side->counters, FORM_TEXT);
    side->objects = answer_new(&objects_view, &side->waits, FORM_TEXT);

    int result =
        read_whole(side->processes, source, error) ?: read_whole(side->objects, source, error);

    if (result == 0)
        programs_init(&side->programs, side->processes, side->objects, NULL);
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

    result = result ?: read_side(&made->earlier, both->base, source, error);
    if (result == 0 && made->earlier.programs.span_ns >= MIN_BASELINE_NS)
        result = read_side(&made->now, both, source, error);
    if (result == 0 && made->now.programs.span_ns >= NS_PER_SECOND) {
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

struct change_rates comparison_rates(const struct service_comparison *comparison,
                                     struct measure cost)
{
    const struct profile *profile = comparison->diff->profile;

    return (struct change_rates){
        weight_amount(profile, cost.weight) / comparison->now.programs.span_ns,
        weight_amount(profile, cost.base) / comparison->earlier.programs.span_ns};
}

const struct program_wait *comparison_find_wait(const struct service_comparison *comparison,
                                                const struct program *program,
                                                const struct program_wait *wait)
{
    const struct program *earlier =
        comparison ? programs_find(&comparison->earlier.programs, program->name) : NULL;

    return earlier ? ranking_find(earlier->waits, wait->ranked.key) : NULL;
}
