/* Makes and merges lists of the longest waits. */
#include "view/stalls/stalls.h"

enum {
    MAX_STALLS = 10000
};

static void init(void *answer)
{
    struct stalls *stalls = answer;
    stalls->answer.limit = MIN(stalls->answer.limit, MAX_STALLS);
    stalls->waits = timed_waits_new(sizeof(struct timed_wait));
}

static void clear(void *answer)
{
    g_array_unref(((struct stalls *)answer)->waits);
}

static int longer_first(const void *left_data, const void *right_data)
{
    const struct stored_wait *left = left_data;
    const struct stored_wait *right = right_data;
    if (left->length_ns != right->length_ns)
        return left->length_ns > right->length_ns ? -1 : 1;
    if (left->from_ns != right->from_ns)
        return left->from_ns < right->from_ns ? -1 : 1;
    return (left->thread.tid > right->thread.tid) - (left->thread.tid < right->thread.tid);
}

void stalls_keep_longest(struct stalls *stalls)
{
    g_array_sort(stalls->waits, longer_first);
    g_array_set_size(stalls->waits, MIN(stalls->waits->len, stalls->answer.limit));
}

/* A wait that crosses the edge of two ranges is in the answers of both. */
static bool has_wait(const GArray *waits, guint count, const struct stored_wait *wait)
{
    for (guint i = 0; i < count; i++) {
        const struct stored_wait *other = &g_array_index(waits, struct timed_wait, i).wait;
        if (other->thread.process == wait->thread.process && longer_first(other, wait) == 0)
            return true;
    }
    return false;
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct stalls *sum = sum_data;
    const struct stalls *term = term_data;
    guint known = sum->waits->len;
    /* What began before a later part of the range is counted by the part in which it began. */
    bool is_later = term->answer.selection->from_ns > sum->answer.selection->from_ns;
    sum->found += term->found - (is_later ? term->found_earlier : 0);
    sum->idle += term->idle - (is_later ? term->idle_earlier : 0);
    sum->sampled_below_ns = MAX(sum->sampled_below_ns, term->sampled_below_ns);
    for (guint i = 0; i < term->waits->len; i++) {
        const struct timed_wait *added = &g_array_index(term->waits, struct timed_wait, i);
        if (has_wait(sum->waits, known, &added->wait))
            continue;
        stack_text_ref(added->stack);
        if (added->waker_stack)
            stack_text_ref(added->waker_stack);
        g_array_append_vals(sum->waits, added, 1);
    }
    stalls_keep_longest(sum);
    return 0;
}

static int finish(void *answer, struct error *error)
{
    struct stalls *stalls = answer;
    stalls->answer.quality.samples = (double)stalls->found;
    return 0;
}

const struct view stalls_view = {
    .name = "stalls",
    .sources = STORE_FROM_WAITS,
    .title = "The longest waits",
    .size = sizeof(struct stalls),
    .limits = {[FORM_JSON] = 100, [FORM_TEXT] = 10},
    .init = init,
    .clear = clear,
    .read = stalls_read,
    .merge = merge,
    .finish = finish,
    .add_json = stalls_add_json,
    .write_text = stalls_write_text,
};
