/* Makes and merges lists of labels. */
#include "view/labels/labels.h"

#include <string.h>

static void init(void *answer)
{
    ((struct labels_answer *)answer)->rows = ranking_new(sizeof(struct label_row), NULL);
}

static void clear(void *answer)
{
    ranking_free(((struct labels_answer *)answer)->rows);
}

void labels_add(struct labels_answer *labels, const char *key, const char *value, double weight)
{
    g_autofree char *joined = g_strconcat(key, value, NULL);
    struct label_row *row =
        ranking_row(labels->rows, (struct row_key){.numbers = {strlen(key)}, .text = joined});

    if (!row->key) {
        row->key = ranking_keep_text(labels->rows, key);
        row->value = ranking_keep_text(labels->rows, value);
    }
    row->ranked.weight += weight;
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct labels_answer *sum = sum_data;
    const struct labels_answer *term = term_data;
    const GPtrArray *rows = ranking_rows(term->rows);

    for (guint i = 0; i < rows->len; i++) {
        const struct label_row *row = rows->pdata[i];
        labels_add(sum, row->key, row->value, row->ranked.weight);
    }
    sum->total += term->total;
    return 0;
}

const struct view labels_view = {
    .name = "labels",
    .title = "Labels",
    .size = sizeof(struct labels_answer),
    .limits = {[FORM_JSON] = 1000, [FORM_TEXT] = 20},
    .init = init,
    .clear = clear,
    .read = labels_read,
    .merge = merge,
    .add_json = labels_add_json,
    .write_text = labels_write_text,
};
