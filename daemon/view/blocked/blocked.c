/* Makes, merges and finishes lists of blocked threads. They are states, not amounts: of two times
 * on one host the later one stands, and the earlier is dropped. */
#include "view/blocked/blocked.h"

static void clear_row(void *row)
{
    g_clear_pointer(&((struct blocked_row *)row)->stack, stack_text_unref);
}

static void clear_moment(void *moment)
{
    ranking_free(((struct blocked_moment *)moment)->rows);
}

static void init(void *answer)
{
    struct blocked *blocked = answer;
    blocked->moments = g_array_new(false, false, sizeof(struct blocked_moment));
    g_array_set_clear_func(blocked->moments, clear_moment);
    blocked->rows = ranking_new(sizeof(struct blocked_row), clear_row);
}

static void clear(void *answer)
{
    struct blocked *blocked = answer;
    g_array_unref(blocked->moments);
    ranking_free(blocked->rows);
}

static struct blocked_moment *moment_at(const struct blocked *blocked, guint index)
{
    return &g_array_index(blocked->moments, struct blocked_moment, index);
}

struct blocked_moment *blocked_add_moment(struct blocked *blocked, const void *source,
                                          int64_t time_ns)
{
    struct blocked_moment moment = {source, time_ns,
                                    .rows = ranking_new(sizeof(struct blocked_row), clear_row)};
    g_array_append_val(blocked->moments, moment);
    return moment_at(blocked, blocked->moments->len - 1);
}

void blocked_set_row(struct ranking *rows, const struct blocked_row *added)
{
    struct blocked_row *row = ranking_row(
        rows, (struct row_key){.numbers = {(uintptr_t)added->thread.process, added->thread.tid}});
    struct row_key key = row->ranked.key;
    clear_row(row);
    *row = *added;
    row->ranked.key = key;
    stack_text_ref(row->stack);
}

static void add_moment(struct ranking *rows, struct stack_shares *stacks,
                       const struct blocked_moment *added)
{
    const GPtrArray *added_rows = ranking_rows(added->rows);
    for (guint i = 0; i < added_rows->len; i++)
        blocked_set_row(rows, added_rows->pdata[i]);
    stack_shares_merge(stacks, &added->stacks);
}

/* The moment of `sum` that `like` belongs to, or NULL if `sum` has a later one. */
static struct blocked_moment *find_moment(struct blocked *sum, const struct blocked_moment *like)
{
    for (guint i = 0; i < sum->moments->len; i++) {
        struct blocked_moment *moment = moment_at(sum, i);
        if (moment->source != like->source)
            continue;
        if (moment->time_ns >= like->time_ns)
            return moment->time_ns == like->time_ns ? moment : NULL;
        g_array_remove_index(sum->moments, i);
        break;
    }
    return blocked_add_moment(sum, like->source, like->time_ns);
}

static int merge(void *sum, const void *term_data, struct error *error)
{
    const struct blocked *term = term_data;
    for (guint i = 0; i < term->moments->len; i++) {
        struct blocked_moment *moment = find_moment(sum, moment_at(term, i));
        if (moment)
            add_moment(moment->rows, &moment->stacks, moment_at(term, i));
    }
    return 0;
}

static int finish(void *answer, struct error *error)
{
    struct blocked *blocked = answer;
    for (guint i = 0; i < blocked->moments->len; i++)
        add_moment(blocked->rows, &blocked->answer.quality.stacks, moment_at(blocked, i));
    g_array_set_size(blocked->moments, 0);
    return 0;
}

const struct view blocked_view = {
    .name = "blocked",
    .sources = STORE_FROM_WAITS,
    .title = "Threads that were blocked at the end of the range",
    .size = sizeof(struct blocked),
    .limits = {[FORM_JSON] = 1000, [FORM_TEXT] = 20},
    .init = init,
    .clear = clear,
    .read = blocked_read,
    .merge = merge,
    .finish = finish,
    .add_json = blocked_add_json,
    .write_text = blocked_write_text,
};
