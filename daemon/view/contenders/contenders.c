/* Makes and merges tables of contenders. */
#include "view/contenders/contenders.h"

static void init(void *answer)
{
    struct contenders *contenders = answer;
    contenders->selected = g_hash_table_new(NULL, NULL);
    contenders->processes = ranking_new(sizeof(struct contender_row), NULL);
    contenders->cgroups = ranking_new(sizeof(struct contender_row), NULL);
    contenders->pairs = ranking_new(sizeof(struct contender_row), NULL);
}

static void clear(void *answer)
{
    struct contenders *contenders = answer;
    g_hash_table_unref(contenders->selected);
    ranking_free(contenders->processes);
    ranking_free(contenders->cgroups);
    ranking_free(contenders->pairs);
}

bool contenders_is_own(const struct contenders *contenders, const struct contender_row *row)
{
    return g_hash_table_contains(contenders->selected, row->process);
}

static void merge_row(void *sum_data, const void *term_data)
{
    struct contender_row *sum = sum_data;
    const struct contender_row *term = term_data;
    sum->process = term->process;
    sum->count += term->count;
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct contenders *sum = sum_data;
    const struct contenders *term = term_data;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, term->selected);
    for (void *process; g_hash_table_iter_next(&iterator, &process, NULL);)
        g_hash_table_add(sum->selected, process);
    ranking_merge(sum->processes, term->processes, merge_row);
    ranking_merge(sum->cgroups, term->cgroups, merge_row);
    ranking_merge(sum->pairs, term->pairs, merge_row);
    sum->runnable_ns += term->runnable_ns;
    sum->quota_ns += term->quota_ns;
    sum->stolen_ns += term->stolen_ns;
    return 0;
}

const struct view contenders_view = {
    .name = "contenders",
    .sources = STORE_FROM_DELAYS | STORE_FROM_COUNTERS,
    .title = "Who had the CPU while these threads queued for it",
    .size = sizeof(struct contenders),
    .limits = {[FORM_JSON] = 100, [FORM_TEXT] = 15},
    .init = init,
    .clear = clear,
    .read = contenders_read,
    .merge = merge,
    .add_json = contenders_add_json,
    .write_text = contenders_write_text,
};
