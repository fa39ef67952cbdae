/* Looks at the end of the range by itself. Trouble that began half a minute ago is a small part of
 * the last five minutes, and would not stand out in them. */
#include "base/clock.h"
#include "format/figures.h"
#include "view/findings/causes.h"
#include "view/why/why.h"

#define MIN_RECENT_NS (30 * NS_PER_SECOND)

enum {
    RECENT_PARTS = 10
};

int why_read_recent(struct why *why, const struct answer_source *source, struct error *error)
{
    const struct selection *whole = why->answer.selection;
    int64_t length_ns = MAX(MIN_RECENT_NS, (whole->to_ns - whole->from_ns) / RECENT_PARTS);

    if (MIN(why->answer.quality.covered_ns, whole->to_ns - whole->from_ns) < 2 * length_ns)
        return 0;
    why->recent_range = *whole;
    why->recent_range.from_ns = whole->to_ns - length_ns / NS_PER_SECOND * NS_PER_SECOND;
    why->recent = answer_new(&findings_view, &why->recent_range, FORM_JSON);

    int result = answer_fill(&why->recent->answer, source, error)
                     ?: answer_finish(&why->recent->answer, error);

    if (result < 0) {
        answer_free(&why->recent->answer);
        why->recent = NULL;
    }
    return result;
}

static bool is_of_one_program(const struct finding *first, const struct finding *second)
{
    if (!first->process || !second->process)
        return first->process == second->process;
    return g_str_equal(first->process->about.name, second->process->about.name);
}

/* Returns false if the whole range has this trouble too. A remark on it gives way. */
static bool make_room(GArray *found, const struct finding *recent)
{
    for (guint i = 0; i < found->len; i++) {
        const struct finding *known = &g_array_index(found, struct finding, i);

        if (known->severity != FINDING_REMARK && !known->range &&
            (is_of_one_program(known, recent) || g_str_equal(known->type, recent->type)))
            return false;
    }
    for (guint i = found->len; i-- > 0;) {
        const struct finding *known = &g_array_index(found, struct finding, i);

        if (!known->range && is_of_one_program(known, recent) &&
            g_str_equal(known->type, recent->type))
            g_array_remove_index(found, i);
    }
    return true;
}

void why_add_recent(struct why *why)
{
    GArray *found = why->findings->found;

    for (guint i = 0; why->recent && i < why->recent->found->len; i++) {
        struct finding *recent = &g_array_index(why->recent->found, struct finding, i);

        if (recent->severity != FINDING_DELAY || !make_room(found, recent))
            continue;

        struct finding moved = *recent;
        g_autofree char *text = moved.text;
        g_autofree char *length =
            figure_span((double)(why->recent_range.to_ns - why->recent_range.from_ns));

        *recent = (struct finding){0};
        moved.text = g_strdup_printf("In the last %s of the range: %s", length, text);
        moved.range = &why->recent_range;
        g_array_append_val(found, moved);
    }
    causes_rank(found);
}
